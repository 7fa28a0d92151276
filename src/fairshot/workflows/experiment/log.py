"""An experiment's log: what each user was shown, in which arm, and what they clicked."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from fairshot.arrays import Flags, Floats, Ints
from fairshot.data.clicks import CLICKED, read_counts
from fairshot.data.ids import Vocabulary
from fairshot.errors import FairshotError
from fairshot.io.headers import RANK, Role
from fairshot.io.id_columns import Coded, whole
from fairshot.io.reader import Reader, Source
from fairshot.io.tables import Table
from fairshot.metrics.hits import discount
from fairshot.policy.serving.arms import CONTROL, FAIR

_ARM = Role("arm", (("arm",), ("variant", "bucket", "group")))
_NEW = Role("new", (("new",), ("isnew", "newitem")))
_ARMS = {CONTROL: True, "base": True, FAIR: False, "treatment": False}
_MOST_IN_BOTH = 0.01


@dataclass(frozen=True)
class ShownLog:
    """A row for each time that an item was shown. A pair that was shown on two days has two."""

    name: str
    users: Vocabulary
    items: Vocabulary
    control: Flags  # By user; the rest are by row.
    user_rows: Ints
    item_rows: Ints
    clicks: Floats
    exposure: Floats | None  # The discount of the row's rank, where the log has ranks.
    new: Flags | None  # Where the log has a column for it.


def read_log(reader: Reader, source: Source) -> ShownLog:
    """Read and check the log. A few users who were in both arms are left out."""
    table = reader.read(source, "log", reader.user, reader.item)
    users = table.coded(reader.user)
    items = table.coded(reader.item)
    control = _arms(table)
    clicks = read_counts(table, table.column(CLICKED))
    if clicks.all():
        raise FairshotError(
            f"Every row of {table.name} is a click. The log needs the rows that were shown and not clicked too: "
            "without them, the users who clicked nothing are not counted."
        )
    exposure = _exposure(table, column, reader.notes) if (column := table.find(RANK)) else None
    new = read_counts(table, column) > 0 if (column := table.find(_NEW)) else None
    users, items = _one_spelling(users), _one_spelling(items)
    kept = _in_one_arm(table, users, control, reader.notes)
    users, items = users.where(kept), items.where(kept)
    by_user = np.bincount(users.codes, control[kept]) > 0
    for arm, size in (CONTROL, by_user.sum()), (FAIR, (~by_user).sum()):
        if size < 2:
            raise FairshotError(
                f"{table.name} has {'one user' if size else 'no user'} in the {arm} arm, so there is nothing to "
                "compare. Log both arms of recommend --control or serve --control."
            )
    return ShownLog(
        table.name,
        Vocabulary(users.ids),
        Vocabulary(items.ids),
        by_user,
        users.codes,
        items.codes,
        clicks[kept],
        None if exposure is None else exposure[kept],
        None if new is None else new[kept],
    )


def _one_spelling(column: Coded) -> Coded:
    """Days that were joined may spell an id both as 7 and as 7.0, which are one user to the arms."""
    merged = Coded.of(whole(column.ids))
    return Coded(merged.ids, merged.codes[column.codes])


def _arms(table: Table) -> Flags:
    cells = table.frame[column := table.column(_ARM)]
    text = pl.Series([None] * len(cells), dtype=pl.String) if cells.dtype.is_nested() else cells.cast(pl.String)
    control = text.str.to_lowercase().replace_strict(_ARMS, default=None, return_dtype=pl.Boolean)
    table.refuse(control.is_null(), column, lambda at: f"expected {CONTROL} or {FAIR}, but found {_cell(cells, at)}")
    return control.to_numpy()


def _cell(cells: pl.Series, at: int) -> str:
    return "an empty cell" if cells[at] is None else repr(cells[at])[:60]


def _exposure(table: Table, column: str, notes: list[str]) -> Floats | None:
    if unknown := table.frame[column].null_count():
        notes.append(f"The {column} is empty in {unknown:,} of the rows, so exposure counts every slot alike.")
        return None
    ranks = table.numbers(table.use(column, "rank"))
    bad = (ranks < 0) | (ranks != np.floor(ranks))
    table.refuse(bad, column, lambda at: f"a rank must be a whole number from 1, not {ranks[at]:g}")
    return discount(ranks + (ranks.min() == 0))


def _in_one_arm(table: Table, users: Coded, control: Flags, notes: list[str]) -> Flags:
    """By row. Those who change arms are the most active, so leaving many out would bend the result."""
    in_both = (np.bincount(users.codes, control) > 0) & (np.bincount(users.codes, ~control) > 0)
    if in_both.mean() > _MOST_IN_BOTH:
        rows = np.flatnonzero(users.codes == np.argmax(in_both))
        raise table.error(
            int(rows[np.argmax(control[rows] != control[rows[0]])]),
            table.column(_ARM),
            f"user {users.ids[int(np.argmax(in_both))]!r} was in the other arm in row {table.rows[int(rows[0])]}. "
            f"In all, {in_both.sum():,} of the {len(in_both):,} users are in both. "
            "Keep only the rows since --control or --salt last changed",
        )
    if in_both.any():
        notes.append(f"Users who were in both arms, and are left out: {in_both.sum():,}.")
    kept: Flags = ~in_both[users.codes]
    return kept
