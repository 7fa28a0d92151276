"""What a column holds, as far as that bears on likes."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from functools import partial

import polars as pl

from fairshot.io.cells import NO, YES, as_labels
from fairshot.io.tables import Table

MOST_VALUES = 60
_HEAD_ROWS = 10_000
_DIGITS = r"[\d.,]*[1-9][\d.,]*"


class Cell(StrEnum):
    """Kinds of cell, as patterns that Polars and Spark read alike."""

    NEGATIVE = rf"^[-−(]\p{{Sc}}?{_DIGITS}\)?$|^{_DIGITS}-$"
    POSITIVE = rf"^[+\p{{Sc}}]?{_DIGITS}$"
    ZERO = r"^0+([.,]0*)?$"
    FRACTION = r"[.,]\d*[1-9]"


@dataclass(frozen=True)
class Profile:
    """`values` are the column's distinct labels, as `as_labels` writes them, or some of them if there are `many`."""

    values: tuple[str, ...]
    many: bool
    has: Callable[[Cell], bool]
    # Whether most pairs that have several rows have several of its values, as a view and then a purchase would.
    varies_within_pairs: Callable[[], bool]

    @property
    def is_flag(self) -> bool:
        """Whether it holds nothing but yes, no and empty cells."""
        return not self.many and set(self.values) <= YES | NO | {""}


def profile_of(table: Table, ids: tuple[str, str], column: str) -> Profile:
    """`ids` are the columns of the user and the item."""
    cells = table.frame[column]
    if cells.dtype.is_nested() or cells.dtype in (pl.Object, pl.Duration, pl.Null):
        return Profile((), False, lambda _: False, lambda: False)
    distinct = cells.head(_HEAD_ROWS).unique(maintain_order=True)
    if len(distinct) <= MOST_VALUES:
        distinct = cells.unique(maintain_order=True)
    many = len(distinct) > MOST_VALUES
    values = tuple(as_labels(distinct.head(MOST_VALUES)).unique().sort())
    return Profile(values, many, partial(_has, cells if many else distinct), partial(_varies, table, ids, column))


def _has(cells: pl.Series, kind: Cell) -> bool:
    if cells.dtype.is_numeric() and kind == Cell.NEGATIVE:  # Every column is asked this, so it must be quick.
        return (cells < 0).any()
    return not cells.dtype.is_temporal() and cells.cast(pl.String).str.contains(kind.value).any()


def _varies(table: Table, ids: tuple[str, str], column: str) -> bool:
    pairs = table.frame.select(
        user=table.frame[ids[0]], item=table.frame[ids[1]], value=table.frame[column]
    ).drop_nulls()
    repeated = pairs.group_by("user", "item").agg(pl.len(), pl.col("value").n_unique()).filter(pl.col("len") > 1)
    return 2 * (repeated["value"] > 1).sum() > repeated.height
