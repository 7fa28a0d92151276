"""Delimited text: find the separator and the header, then read every cell as text."""

import csv
import io
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

import polars as pl

from fairshot.errors import FairshotError
from fairshot.io.formats.grid import HEAD_ROWS, Grid, check_width, filled, find_start
from fairshot.io.formats.user_lines import read_user_lines
from fairshot.io.headers import Role
from fairshot.io.limits import LONGEST_CELL

_DOUBLE_COLON = "\x1f"  # Both parsers want one character, so this stands in for MovieLens's `::`.
_SEPARATORS = _DOUBLE_COLON + "\t;|, "
_OFTEN_UNQUOTED = _DOUBLE_COLON + "\t|"
_HEAD_CHARACTERS = 2**21


@dataclass(frozen=True)
class _Layout:
    separator: str
    headers: list[str] | None
    width: int
    rows_above: int
    lines_above: int  # A quoted cell may span several.
    merit: tuple[int, ...]
    notes: tuple[str, ...]


def _with_separator(text: str, separator: str) -> str:
    return text.replace("::", separator) if separator == _DOUBLE_COLON else text


def _layout(head: str, name: str, separator: str, roles: Sequence[Role]) -> _Layout | None:
    """The table as this separator would have it, with a merit to compare by."""
    lines = io.StringIO(_with_separator(head, separator), newline="")
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows = list[list[str]]()
    ends = [0]
    with suppress(csv.Error):  # The rows before a huge cell are enough to go by.
        for cells in islice(reader, HEAD_ROWS):
            rows.append(cells)
            ends.append(reader.line_num)
    if (start := find_start(rows, roles)) is None:
        return None
    first = rows[start.at]
    below = [cells for cells in rows[start.at :] if filled(cells)]
    regular = 2 * sum(len(cells) >= len(first) for cells in below) > len(below)
    # With no header to go by, the true separator is the one that gives every row the same width.
    even = not start.names_roles and len(first) > 1 and all(len(cells) == len(first) for cells in below)
    merit = start.names_roles, even, regular, separator != " ", len(first) > 1, 0 if even else len(first)
    above = start.at + start.is_header
    headers = [header.strip() for header in first] if start.is_header else None
    return _Layout(separator, headers, len(first), above, ends[above], merit, start.notes(name, rows))


def _irregular_rows(body: str, layout: _Layout, name: str, quote: str | None = '"') -> list[list[str]]:
    """Read what the fast parser will not: stray quotes, trailing separators, runs of spaces."""
    width = layout.width
    rows = list[list[str]]()
    lines = io.StringIO(body, newline="")
    try:
        for cells in csv.reader(lines, delimiter=layout.separator, quotechar=quote, skipinitialspace=True, strict=True):
            if filled(cells[width:]):
                separator = layout.separator.replace(_DOUBLE_COLON, "::")
                raise FairshotError(
                    f"{name}, row {layout.rows_above + len(rows) + 1}, has {len(cells)} cells, but the "
                    f"{'header' if layout.headers else 'first row'} has {width}. "
                    f"Put double quotes around any cell that contains {separator!r}."
                )
            rows.append(cells[:width] + [""] * (width - len(cells)))
    except csv.Error as error:
        if layout.separator in _OFTEN_UNQUOTED and quote:
            return _irregular_rows(body, layout, name, None)
        raise FairshotError(
            f"{name}, row {layout.rows_above + len(rows) + 1}, cannot be read: {error}. Check its double quotes."
        ) from None
    return rows


def read_delimited(text: str, name: str, roles: Sequence[Role]) -> Grid:
    """The table in the text."""
    head = text[:_HEAD_CHARACTERS]
    layouts = [layout for separator in _SEPARATORS if (layout := _layout(head, name, separator, roles))]
    if not layouts:
        raise FairshotError(f"{name} is empty, or is not a table with cells of up to {LONGEST_CELL:,} bytes.")
    layout = max(layouts, key=lambda layout: (*layout.merit, layout.width == 1 and layout.separator == ","))
    if len(roles) > 1 and not layout.merit[0] and (lines := read_user_lines(text)):
        return lines
    check_width(name, layout.width)
    start = sum(map(len, islice(io.StringIO(head, newline=""), layout.lines_above)))
    body = _with_separator(text[start:], layout.separator)
    schema = {str(position): pl.String for position in range(layout.width)}
    quoted = '"' in body
    unusual = layout.separator == " " or (
        quoted and (layout.separator in _OFTEN_UNQUOTED or f'{layout.separator} "' in body)
    )
    cells = None
    if not unusual and ("\r" not in body or body.count("\r") == body.count("\r\n")):
        with suppress(pl.exceptions.PolarsError):  # It cannot say which row it refused; the slower parser can.
            cells = pl.read_csv(body.encode(), has_header=False, separator=layout.separator, schema=schema)
    if cells is None:
        cells = pl.DataFrame(_irregular_rows(body, layout, name), schema=schema, orient="row")
    return Grid(layout.headers, cells, layout.rows_above, typed=True, delimited=True, notes=layout.notes)
