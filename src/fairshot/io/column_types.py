"""The column types of warehouses and of Spark, as the few that the rest of fairshot knows."""

from typing import Any

import numpy as np
import polars as pl
import pyarrow

from fairshot.io.limits import WIDEST_VECTOR

_SPARK_VECTOR = ["type", "size", "indices", "values"]
_UUID = r"^(.{8})(.{4})(.{4})(.{4})"
_MOST_DECIMAL_DIGITS = 38


def from_arrow(table: Any) -> pl.DataFrame:
    """An Arrow table in Polars, which has no offsets such as +05:30 and no decimals past 38 digits."""
    schema = pyarrow.schema([field.with_type(_held(field.type)) for field in table.schema])
    return pl.DataFrame(table if schema.equals(table.schema) else table.cast(schema))


def _held(kind: Any) -> Any:
    if pyarrow.types.is_timestamp(kind) and kind.tz and kind.tz[0] in "+-":
        return pyarrow.timestamp(kind.unit, "UTC")
    if pyarrow.types.is_decimal256(kind):
        wide = kind.precision > _MOST_DECIMAL_DIGITS
        return pyarrow.string() if wide else pyarrow.decimal128(kind.precision, kind.scale)
    if isinstance(kind, pyarrow.BaseExtensionType):
        return kind.storage_type
    if pyarrow.types.is_struct(kind):
        return pyarrow.struct([field.with_type(_held(field.type)) for field in kind])
    if pyarrow.types.is_list(kind) or pyarrow.types.is_large_list(kind):
        inner = _held(kind.value_type)
        return kind if inner == kind.value_type else pyarrow.large_list(inner)
    return kind


def simplified(cells: pl.Series) -> pl.Series:
    """UUIDs and other bytes as text, Spark ML's vectors as lists of floats, and text without the space around it."""
    if cells.dtype == pl.Binary:
        cells = _from_bytes(cells)
    if cells.dtype == pl.Struct and cells.struct.fields == _SPARK_VECTOR:
        return _from_spark_vectors(cells)
    if cells.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return cells
    text = cells.cast(pl.String).str.strip_chars()
    blank = text.str.len_bytes() == 0
    return text.set(blank, None) if blank.any() else text


def _from_bytes(cells: pl.Series) -> pl.Series:
    try:
        text = cells.cast(pl.String)  # Some writers do not mark their text as such.
        if not text.str.contains(r"[\x00-\x08]").any():
            return text
    except pl.exceptions.PolarsError:
        pass
    digits = cells.bin.encode("hex")
    return digits.str.replace(_UUID, "${1}-${2}-${3}-${4}-") if (cells.bin.size() == 16).all() else digits


def _from_spark_vectors(cells: pl.Series) -> pl.Series:
    """A sparse one has the type 0, and a dense one its `values` alone. One past the limit is left as it is."""
    parts = cells.struct.unnest()
    sparse = (parts["type"] == 0).fill_null(False)
    if not sparse.any():
        return parts["values"].alias(cells.name)
    width = int(parts["size"].filter(sparse).to_numpy().max())
    if width > WIDEST_VECTOR:
        return cells
    entries = parts.with_row_index("row").filter(sparse, pl.col("indices").list.len() > 0).explode("indices", "values")
    dense = np.zeros((len(cells), width), np.float32)
    dense[entries["row"].to_numpy(), entries["indices"].to_numpy()] = entries["values"].to_numpy()
    filled = pl.Series(dense).cast(parts["values"].dtype)
    return filled.zip_with(sparse, parts["values"]).alias(cells.name)
