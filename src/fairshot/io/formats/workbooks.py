"""Excel and OpenDocument workbooks."""

import io
import re
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO

import fastexcel
import polars as pl
import xlsxwriter

from fairshot.errors import FairshotError
from fairshot.io.formats.foreign import not_a_workbook
from fairshot.io.formats.grid import HEAD_ROWS, Grid, find_start
from fairshot.io.headers import USER, Role, listed
from fairshot.io.limits import MOST_EXPANSION, most_unpacked

SIGNATURES = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
SUFFIXES = ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"
_MOST_ROWS = 2**20
_LONGEST_CELL = 2**15 - 1  # Excel's own.
_ERROR_CELL = re.compile(rb'( t="e"[^>]*>(?:<f[^>]*/>|<f[^>]*>[^<]*</f>)?<v>)#[^<]*')


def read_workbook(data: bytes, name: str, roles: Sequence[Role]) -> Grid:
    """The one sheet that has the columns asked for."""
    notes = list[str]()
    try:
        if data.startswith(SIGNATURES[0]):
            _check_archive(zipfile.ZipFile(io.BytesIO(data)), len(data), name)
        try:
            book, sheets = _sheets(data)
        except fastexcel.CalamineError as error:
            if not (code := re.search(r"Unsupported cell error value '(.+?)'", str(error))):
                raise
            book, sheets = _sheets(_with_old_errors(data))
            notes.append(f"{name} has formulas that give {code[1]}. Their cells are read as empty.")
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
            headers = first if start.is_header else None
            found[sheet] = merit, Grid(headers, cells[above:], above, typed=True, notes=start.notes(name, rows))
    if not found:
        raise FairshotError(f"{name} is empty.")
    best = max(merit for merit, _ in found.values())
    sheet, *rivals = (sheet for sheet, (merit, _) in found.items() if merit == best)
    if rivals:
        raise FairshotError(
            f"{name} has several sheets that could be the table: {listed([sheet, *rivals])}. Save one alone."
        )
    if others := [other for other in found if other != sheet]:
        notes.append(f"Took the sheet {sheet} of {name}, and not {listed(others)}.")
    grid = found[sheet][1]
    return replace(grid, rounded=_rounded(book, sheet, grid), notes=(*notes, *grid.notes))


def _check_archive(archive: zipfile.ZipFile, packed_bytes: int, name: str) -> None:
    """Other formats are zip archives too."""
    if sum(entry.file_size for entry in archive.infolist()) > most_unpacked(packed_bytes):
        raise FairshotError(f"{name} unpacks to over {MOST_EXPANSION} times its size, which is the limit.")
    members = archive.namelist()
    if not any(member.startswith("xl/") or member == "content.xml" for member in members):
        raise not_a_workbook(name, members)


def _sheets(data: bytes) -> tuple[fastexcel.ExcelReader, dict[str, pl.DataFrame]]:
    book = fastexcel.read_excel(data)
    return book, {sheet: _cells(book, sheet, "string") for sheet in book.sheet_names}


def _cells(book: fastexcel.ExcelReader, sheet: str, kind: fastexcel.DType) -> pl.DataFrame:
    return book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=kind).to_polars()


def _with_old_errors(data: bytes) -> bytes:
    """The library knows only the older error values, and refuses a whole sheet for one `#SPILL!` or `#CALC!`."""
    source = zipfile.ZipFile(io.BytesIO(data))
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for member in source.namelist():
            archive.writestr(member, _ERROR_CELL.sub(rb"\1#N/A", source.read(member)))
    return packed.getvalue()


def _rounded(book: fastexcel.ExcelReader, sheet: str, grid: Grid) -> dict[int, int]:
    """Each column's first number cell with more digits than a spreadsheet keeps."""
    long = grid.cells.select(pl.all().str.contains(r"^-?\d{16,}$"))
    if not any(column.any() for column in long):
        return {}
    # Read as booleans, number cells have a value and text cells have none.
    numbers = _cells(book, sheet, "boolean")[grid.rows_above :]
    rounded = (is_long & number.is_not_null() for is_long, number in zip(long, numbers, strict=True))
    return {at: cells.arg_true()[0] for at, cells in enumerate(rounded) if cells.any()}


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
