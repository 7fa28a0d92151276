"""The caller's own data frames and sparse matrices, in and out."""

from contextlib import suppress
from typing import Any, Literal

import narwhals as nw
import numpy as np
import polars as pl
import pyarrow

from fairshot.errors import FairshotError, require, unknown
from fairshot.io.column_types import from_arrow
from fairshot.io.formats.grid import Grid, check_width

FrameKind = Literal["polars", "pandas", "pyarrow"]
_KINDS: tuple[FrameKind, ...] = "polars", "pandas", "pyarrow"


def kind_of(source: object) -> FrameKind | None:
    """The library that a data frame belongs to."""
    library = type(source).__module__.partition(".")[0]
    return next((kind for kind in _KINDS if kind == library), None)


def as_kind(frame: pl.DataFrame, kind: str) -> Any:
    """The frame in another library's form."""
    if kind not in _KINDS:
        raise unknown("kind of frame", kind, _KINDS)
    if kind == "pandas":  # Column by column, so that the columns have NumPy's types.
        return require("pandas").DataFrame({column.name: column.to_numpy() for column in frame})
    return frame.to_arrow() if kind == "pyarrow" else frame


def read_frame(source: Any, name: str) -> Grid:
    """The table in a data frame. In a sparse matrix, the row is the user's id and the column the item's."""
    if hasattr(source, "tocoo") and source.ndim == 2:
        pairs = source.tocoo()
        source = pl.DataFrame({"user_id": pairs.row, "item_id": pairs.col, "weight": pairs.data})
        source = source.filter(pairs.data != 0)
    if isinstance(source, pl.LazyFrame):
        source = source.collect()
    if isinstance(source, pl.DataFrame):
        return Grid(source.columns, source)
    try:
        frame = nw.from_native(source, eager_only=True)
    except (TypeError, nw.exceptions.DuplicateError) as error:
        problem = f"not {type(source).__name__}" if isinstance(error, TypeError) else "with no two columns named alike"
        raise FairshotError(f"{name} must be a path or a data frame, {problem}.") from None
    check_width(name, len(frame.columns))
    if frame.implementation.is_pyarrow():
        return Grid(frame.columns, from_arrow(source))
    if frame.implementation.is_pandas() and any(level and level not in source for level in source.index.names):
        frame = nw.from_native(source.reset_index(), eager_only=True)  # Ids are often the index.
    columns = {str(at): _from_series(series) for at, series in enumerate(frame.iter_columns())}
    return Grid([str(header) for header in frame.columns], pl.DataFrame(columns))


def _from_series(series: nw.Series[Any]) -> pl.Series:
    missing = series.is_null().to_numpy()
    if (series.dtype.is_numeric() or series.dtype == nw.Datetime) and not missing.any():
        values = series.to_numpy()
        if values.dtype == "datetime64[s]":  # Polars has no unit this coarse.
            values = values.astype("datetime64[ms]")
        if values.dtype != object:
            return pl.Series(values)
    cells = series.to_list()
    if missing.any():
        cells = [None if absent else cell for cell, absent in zip(cells, missing, strict=True)]
    kinds = set(map(type, cells)) - {type(None)}
    if kinds in ({dict}, {bytes}):
        with suppress(pyarrow.ArrowException):  # Objects whose fields differ in type are kept as text.
            return from_arrow(pyarrow.table({"cells": cells})).to_series()
    if kinds & {list, tuple, np.ndarray}:
        return pl.Series([None if cell is None else np.asarray(cell).tolist() for cell in cells], strict=False)
    return pl.Series(
        cells if kinds == {str} else [cell if cell is None else str(cell) for cell in cells], dtype=pl.String
    )
