"""From a format's grid of cells to a table."""

import re
from collections import Counter

import polars as pl

from fairshot.errors import FairshotError
from fairshot.io.column_types import simplified
from fairshot.io.formats.grid import Grid, check_width
from fairshot.io.headers import listed
from fairshot.io.limits import LONGEST_CELL
from fairshot.io.tables import Table

_UNNAMED = re.compile(r"|Unnamed: \d+|__index_level_\d+__")


def tidy(name: str, grid: Grid) -> Table:
    """Drop the space around cells, empty rows, and columns with no header, such as a saved row index."""
    check_width(name, grid.cells.width)
    columns = dict(enumerate(map(simplified, grid.cells)))
    if grid.headers is None:
        first = next((at for at, cells in columns.items() if cells.count()), 0)
        headers = {at: str(at - first + 1) for at in columns if at >= first}
    else:
        headers = {at: header for at, header in enumerate(grid.headers) if not _UNNAMED.fullmatch(header)}
    if not headers:
        raise FairshotError(f"{name} has no named columns.")
    header, count = Counter(headers.values()).most_common(1)[0]
    if count > 1:
        raise FairshotError(f"{name} has {count} columns named {header!r}. Rename them.")
    notes = list(grid.notes)
    if unnamed := [str(at + 1) for at, cells in columns.items() if at not in headers and cells.count()]:
        notes.append(f"Columns of {name} that have no header, and are not used: {listed(unnamed)}.")
    frame = pl.DataFrame({header: columns[at] for at, header in headers.items()})
    first_row = grid.rows_above + 1
    table = Table(
        name,
        frame,
        pl.int_range(first_row, first_row + frame.height, dtype=pl.UInt32, eager=True),
        grid.delimited,
        grid.typed,
        rounded={headers[at]: first_row + position for at, position in grid.rounded.items() if at in headers},
        headerless=grid.headers is None,
        notes=notes,
    )
    if all(cells.has_nulls() for cells in frame):
        table = table.taking(frame.select(pl.any_horizontal(pl.all().is_not_null())).to_series().arg_true())
    for too_long in table.frame.select(pl.col(pl.String).str.len_bytes() > LONGEST_CELL):
        table.refuse(too_long, too_long.name, lambda _: f"a cell may have {LONGEST_CELL:,} bytes at most")
    return table
