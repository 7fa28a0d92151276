"""JSON lines: an object a row."""

import json
from typing import Any

import polars as pl

from fairshot.errors import FairshotError
from fairshot.io.formats.grid import Grid, check_width

# Numbers stay as they are written, so that no id passes through a float.
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str)


def read_json_lines(text: str, name: str) -> Grid:
    """A column for each key: text, or lists of text. Nested objects are passed over."""
    lines = text.split("\n")
    columns: dict[str, list[Any]] = {}
    for at, line in enumerate(lines):
        try:
            record = _DECODER.decode(line) if line.strip() else {}
        except (json.JSONDecodeError, RecursionError) as error:
            raise FairshotError(f"{name}, row {at + 1}, is not JSON: {getattr(error, 'msg', 'too deep')}.") from None
        if not isinstance(record, dict):
            raise FairshotError(f"{name}, row {at + 1}, is not a JSON object. Write one object a line.")
        for key, value in record.items():
            if key not in columns:
                check_width(name, len(columns) + 1)
                columns[key] = [None] * len(lines)
            columns[key][at] = value
    return Grid(list(columns), pl.DataFrame({str(at): _column(cells) for at, cells in enumerate(columns.values())}))


def _text(value: object) -> str | None:
    return str(value) if isinstance(value, str | bool) else None


def _column(cells: list[Any]) -> pl.Series:
    kinds = set(map(type, cells))
    if list in kinds:
        entries = (cell if isinstance(cell, list) else [cell] for cell in cells)
        return pl.Series(
            [[text for text in map(_text, cell) if text] or None for cell in entries], dtype=pl.List(pl.String)
        )
    return pl.Series(cells if kinds <= {str, type(None)} else list(map(_text, cells)), dtype=pl.String)
