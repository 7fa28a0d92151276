"""Delimited text: find the separator and the header, then read every cell as text."""

import csv
import io
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

import polars as pl

from fairshot.data.headers import Role, plain
from fairshot.errors import FairshotError

_SEPARATORS = ",\t;| "
_HEAD_ROWS = 60
_HEAD_CHARACTERS = 2**20


@dataclass(frozen=True)
class _Layout:
    separator: str
    headers: list[str]
    row: int  # The header's, from 1.
    lines: int  # Lines up to the header's end. A quoted cell may span several.
    merit: tuple[bool, bool, bool, int]


def _filled(cells: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _layout(head: str, separator: str, roles: Sequence[Role]) -> _Layout | None:
    """The table as this separator would have it, with a merit to compare by."""
    reader = csv.reader(io.StringIO(head, newline=""), delimiter=separator, skipinitialspace=True)
    rows = list[tuple[int, int, list[str]]]()
    with suppress(csv.Error):  # The rows before a huge cell are enough to go by.
        rows.extend((row, reader.line_num, cells) for row, cells in enumerate(islice(reader, _HEAD_ROWS), 1))
    rows = [entry for entry in rows if _filled(entry[2]) and not entry[2][0].lower().startswith("sep=")]
    if not rows:
        return None
    usual = Counter(_filled(cells) for *_, cells in reversed(rows)).most_common(1)[0][0]
    # A title above the header fills few cells.
    rows = [entry for entry in rows if 2 * _filled(entry[2]) > usual]

    def names_roles(cells: list[str], first: bool) -> bool:
        found = [role.matches(cells) for role in roles]
        # Further down, a lone word such as "book" is likelier a value than a header.
        return all(found) and (first or len(roles) > 1 or plain(found[0][0]).endswith("id"))

    at = next((at for at, entry in enumerate(rows) if names_roles(entry[2], at == 0)), None)
    row, lines, headers = rows[at or 0]
    below = rows[at or 0 :]
    regular = 2 * sum(len(cells) >= len(headers) for *_, cells in below) > len(below)
    merit = at is not None, regular, separator != " ", len(headers)
    return _Layout(separator, [header.strip() for header in headers], row, lines, merit)


def _irregular_rows(body: str, layout: _Layout, name: str, quote: str | None = '"') -> list[list[str]]:
    """Read what the fast parser will not: stray quotes, trailing separators, runs of spaces."""
    width, rows = len(layout.headers), list[list[str]]()
    lines = io.StringIO(body, newline="")
    try:
        for cells in csv.reader(lines, delimiter=layout.separator, quotechar=quote, skipinitialspace=True, strict=True):
            if _filled(cells[width:]):
                raise FairshotError(
                    f"{name}, row {layout.row + len(rows) + 1}, has {len(cells)} cells, but the header has {width}. "
                    f"Put double quotes around any cell that contains {layout.separator!r}."
                )
            rows.append(cells[:width] + [""] * (width - len(cells)))
    except csv.Error as error:
        if layout.separator == "\t" and quote:  # Many TSV files have no quoting at all.
            return _irregular_rows(body, layout, name, None)
        raise FairshotError(
            f"{name}, row {layout.row + len(rows) + 1}, cannot be read: {error}. Check its double quotes."
        ) from None
    return rows


def read_delimited(data: bytes, name: str, roles: Sequence[Role]) -> tuple[list[str], pl.DataFrame, int]:
    """The headers, the cells below them by position, and the header's row number."""
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        row = data.count(b"\n", 0, error.start) + 1
        raise FairshotError(f"{name}, row {row}, is not UTF-8 text. Save the file as CSV UTF-8.") from None
    head = text[:_HEAD_CHARACTERS]
    layouts = [layout for separator in _SEPARATORS if (layout := _layout(head, separator, roles))]
    if not layouts:
        raise FairshotError(f"{name} is empty, or is not a table.")
    layout = max(layouts, key=lambda layout: layout.merit)
    body = text[sum(map(len, islice(io.StringIO(head, newline=""), layout.lines))) :]
    schema = {str(position): pl.String for position in range(len(layout.headers))}
    if layout.separator != " " and f'{layout.separator} "' not in body and body.count("\r") == body.count("\r\n"):
        try:
            cells = pl.read_csv(body.encode(), has_header=False, separator=layout.separator, schema=schema)
            return layout.headers, cells, layout.row
        except pl.exceptions.PolarsError:
            pass  # It cannot say which row it refused; the slower parser can.
    rows = _irregular_rows(body, layout, name)
    return layout.headers, pl.DataFrame(rows, schema=schema, orient="row"), layout.row
