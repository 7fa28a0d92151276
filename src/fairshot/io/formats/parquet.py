"""Parquet: a file, or a folder of them, partitioned or not."""

from pathlib import Path
from typing import BinaryIO
from urllib.parse import unquote

import polars as pl
import pyarrow
import pyarrow.parquet

from fairshot.errors import FairshotError
from fairshot.io.column_types import from_arrow
from fairshot.io.formats.foreign import refuse_versioned
from fairshot.io.formats.grid import Grid, check_width
from fairshot.io.headers import listed

SIGNATURE = b"PAR1\x15"  # With the first byte of a Thrift record, as text may start with PAR1 too.
_SUFFIXES = ".parquet", ".pq"


def read_one(file: BinaryIO, path: Path) -> Grid:
    """PyArrow reads it, as Polars refuses a whole file for one column of a type that it lacks."""
    try:
        opened = pyarrow.parquet.ParquetFile(file)
        check_width(str(path), len(opened.schema_arrow))
        frame = from_arrow(opened.read())
    except (pyarrow.ArrowException, pl.exceptions.PolarsError) as error:
        raise FairshotError(f"{path} is not a readable Parquet file: {str(error).splitlines()[0]}") from None
    return Grid(frame.columns, frame)


def read_folder(path: Path) -> Grid:
    """The folder's Parquet files as one table."""
    refuse_versioned(path)
    parts = []
    others = []
    for file in sorted(path.rglob("*")):
        inner = file.relative_to(path)
        # Spark and others leave marks such as _SUCCESS, and unfinished parts under _temporary.
        if not file.is_file() or any(part[0] in "._" for part in inner.parts):
            continue
        with file.open("rb") as opened:
            if opened.peek(len(SIGNATURE)).startswith(SIGNATURE) or file.suffix.lower() in _SUFFIXES:
                part = read_one(opened, file).cells
                parts.append(part.with_columns(**_partition(inner, part.columns)))
            else:
                others.append(str(inner))
    if not parts:
        raise FairshotError(f"{path} is a folder with no Parquet file in it.")
    try:
        frame = pl.concat(parts, how="diagonal_relaxed")
    except pl.exceptions.PolarsError as error:
        raise FairshotError(f"The files in {path} do not make one table: {str(error).splitlines()[0]}") from None
    notes = (f"Left out of {path}, as they are not Parquet: {listed(others, 5)}.",) if others else ()
    return Grid(frame.columns, frame, notes=notes)


def _partition(file: Path, columns: list[str]) -> dict[str, pl.Expr]:
    """The columns that a partitioned table keeps in its folders' names, as text, so that 007 stays 007."""
    pairs = (map(unquote, part.split("=", 1)) for part in file.parts[:-1] if "=" in part)
    return {
        key: pl.lit(None if value == "__HIVE_DEFAULT_PARTITION__" else value, pl.String)
        for key, value in pairs
        if key not in columns
    }
