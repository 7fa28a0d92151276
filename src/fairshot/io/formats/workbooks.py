"""Excel and OpenDocument workbooks."""

import io
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO

import fastexcel
import polars as pl
import xlsxwriter

from fairshot.errors import FairshotError
from fairshot.io.formats.grid import HEAD_ROWS, Grid, find_start
from fairshot.io.headers import USER, Role
from fairshot.io.limits import MOST_EXPANSION, most_unpacked

SIGNATURES = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_MOST_ROWS = 2**20
_LONGEST_CELL = 2**15 - 1  # Excel's own.


def read_workbook(data: bytes, name: str, roles: Sequence[Role]) -> Grid:
    """The one sheet that has the columns asked for."""
    try:
        if data.startswith(SIGNATURES[0]):
            unpacked = sum(entry.file_size for entry in zipfile.ZipFile(io.BytesIO(data)).infolist())
            if unpacked > most_unpacked(len(data)):
                raise FairshotError(f"{name} unpacks to over {MOST_EXPANSION} times its size, which is the limit.")
        book = fastexcel.read_excel(data)
        sheets = {
            sheet: book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes="string").to_polars()
            for sheet in book.sheet_names
        }
    except (fastexcel.FastExcelError, zipfile.BadZipFile) as error:
        raise FairshotError(f"{name} is not a readable workbook: {str(error).splitlines()[0]}") from None
    found = {}
    for sheet, cells in sheets.items():
        rows = [[cell or "" for cell in row] for row in cells.head(HEAD_ROWS).rows()]
        if start := find_start(rows, roles):
            above = start.at + start.is_header
            first = [cell.strip() for cell in rows[start.at]]
            # A sheet of interactions has an item column too, but is no catalogue.
            merit = start.names_roles, len(roles) > 1 or not USER.matches(first)
            found[sheet] = merit, Grid(first if start.is_header else None, cells[above:], above, typed=True)
    if not found:
        raise FairshotError(f"{name} is empty.")
    best = max(merit for merit, _ in found.values())
    chosen = [sheet for sheet, (merit, _) in found.items() if merit == best]
    if len(chosen) > 1:
        raise FairshotError(f"{name} has several sheets that could be the table: {', '.join(chosen)}. Save one alone.")
    return found[chosen[0]][1]


@contextmanager
def _workbook(file: BinaryIO, options: dict[str, bool]) -> Iterator[Any]:
    """The library builds it from temporary files, which it would leave behind after a failure."""
    with TemporaryDirectory() as folder:
        book = xlsxwriter.Workbook(packed := io.BytesIO(), options | {"tmpdir": folder})
        yield book
        try:
            book.close()
        except xlsxwriter.exceptions.FileCreateError as error:
            raise OSError(str(error)) from None
    file.write(packed.getbuffer())


def write_workbook(blocks: Iterable[pl.DataFrame], file: BinaryIO, name: str) -> None:
    """One sheet, in which text stays text whatever it starts with."""
    options = {"constant_memory": True, "strings_to_formulas": False, "strings_to_urls": False}
    with _workbook(file, options) as book:
        sheet = book.add_worksheet()
        written = 0
        sheet.add_write_handler(str, lambda sheet, *cell: sheet.write_string(*cell))
        for block in blocks:
            # Excel keeps 15 digits of a number.
            block = block.with_columns(pl.col("^.*_id$").cast(pl.String))
            longest = max(
                column.str.len_chars().to_numpy().max(initial=0) for column in block.select(pl.col(pl.String))
            )
            if max(written, 1) + block.height > _MOST_ROWS or longest > _LONGEST_CELL:
                raise FairshotError(
                    f"{name} would pass Excel's limit of {_MOST_ROWS:,} rows or {_LONGEST_CELL:,} characters a cell. "
                    "Write .csv or .parquet."
                )
            for row in [*([] if written else [block.columns]), *block.iter_rows()]:
                sheet.write_row(written, 0, row)
                written += 1
