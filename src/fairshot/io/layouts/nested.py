"""Pairs that come in objects and arrays, as a row for each pair."""

from dataclasses import replace

import polars as pl

from fairshot.errors import FairshotError
from fairshot.io.column_types import simplified
from fairshot.io.formats.grid import check_width
from fairshot.io.headers import Role, listed
from fairshot.io.tables import Table

_ENTRY = r"""'[^']*'|"[^"]*"|[^\s,\[\]]+"""
_ROWS_SAMPLED = 100
_ARRAY_NAMES = "items", "itemids", "products", "productids", "skus", "recommendeditems", "recommendations", "id"


def flattened(table: Table, user: Role, item: Role) -> Table:
    """The table with a column for each field of an object, and a row for each entry of an array of items."""
    columns = [field for cells in table.frame for field in _fields(cells)]
    check_width(table.name, len(columns))
    if len({cells.name for cells in columns}) < len(columns):
        raise FairshotError(f"{table.name} has a column named like a field of one of its objects. Rename it.")
    table = replace(table, frame=pl.DataFrame(columns))
    for role in user, item:
        if not table.find(role) and (column := _by_last_name(table.frame.columns, role)):
            table = _choosing(table, role, column)
    if not table.find(item):
        table = _with_item_array(table, user, item)
    column = table.find(item)
    return _exploded(table, column) if column and table.frame[column].dtype == pl.List else table


def _fields(cells: pl.Series) -> list[pl.Series]:
    """An array of objects gives an array for each field."""
    if cells.dtype == pl.Array:
        cells = cells.arr.to_list()
    if cells.dtype == pl.Struct:
        inner = [simplified(field) for field in cells.struct.unnest()]
    elif isinstance(cells.dtype, pl.List) and isinstance(cells.dtype.inner, pl.Struct):
        names = [field.name for field in cells.dtype.inner.fields]
        inner = [cells.list.eval(pl.element().struct.field(name)).alias(name) for name in names]
    else:
        return [cells]
    return [field for one in inner for field in _fields(one.alias(f"{cells.name}.{one.name}"))]


def _last_name(column: str) -> str:
    return column.rpartition(".")[2]


def _by_last_name(columns: list[str], role: Role) -> str | None:
    names = role.matches([_last_name(column) for column in columns])
    return next(column for column in columns if _last_name(column) in names) if len(names) == 1 else None


def _choosing(table: Table, role: Role, column: str) -> Table:
    return replace(table, chosen={**table.chosen, role.name: (column,)})


def _with_item_array(table: Table, user: Role, item: Role) -> Table:
    """Choose the array that is named like items, or is all that a user's row has. A CSV file has it as text."""
    others = [cells for cells in table.frame if cells.count() and cells.name != table.find(user)]
    arrays = [cells.name for cells in others if _is_array(cells) and not _has_fractions(cells)]
    column = _by_last_name(arrays, Role(item.name, tuple((name,) for name in _ARRAY_NAMES)))
    if column is None and len(arrays) > 1:
        raise FairshotError(f"{table.name} has several arrays: {listed(arrays)}. Name the items' with {item.option}.")
    if column is None and not (arrays and all(map(_is_array, others))):
        return table
    cells = table.frame[column or arrays[0]]
    if cells.dtype == pl.String:
        cells = cells.str.extract_all(_ENTRY).list.eval(pl.element().str.strip_chars("'\""))
    return _choosing(replace(table, frame=table.frame.with_columns(cells)), item, cells.name)


def _is_array(cells: pl.Series) -> bool:
    if cells.dtype == pl.String:
        return (cells.str.starts_with("[") & cells.str.ends_with("]")).all()
    return cells.dtype == pl.List


def _has_fractions(cells: pl.Series) -> bool:
    """Whether the arrays are scores or vectors."""
    entries = cells.head(_ROWS_SAMPLED).explode() if cells.dtype == pl.List else cells.head(_ROWS_SAMPLED)
    return entries.dtype.is_nested() or entries.cast(pl.String).str.contains(r"(^|[\[ ])-?\d*\.\d*[1-9]").any()


def _exploded(table: Table, column: str) -> Table:
    """Arrays that are as long as the items' in every row, such as their scores, go along with them."""
    table = table.without(table.frame[column].list.len().fill_null(0) == 0, f"with nothing in {column}")
    lengths = table.frame[column].list.len()
    along = [cells.name for cells in table.frame if cells.dtype == pl.List and cells.list.len().equals(lengths)]
    places = pl.int_ranges(1, lengths + 1, eager=True).explode()
    others = replace(table, frame=table.frame.drop(along))
    spread = others.taking(pl.int_range(len(lengths), eager=True).repeat_by(lengths).explode())
    frame = spread.frame.with_columns(simplified(table.frame[name].explode()) for name in along)
    # An entry's own fields, such as its rank or its quantity, are known by their last names.
    short = {name: _last_name(name) for name in along if name != column and _last_name(name) not in frame.columns}
    short = short if len(set(short.values())) == len(short) else {}
    if not table.headerless:
        table.notes.append(f"Took each entry of {column} in {table.name} as an item.")
    return replace(spread, frame=frame.rename(short), places=places)
