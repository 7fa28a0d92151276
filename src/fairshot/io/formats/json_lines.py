"""JSON lines: an object a row."""

import json
from collections.abc import Iterator
from typing import Any

import polars as pl

from fairshot.errors import FairshotError
from fairshot.io.formats.grid import Grid, check_width

# Numbers stay as they are written, so that no id passes through a float.
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str)
_DEEPEST = 8


def read_json_lines(text: str, name: str, *, nested: bool) -> Grid:
    """A column for each key: text, or lists of text. Only if `nested` do inner objects give columns, such as `a.b`."""
    lines = text.split("\n")
    columns: dict[str, list[Any]] = {}
    for at, line in enumerate(lines):
        try:
            record = _DECODER.decode(line) if line.strip() else {}
        except (json.JSONDecodeError, RecursionError) as error:
            raise FairshotError(f"{name}, row {at + 1}, is not JSON: {getattr(error, 'msg', 'too deep')}.") from None
        if not isinstance(record, dict):
            raise FairshotError(f"{name}, row {at + 1}, is not a JSON object. Write one object a line.")
        for key, value in _fields(record) if nested else record.items():
            if key not in columns:
                check_width(name, len(columns) + 1)
                columns[key] = [None] * len(lines)
            columns[key][at] = value
    return Grid(
        list(columns), pl.DataFrame({str(at): _column(cells, nested) for at, cells in enumerate(columns.values())})
    )


def _fields(record: dict[str, Any], prefix: str = "", depth: int = 0) -> Iterator[tuple[str, Any]]:
    """An array of objects gives an array for each of their keys."""
    for key, value in record.items():
        if isinstance(value, list) and value and all(isinstance(entry, dict) for entry in value):
            keys = dict.fromkeys(inner for entry in value for inner in entry)
            value = {inner: [entry.get(inner) for entry in value] for inner in keys}
        if isinstance(value, dict) and depth < _DEEPEST:
            yield from _fields(value, f"{prefix}{key}.", depth + 1)
        else:
            yield prefix + key, value


def _text(value: object) -> str | None:
    return str(value) if isinstance(value, str | bool) else None


def _column(cells: list[Any], keep_places: bool) -> pl.Series:
    kinds = set(map(type, cells))
    if list in kinds:
        entries = (cell if isinstance(cell, list) else [cell] for cell in cells)
        texts = ([text for text in map(_text, cell) if text or keep_places] for cell in entries)
        return pl.Series([cell if any(cell) else None for cell in texts], dtype=pl.List(pl.String))
    return pl.Series(cells if kinds <= {str, type(None)} else list(map(_text, cells)), dtype=pl.String)
