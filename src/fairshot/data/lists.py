"""Lists from any system: `user_id, item_id, rank, score`."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from fairshot.arrays import Ints
from fairshot.data.ids import Vocabulary
from fairshot.data.interactions import note_joins
from fairshot.io.headerless import Known
from fairshot.io.headers import RANK, SCORE
from fairshot.io.reader import Reader, Source
from fairshot.io.tables import Table

_LAST_RANK = 2**31 - 1


@dataclass(frozen=True)
class Lists:
    """A row for each listed item, with its rank from 1."""

    name: str
    users: Vocabulary
    items: Vocabulary
    user_rows: Ints
    item_rows: Ints
    ranks: Ints

    @property
    def known(self) -> Known:
        """Its ids, to check another table's columns by."""
        return {"user": self.users.ids, "item": self.items.ids}


def read_lists(reader: Reader, source: Source, known: Known | None = None) -> Lists:
    """Read lists from any system. The order comes from the ranks, else from the arrays, else from the scores."""
    table = reader.read(source, "lists", reader.user, reader.item, third=RANK, known=known)
    table.note_ids(reader.user, reader.item)
    user_ids = table.coded(reader.user)
    item_ids = table.coded(reader.item)
    users = Vocabulary(user_ids.ids)
    items = Vocabulary(item_ids.ids)
    user_rows = user_ids.codes
    item_rows = item_ids.codes
    ranks = ranks_of(table, user_rows, item_rows)
    repeated = False
    for values, role, what in ((ranks, RANK, "this rank"), (item_rows, reader.item, "this item")):
        keys = user_rows.astype(np.int64) << 32 | values
        if not np.diff(np.sort(keys)).all():
            repeated = True  # A row that is simply there twice is harmless.
            distinct = pl.DataFrame({"key": keys, "item": item_rows, "rank": ranks}).select(pl.struct(pl.all()))
            if (clashes := distinct.to_series().is_first_distinct() & ~pl.Series(keys).is_first_distinct()).any():
                position = clashes.arg_true()[0]
                problem = f"the list of {users.ids[int(user_rows[position])]!r} already has {what}"
                raise table.error(position, table.find(role) or table.find(SCORE) or table.column(reader.item), problem)
    kept = np.unique(keys, return_index=True)[1] if repeated else slice(None)
    if repeated:
        reader.notes.append(f"{len(ranks) - len(ranks[kept]):,} rows of {table.name} are repeats, and count once.")
    note_joins(reader, table.name, {"user": users.ids, "item": items.ids}, known)
    return Lists(table.name, users, items, user_rows[kept], item_rows[kept], ranks[kept])


def ranks_of(table: Table, user_rows: Ints, item_rows: Ints) -> Ints:
    """Each row's rank from 1."""
    if table.find(RANK) is None and table.places is not None:
        return table.places.to_numpy()
    if table.find(RANK) is None and table.find(SCORE):
        column = table.column(SCORE)
        table.notes.append(f"{table.name} has no ranks, so the highest score comes first.")
        # Equal scores fall in the order of their ids, so that the order of the rows does not matter.
        rows = pl.DataFrame({"user": user_rows, "score": -table.numbers(column), "item": item_rows})
        return rows.select(pl.struct("score", "item").rank("dense").over("user")).to_series().cast(pl.Int64).to_numpy()
    column = table.column(RANK)
    values = table.numbers(column)
    bad = (values < 0) | (values > _LAST_RANK) | (values != np.floor(values))
    table.refuse(bad, column, lambda at: f"a rank must be a whole number from 1, not {values[at]:g}")
    starts_at_zero = np.bincount(user_rows, values == 0) > 0
    if starts_at_zero.any() and not starts_at_zero.all():
        raise table.error(int(np.argmin(values)), column, "this list starts at rank 0, but others start later")
    return values.astype(np.int64) + int(starts_at_zero.all())
