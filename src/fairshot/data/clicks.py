"""The column of a log that says which impressions were clicked."""

import numpy as np
import polars as pl

from fairshot.arrays import Floats
from fairshot.io.cells import as_flags, as_numbers
from fairshot.io.headers import Role
from fairshot.io.tables import Table

CLICKED = Role("clicked", (("clicked",), ("click", "clicks", "isclick", "isclicked", "wasclicked")))
_MOST_CLICKS = 10**6


def read_counts(table: Table, column: str) -> Floats:
    """Yes or no in any usual spelling, or how many times. An empty cell is 0, as a join with the clicks leaves it."""

    def parse(cells: pl.Series) -> pl.Series:
        return as_flags(cells).cast(pl.Float64).fill_null(as_numbers(cells).cast(pl.Float64))

    cells = table.frame[table.use(column, CLICKED.name if table.find(CLICKED) == column else column)]
    counts = np.full(len(cells), np.nan) if cells.dtype.is_nested() else table.parsed(column, parse).to_numpy()
    counts = np.where(cells.is_null().to_numpy(), 0, counts)
    sound = (counts >= 0) & (counts <= _MOST_CLICKS) & (counts == np.floor(counts))
    table.refuse(~sound, column, lambda at: f"expected 0 or 1, yes or no, or a count, but found {repr(cells[at])[:60]}")
    return counts
