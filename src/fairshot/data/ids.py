"""Ids. They are text, and a `Vocabulary` maps them to row numbers."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from fairshot.arrays import Ints
from fairshot.errors import FairshotError
from fairshot.io.id_columns import Coded, join_ids, whole, whole_id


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
        return self._lookup.get(whole_id(id_), -1) if row is None else row

    def respelled(self, ids: pl.Series) -> Vocabulary:
        """The same ids, spelled as in `ids` where they are there."""
        return Vocabulary.of(ids.filter(self.rows(ids) >= 0), self.ids)


@dataclass(frozen=True)
class NearMiss:
    """Ids that would join, were it not for one difference of spelling."""

    count: int
    difference: str
    ours: str
    theirs: str

    def text(self, *, with_ids: bool) -> str:
        # Escaped, as two Unicode forms look the same.
        example = f", such as {self.ours!a} and {self.theirs!a}" if with_ids else ""
        return f"{self.count:,} differ only in {self.difference}{example}."


_DIFFERENCES: dict[str, Callable[[pl.Series], pl.Series]] = {
    "leading zeros": lambda ids: whole(ids).str.replace(r"^(\D*)0+(\d)", "${1}${2}"),
    "Unicode form": lambda ids: ids.str.normalize("NFKC").str.replace_all(r"\p{Cf}", ""),
    "case": lambda ids: ids.str.to_lowercase(),
}


def unjoined(ids: pl.Series, other_ids: pl.Series) -> pl.Series:
    """Those of the distinct `ids` that the others lack."""
    return ids.filter(pl.Series(join_ids(ids, other_ids) < 0))


def near_misses(ids: pl.Series, other_ids: pl.Series) -> list[NearMiss]:
    """Each way in which some of the distinct `ids` only just fail to join the others."""
    missing = unjoined(ids, other_ids)
    if missing.is_empty():
        return []
    other_ids = unjoined(other_ids.unique(), ids).sort()
    misses = []
    for difference, folded in _DIFFERENCES.items():
        rows = join_ids(folded(missing), folded(other_ids))
        if len(found := np.flatnonzero(rows >= 0)):
            first = int(found[0])
            misses.append(NearMiss(len(found), difference, missing[first], other_ids[int(rows[first])]))
    return misses


def join_hints(name: str, side: str, ids: pl.Series, other_ids: pl.Series, *, encoded: bool = False) -> list[str]:
    """Notes on why ids may have failed to join. `encoded` says that an encoding was named, perhaps a wrong one.

    Users' ids are not shown, as policies and reports keep the notes.
    """
    opening = f"Some {side} ids of {name} do not join"
    notes = [f"{opening}: {miss.text(with_ids=side == 'item')}" for miss in near_misses(ids, other_ids)]
    if encoded:
        ours, theirs = (
            missing.filter(missing.str.contains(r"[^\x00-\x7f]"))
            for missing in (unjoined(ids, other_ids), unjoined(other_ids.unique().sort(), ids))
        )
        if len(ours) and len(theirs):
            shown = [", ".join(map(repr, some.head(3))) for some in (ours, theirs)]
            sample = f", such as {shown[0]}, where the other input has {shown[1]}" if side == "item" else ""
            notes.append(f"{opening}{sample}. If the encodings differ, give each as --encoding FILE=NAME.")
    return notes


def require_shared(kind: str, name: str, ids: pl.Series, other_name: str, other_ids: pl.Series) -> None:
    """Refuse two inputs that have no id in common, rather than give a table of zeros."""
    ours = Vocabulary.of(ids)
    theirs = Vocabulary.of(other_ids)
    if not (ours.rows(theirs.ids) >= 0).any():
        samples = [", ".join(map(repr, side.ids.head(3))) for side in (ours, theirs)]
        raise FairshotError(
            f"{name} and {other_name} have no {kind} id in common. The first has {samples[0]}; "
            f"the second has {samples[1]}. Ids must be spelled alike in both."
            + "".join(f" {miss.text(with_ids=True)}" for miss in near_misses(ours.ids, theirs.ids))
        )
