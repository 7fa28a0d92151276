"""Spark's data frames under fairshot's column names and id rule."""

import polars as pl
from pyspark.ml.functions import vector_to_array
from pyspark.ml.linalg import VectorUDT
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as sql
from pyspark.sql.types import ArrayType, AtomicType, DecimalType, DoubleType, FloatType, IntegralType

from fairshot.errors import FairshotError
from fairshot.io.column_types import from_arrow
from fairshot.io.headers import Role
from fairshot.io.id_columns import FLOAT_SPELLING
from fairshot.io.reader import Reader
from fairshot.io.tables import Table


def headers(reader: Reader, frame: DataFrame, label: str, *roles: Role) -> Table:
    """A table with no rows, in which the reader finds columns and keeps account of them."""
    return reader.read(pl.DataFrame(schema=dict.fromkeys(frame.columns, pl.String)), label, *roles, may_be_empty=True)


def column(name: str) -> Column:
    """A column by its very name, dots and all."""
    return sql.col(f"`{name.replace('`', '``')}`")


def text(frame: DataFrame, name: str) -> Column:
    """A column as text, null where it is empty."""
    cells = column(name)
    if isinstance(frame.schema[name].dataType, FloatType | DoubleType):
        cells = sql.when(~sql.isnan(cells), cells)
    return sql.nullif(sql.trim(cells.cast("string")), sql.lit(""))


def ids(frame: DataFrame, table: Table, role: Role) -> Column:
    """As text. In a column of floats or decimals, 4100.0 is 4100. An empty id stops the job."""
    name = table.column(role)
    kind = frame.schema[name].dataType
    if not isinstance(kind, AtomicType):
        raise FairshotError(f"{table.name}, column {name}: an id must be text or a number. Explode an array first.")
    spelled = text(frame, name)
    if isinstance(kind, DecimalType):
        spelled = sql.regexp_replace(spelled, FLOAT_SPELLING, "$1")
    elif isinstance(kind, FloatType | DoubleType):
        cells = column(name)
        exact = sql.abs(cells) < (2**24 if isinstance(kind, FloatType) else 2**53)
        spelled = sql.when(exact & (cells % 1 == 0), cells.cast("long").cast("string"))
    problem = sql.raise_error(f"{table.name}, column {name}: an id is empty, or is a float that is not whole.")
    return sql.when(spelled.isNotNull(), spelled).otherwise(problem).alias(f"{role.name}_id")


def has_integers(frame: DataFrame, name: str) -> bool:
    """Whether the column's ids come back as integers on one machine."""
    return isinstance(frame.schema[name].dataType, IntegralType | DecimalType)


def all_longs(frame: DataFrame, name: str) -> bool:
    """Whether every id in a column of text is a 64-bit integer, spelled as one."""
    return frame.where(~sql.col(name).eqNullSafe(sql.col(name).try_cast("long").cast("string"))).isEmpty()


def vectors(reader: Reader, frame: DataFrame, role: Role) -> DataFrame:
    """The id and `vector`, from a frame with one column of arrays or of Spark ML's vectors."""
    role = role.or_bare_id()
    table = headers(reader, frame, f"{role.name} vectors", role)
    kinds = {field.name: field.dataType for field in frame.schema if field.name not in table.ignored}
    arrays = [name for name, kind in kinds.items() if isinstance(kind, ArrayType | VectorUDT)]
    if len(arrays) != 1:
        raise FairshotError(f"The {role.name} vectors must have one column of arrays, not {len(arrays)}.")
    cells = column(table.use(arrays[0], "vector"))
    cells = vector_to_array(cells) if isinstance(kinds[arrays[0]], VectorUDT) else cells
    return frame.select(ids(frame, table, role), cells.cast("array<float>").alias("vector"))


def collected(frame: DataFrame) -> pl.DataFrame:
    """On the driver. Only for what does not grow with the users."""
    return from_arrow(frame.toArrow())


def item_totals(rows: DataFrame) -> pl.DataFrame:
    """Each item's number of users and sum of values, from `pairs`."""
    summed = sql.sum(sql.greatest("weight", sql.lit(0.0))).alias("values")
    return collected(rows.groupBy("item_id").agg(sql.count("*").alias("users"), summed))
