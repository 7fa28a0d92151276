"""Columns of ids, and the rule by which two of them join."""

import re
from dataclasses import dataclass

import numpy as np
import polars as pl
import pyarrow

from fairshot.arrays import Flags, Ints

FLOAT_SPELLING = r"^(-?\d+)\.0+$"


def whole(ids: pl.Series) -> pl.Series:
    """The ids with `4100.0` as `4100`."""
    return ids.str.replace(FLOAT_SPELLING, "${1}")


def whole_id(id_: str) -> str:
    """The same for one id, without Polars, whose start costs more than a request."""
    return re.sub(FLOAT_SPELLING, r"\1", id_) if "." in id_ else id_


def _positions(ids: pl.Series, among: pl.Series) -> Ints:
    first = pl.DataFrame({"id": among}).with_row_index("row").unique("id", keep="first")
    joined = pl.DataFrame({"id": ids}).join(first, on="id", how="left", maintain_order="left")
    return joined["row"].cast(pl.Int32).fill_null(-1).to_numpy(writable=True)


def join_ids(ids: pl.Series, distinct: pl.Series) -> Ints:
    """Each id's position, or -1. `4100.0` joins with `4100`, unless either side tells the two apart by having both."""
    rows = _positions(ids, distinct)
    if len(missing := np.flatnonzero(rows < 0)):
        free = np.flatnonzero(np.bincount(rows + 1, minlength=len(distinct) + 1)[1:] == 0)
        rows[missing] = np.r_[free, -1][_positions(whole(ids.gather(missing)), whole(distinct.gather(free)))]
    return rows


@dataclass(frozen=True)
class Coded:
    """A long column of ids: the distinct ones in sorted order, and each row's position among them."""

    ids: pl.Series
    codes: Ints
    integer: bool = False  # Whether they came as integers, and should go back as such.

    @classmethod
    def of(cls, cells: pl.Series) -> Coded:
        integer = cells.dtype.is_integer() or cells.dtype.is_decimal()
        if cells.is_empty():
            return cls(cells.cast(pl.String), np.zeros(0, np.int32), integer)
        keys = cells if cells.dtype in (pl.Int64, pl.Int32) else cells.cast(pl.String)
        if cells.dtype.is_decimal():  # The type in which warehouses keep their integers.
            keys = whole(keys)
        # Arrow hashes each cell once, in a third of the time of Polars' unique and join.
        chunks = pyarrow.chunked_array(keys).dictionary_encode().chunks
        ids = pl.Series(cells.name, chunks[-1].dictionary).cast(pl.String)
        order = ids.arg_sort()
        positions = order.arg_sort().cast(pl.Int32).to_numpy()
        codes = np.concatenate([positions[chunk.indices.to_numpy()] for chunk in chunks])
        return cls(ids.gather(order), codes, integer)

    def where(self, kept: Flags) -> Coded:
        """Some of the rows."""
        used = np.bincount(self.codes[kept], minlength=len(self.ids)) > 0
        return Coded(self.ids.filter(used), (np.cumsum(used, dtype=np.int32) - 1)[self.codes[kept]], self.integer)
