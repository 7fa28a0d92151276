"""Ids. They are text, and a `Vocabulary` maps them to row numbers."""

import re
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from fairshot.arrays import Ints
from fairshot.errors import FairshotError
from fairshot.io.id_columns import FLOAT_SPELLING, Coded, join_ids, whole


def as_given(ids: pl.Series, integer: bool) -> pl.Series:
    """The ids as integers, if they came as such and all of them are."""
    for kind in (pl.Int64, pl.UInt64) if integer else ():
        if (numbers := ids.cast(kind, strict=False)).cast(pl.String).equals(ids):
            return numbers
    return ids


@dataclass(frozen=True)
class Vocabulary:
    """Distinct ids in sorted order, so that no row number depends on the order of a file."""

    ids: pl.Series

    @classmethod
    def of(cls, *columns: pl.Series) -> Vocabulary:
        """The ids in any of the columns, each spelled as in the first that has it."""
        vocabulary = cls(columns[0].unique().sort())
        for column in columns[1:]:
            distinct = column.unique()
            vocabulary = cls(pl.concat([vocabulary.ids, distinct.filter(vocabulary.rows(distinct) < 0)]).sort())
        return vocabulary

    def __len__(self) -> int:
        return len(self.ids)

    def rows(self, ids: pl.Series) -> Ints:
        """Each id's row, or -1."""
        return join_ids(ids, self.ids)

    def rows_of(self, column: Coded) -> Ints:
        """As `rows`, for a long column."""
        return self.rows(column.ids)[column.codes]

    @cached_property
    def _lookup(self) -> dict[str, int]:
        rows = range(len(self))
        return dict(zip(whole(self.ids), rows, strict=True)) | dict(zip(self.ids, rows, strict=True))

    def row(self, id_: str) -> int:
        """As `rows`, but quick for one id after the first call."""
        id_ = id_.strip()
        row = self._lookup.get(id_)
        return self._lookup.get(re.sub(FLOAT_SPELLING, r"\1", id_), -1) if row is None else row

    def respelled(self, ids: pl.Series) -> Vocabulary:
        """The same ids, spelled as in `ids` where they are there."""
        return Vocabulary.of(ids.filter(self.rows(ids) >= 0), self.ids)


def require_shared(kind: str, name: str, ids: pl.Series, other_name: str, other_ids: pl.Series) -> None:
    """Refuse two inputs that have no id in common, rather than give a table of zeros."""
    ours = Vocabulary.of(ids)
    theirs = Vocabulary.of(other_ids)
    if not (ours.rows(theirs.ids) >= 0).any():
        samples = [", ".join(map(repr, side.ids.head(3))) for side in (ours, theirs)]
        raise FairshotError(
            f"{name} and {other_name} have no {kind} id in common. The first has {samples[0]}; "
            f"the second has {samples[1]}. Ids must be spelled alike in both."
        )
