"""Tables of (user, item) pairs: interactions, holdout, truth, feedback, exclusions and scores."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from os.path import lexists
from typing import cast

import numpy as np
import polars as pl

from fairshot.arrays import Flags, Floats, Ints, Sparse, highest_matrix, pairs_matrix
from fairshot.data.ids import Vocabulary, join_hints
from fairshot.data.likes.guests import guest_rows, note_shared_id, without_guests
from fairshot.data.likes.profiles import profile_of
from fairshot.data.likes.rule import LikeRule, like_rule
from fairshot.data.timeline import SECONDS_A_DAY
from fairshot.data.vectors import LARGEST
from fairshot.errors import FairshotError
from fairshot.io.cells import as_labels, as_numbers, as_seconds
from fairshot.io.headerless import Known
from fairshot.io.headers import SCORE
from fairshot.io.id_columns import Coded
from fairshot.io.layouts import shopify
from fairshot.io.reader import Reader, Source
from fairshot.io.tables import Table

Ids = Source | int | Iterable[str | int]

_FEW_ROWS = 3
_ROUNDING = 1e-9  # Fractions that cancel, such as weights, may not sum to exactly 0.
_FEW_SHARE = 0.02
# A spreadsheet counts days from 1900. As seconds, its dates from 1990 to 2100 would all fall on the first day of 1970.
_SPREADSHEET_DAYS = 32874, 73051
_SPREADSHEET_1970 = 25569
_PATH = re.compile(r"[/\\]|\.(csv|tsv|txt|dat|json|jsonl|ndjson|parquet|pq|xls[xmb]?|ods|gz)$", re.IGNORECASE)


@dataclass(frozen=True)
class Pairs:
    """The rows of such a table, each with its value (1 if the table has none) and whether it is a like."""

    name: str
    users: Coded
    items: Coded
    values: Floats
    liked: Flags
    times: Floats | None = None  # In days since 1970, where they were read. NaN is an empty cell.
    rows: Ints | None = None  # With times: each row's number in its file.
    time_column: str | None = None
    quantities: Floats | None = None  # Where some are returns. A row that is neither a like nor a return has 0.
    gross: Pairs | None = None  # With returns: the same rows before any were taken off.

    def __len__(self) -> int:
        return len(self.liked)

    @cached_property
    def known(self) -> Known:
        """Its ids, to check another table's columns by."""
        return {"user": self.users.ids, "item": self.items.ids}

    def likes(self) -> Pairs:
        """The rows that are likes."""
        return self.where(self.liked)

    def where(self, kept: Flags) -> Pairs:
        """Some of the rows."""
        if kept.all():
            return self
        return replace(
            self,
            users=self.users.where(kept),
            items=self.items.where(kept),
            values=self.values[kept],
            liked=self.liked[kept],
            times=None if self.times is None else self.times[kept],
            rows=None if self.rows is None else self.rows[kept],
            quantities=None if self.quantities is None else self.quantities[kept],
            gross=self.gross and self.gross.where(kept),
        )

    def less_returns(self) -> Pairs:
        """With likes only in the pairs whose quantities sum to more than 0, over these rows alone."""
        if self.quantities is None:
            return self
        gross = self.gross or self
        _, pairs = np.unique(self.users.codes.astype(np.int64) << 32 | self.items.codes, return_inverse=True)
        kept = (self.quantities > 0) & (np.bincount(pairs, self.quantities)[pairs] > _ROUNDING)
        undone = (gross.liked & ~kept) | (self.quantities < 0)
        values = np.where(undone, np.minimum(gross.values, 0), gross.values)
        return replace(self, values=values, liked=gross.liked & kept, gross=gross)

    def matrix(self, users: Vocabulary, items: Vocabulary) -> Sparse:
        """A 1 for each pair of a known user and a known item. A repeated pair counts once."""
        user_rows, item_rows, _ = self._joined(users, items)
        return pairs_matrix(user_rows, item_rows, (len(users), len(items)))

    def value_matrix(self, users: Vocabulary, items: Vocabulary) -> Sparse:
        """The value of each such pair. A repeated pair has the highest of its values."""
        return highest_matrix(*self._joined(users, items), (len(users), len(items)))

    def _joined(self, users: Vocabulary, items: Vocabulary) -> tuple[Ints, Ints, Floats]:
        user_rows = users.rows_of(self.users)
        item_rows = items.rows_of(self.items)
        known = (user_rows >= 0) & (item_rows >= 0)
        return (
            (user_rows, item_rows, self.values)
            if known.all()
            else (user_rows[known], item_rows[known], self.values[known])
        )


def _numbers(table: Table, column: str, needed: Flags | bool = True, otherwise: float = 0) -> Floats:
    """A column of numbers, in which a row that is not `needed` may be empty."""
    numbers = table.parsed(column, as_numbers)
    if not np.all(needed):
        cells = table.frame[column]
        empty = (cells.fill_nan(None) if cells.dtype.is_float() else cells).is_null()
        numbers = numbers.set(empty & pl.Series(~np.broadcast_to(needed, len(cells))), otherwise)
    values = table.finite(column, numbers)
    if len(huge := np.flatnonzero(np.abs(values) > LARGEST)):
        raise table.error(int(huge[0]), column, f"expected a number within ±{LARGEST:g}")
    return values


def note_joins(reader: Reader, name: str, ids: Known, known: Known | None) -> None:
    """Say where a table's ids only just fail to join those that are known."""
    encoded = bool(reader.choices["encoding"].entries)
    for side, others in (known or {}).items():
        reader.notes += join_hints(name, side, ids[side], others, encoded=encoded)


def _pairs(reader: Reader, table: Table, values: Floats | None, liked: Flags | None, known: Known | None) -> Pairs:
    values = np.ones(table.frame.height, np.float32) if values is None else values.astype(np.float32, copy=False)
    users = table.coded(reader.user)
    pairs = Pairs(table.name, users, table.coded(reader.item), values, values > 0 if liked is None else liked)
    note_joins(reader, table.name, pairs.known, known)
    return pairs


def _by_events(table: Table, rule: LikeRule) -> Flags:
    liked = np.ones(table.frame.height, bool)
    for column, labels in rule.events.items():
        liked &= as_labels(table.frame[column]).is_in(labels).to_numpy()
    return liked


def _usable_rows(reader: Reader, table: Table, rule: LikeRule) -> Table:
    """Less guests' rows, and those that are about no item, such as a tip or the view of a home page."""
    table = without_guests(reader, table)
    no_item = table.empty(reader.item)
    if no_item.any() and not shopify.order_key(table):
        no_item &= pl.Series(~_by_events(table, rule))
    return table.without(no_item, f"with nothing in {table.column(reader.item)}")


def _judged(reader: Reader, whole: Table, known: Known | None) -> tuple[Table, Pairs]:
    """The rows that are used, and their pairs. One that is no like was still seen, and has no value above 0."""
    whole.note_ids(reader.user, reader.item)
    ids = whole.column(reader.user), whole.column(reader.item)
    rule = like_rule(reader, whole, partial(profile_of, whole, ids))
    table = _usable_rows(reader, whole, rule)
    liked = _by_events(table, rule)
    values = _numbers(table, rule.rating, liked) if rule.rating else np.ones(len(liked), np.float32)
    reader.notes += rule.notes(table.name, int(liked.sum()), len(liked))
    if rule.events:
        values = np.where(liked, values, np.minimum(values, 0))
    if rule.rating:
        liked &= values > 0 if rule.min_rating is None else values >= rule.min_rating
    pairs = _pairs(reader, table, values, liked, known)
    note_shared_id(table, pairs.users)
    if rule.quantity is None:
        return table, pairs
    quantities = _numbers(table, rule.quantity, needed=False, otherwise=1)
    returns = whole.parsed(rule.quantity, as_numbers) < 0
    of_guests = returns.filter(guest_rows(reader, whole))
    reader.notes.append(rule.returns_note(table.name, int(returns.sum()), int(of_guests.sum())))
    if (quantities > 0).all():
        return table, pairs
    return table, replace(pairs, quantities=np.where(liked, quantities, np.minimum(quantities, 0))).less_returns()


def few(rows: int) -> int:
    """How many of so many rows may have an empty or absurd time, and be left out."""
    return max(_FEW_ROWS, int(_FEW_SHARE * rows))


def read_times(table: Table, column: str, advice: str) -> Floats:
    """A column of moments, in days since 1970, with NaN for an empty cell."""
    try:
        seconds: Floats = table.parsed(column, as_seconds).cast(pl.Float64).to_numpy()
    except FairshotError as error:
        raise FairshotError(f"{error} {advice}.") from None
    cells = table.frame[column]
    filled = (cells.fill_nan(None) if cells.dtype.is_float() else cells).is_not_null().to_numpy()
    if len(unreadable := np.flatnonzero(filled & ~np.isfinite(seconds))):
        position = int(unreadable[0])
        raise table.error(position, column, f"expected a date or a time, but found {cells[position]!r}. {advice}")
    usual = np.quantile(seconds[filled], (_FEW_SHARE, 1 - _FEW_SHARE), method="nearest") if filled.any() else (0, 0)
    if _SPREADSHEET_DAYS[0] <= usual[0] <= usual[1] <= _SPREADSHEET_DAYS[1]:
        return seconds - _SPREADSHEET_1970
    return seconds / SECONDS_A_DAY


def _timed(reader: Reader, table: Table, pairs: Pairs, advice: str) -> Pairs:
    if table.find(reader.time) is None or not len(pairs):
        return pairs
    column = table.column(reader.time)
    return replace(pairs, times=read_times(table, column, advice), rows=table.rows.to_numpy(), time_column=column)


def read_interactions(
    reader: Reader, source: Source, label: str, known: Known | None = None, *, timed: bool = False
) -> Pairs:
    """Read pairs and, if `timed`, any times. `like_rule` says which are likes."""
    earlier = len(reader.notes)
    table = reader.read(source, label, reader.user, reader.item, third=reader.value, known=known)
    table, pairs = _judged(reader, table, known)
    if not pairs.liked.any():
        reader.check()
        raise FairshotError(" ".join([f"{table.name} has no likes.", *reader.notes[earlier:]]))
    if not timed:
        return pairs
    advice = "Correct it, or fit without times by --ignore-time"
    pairs = _timed(reader, table, pairs, advice)
    if pairs.times is not None and len(empty := np.flatnonzero(np.isnan(pairs.times))) > min(
        few(len(pairs)), len(pairs) - 1
    ):
        problem = f"the time is empty, as it is in {len(empty):,} of {len(pairs):,} rows. {advice}"
        raise table.error(int(empty[0]), table.column(reader.time), problem)
    return pairs


def read_feedback(reader: Reader, source: Source, known: Known, *, timed: bool = True) -> Pairs:
    """Read further interactions and, if `timed`, any times. A quiet day may have no like, or no row."""
    table = reader.read(
        source, "feedback", reader.user, reader.item, third=reader.value, known=known, may_be_empty=True
    )
    table, pairs = _judged(reader, table, known)
    if pairs.quantities is not None and (pairs.quantities < 0).any():
        reader.notes.append("A policy keeps no quantities, so the return of an earlier like counts from the next fit.")
    return _timed(reader, table, pairs, "Correct it, or leave it empty") if timed else pairs


def read_exclusions(reader: Reader, source: Source, known: Known) -> Pairs:
    """Read pairs that may not be listed, whatever their ratings."""
    table = reader.read(source, "exclusions", reader.user, reader.item, known=known, may_be_empty=True)
    return _pairs(reader, without_guests(reader, table), None, None, known)


def read_scores(reader: Reader, source: Source, known: Known | None = None) -> Pairs:
    """Read a ranker's scores for its candidates."""
    table = reader.read(source, "scores", reader.user, reader.item, third=SCORE, known=known)
    return _pairs(reader, table, _numbers(table, table.column(SCORE)), None, known)


def read_ids(reader: Reader, source: Ids, side: str, label: str, *, may_be_empty: bool = False) -> pl.Series:
    """Read a table with one column of ids, or take a sequence of them, or one id that does not look like a path."""
    if isinstance(source, int | np.integer) or (
        isinstance(source, str) and not (_PATH.search(source) or lexists(source))
    ):
        source = [str(source)]
    role = (reader.user if side == "user" else reader.item).or_bare_id()
    if isinstance(source, Iterable) and not isinstance(source, str) and not hasattr(source, "columns"):
        values = [None if id_ is None else str(id_) for id_ in source]
        source = pl.DataFrame({role.header: pl.Series(values, dtype=pl.String)})
    return reader.read(cast(Source, source), label, role, may_be_empty=may_be_empty).ids(role)
