"""Ids. They are text, and a `Vocabulary` maps them to row numbers."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from fairshot.arrays import Flags, Ints
from fairshot.errors import FairshotError

_JOINED = 2**24
_FLOAT_SPELLING = r"^(-?\d+)\.0+$"


def whole(ids: pl.Series) -> pl.Series:
    """The ids with `4100.0` as `4100`."""
    return ids.str.replace(_FLOAT_SPELLING, "${1}")


def as_given(ids: pl.Series, integer: bool) -> pl.Series:
    """The ids as integers, if they came as such and all of them are."""
    for kind in (pl.Int64, pl.UInt64) if integer else ():
        if (numbers := ids.cast(kind, strict=False)).cast(pl.String).equals(ids):
            return numbers
    return ids


def _positions(ids: pl.Series, among: pl.Series) -> Ints:
    first = pl.DataFrame({"id": among}).with_row_index("row").unique("id", keep="first")
    joined = pl.DataFrame({"id": ids}).join(first, on="id", how="left", maintain_order="left")
    return joined["row"].cast(pl.Int32).fill_null(-1).to_numpy(writable=True)


@dataclass(frozen=True)
class Vocabulary:
    """Distinct ids in sorted order, so that no row number depends on the order of a file."""

    ids: pl.Series

    @classmethod
    def of(cls, *columns: pl.Series) -> "Vocabulary":
        """The ids in any of the columns, each spelled as in the first that has it."""
        vocabulary = cls(columns[0].unique().sort())
        for column in columns[1:]:
            distinct = column.unique()
            vocabulary = cls(pl.concat([vocabulary.ids, distinct.filter(vocabulary.rows(distinct) < 0)]).sort())
        return vocabulary

    def __len__(self) -> int:
        return len(self.ids)

    def rows(self, ids: pl.Series) -> Ints:
        """Each id's row, or -1. `4100.0` joins with `4100`, unless either side tells the two apart by having both."""
        rows = _positions(ids, self.ids)
        if len(missing := np.flatnonzero(rows < 0)):
            free = np.flatnonzero(np.bincount(rows + 1, minlength=len(self) + 1)[1:] == 0)
            rows[missing] = np.r_[free, -1][_positions(whole(ids.gather(missing)), whole(self.ids.gather(free)))]
        return rows

    @cached_property
    def _lookup(self) -> dict[str, int]:
        rows = range(len(self))
        return dict(zip(whole(self.ids), rows, strict=True)) | dict(zip(self.ids, rows, strict=True))

    def row(self, id_: str) -> int:
        """As `rows`, but quick for one id after the first call."""
        id_ = id_.strip()
        row = self._lookup.get(id_)
        return self._lookup.get(re.sub(_FLOAT_SPELLING, r"\1", id_), -1) if row is None else row

    def respelled(self, ids: pl.Series) -> "Vocabulary":
        """The same ids, spelled as in `ids` where they are there."""
        return Vocabulary.of(ids.filter(self.rows(ids) >= 0), self.ids)


@dataclass(frozen=True)
class Coded:
    """A long column of ids: the distinct ones in sorted order, and each row's position among them."""

    ids: pl.Series
    codes: Ints
    integer: bool = False  # Whether they came as integers, and should go back as such.

    @classmethod
    def of(cls, cells: pl.Series) -> "Coded":
        distinct = cells.unique()
        ids = distinct.cast(pl.String)
        order = ids.arg_sort()
        ordered = distinct.gather(order)
        # A join takes several times its input's memory, so a long column goes in pieces.
        codes = [_positions(cells[start : start + _JOINED], ordered) for start in range(0, len(cells) or 1, _JOINED)]
        return cls(ids.gather(order), np.concatenate(codes), cells.dtype.is_integer())

    def rows_in(self, vocabulary: Vocabulary) -> Ints:
        """Each row's id as a row of the vocabulary, or -1."""
        return vocabulary.rows(self.ids)[self.codes]

    def where(self, kept: Flags) -> "Coded":
        """Some of the rows."""
        used = np.bincount(self.codes[kept], minlength=len(self.ids)) > 0
        return Coded(self.ids.filter(used), (np.cumsum(used, dtype=np.int32) - 1)[self.codes[kept]], self.integer)


def require_shared(kind: str, name: str, ids: pl.Series, other_name: str, other_ids: pl.Series) -> None:
    """Refuse two inputs that have no id in common, rather than give a table of zeros."""
    ours, theirs = Vocabulary.of(ids), Vocabulary.of(other_ids)
    if not (ours.rows(theirs.ids) >= 0).any():
        samples = [", ".join(map(repr, side.ids.head(3))) for side in (ours, theirs)]
        raise FairshotError(
            f"{name} and {other_name} have no {kind} id in common. The first has {samples[0]}; "
            f"the second has {samples[1]}. Ids must be spelled alike in both."
        )
