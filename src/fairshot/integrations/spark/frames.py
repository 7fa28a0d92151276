"""Spark's data frames under fairshot's column names and id rule."""

import polars as pl
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as sql
from pyspark.sql.types import FractionalType

from fairshot.errors import FairshotError
from fairshot.io.headers import Role
from fairshot.io.reader import Reader
from fairshot.io.tables import Table


def headers(frame: DataFrame, label: str) -> Table:
    """A table with no rows, to find columns in."""
    return Table(f"The {label} table", pl.DataFrame(schema=frame.columns), pl.Series([]))


def column(name: str) -> Column:
    """A column by its very name, dots and all."""
    return sql.col(f"`{name.replace('`', '``')}`")


def ids(frame: DataFrame, label: str, role: Role) -> Column:
    """As text. In a column of floats, 4100.0 is 4100. An empty id stops the job."""
    name = headers(frame, label).column(role)
    cells = column(name)
    text = sql.trim(cells.cast("string"))
    if isinstance(frame.schema[name].dataType, FractionalType):
        text = sql.when((cells % 1 == 0) & (sql.abs(cells) < 2**53), cells.cast("long").cast("string"))
    problem = sql.raise_error(f"The {label} table, column {name}: an id is empty, or is a float that is not whole.")
    return sql.when(text != "", text).otherwise(problem).alias(f"{role.name}_id")


def pairs(frame: DataFrame, label: str, reader: Reader) -> DataFrame:
    """Distinct user_id and item_id, with the highest `weight` of each pair and whether that makes it `liked`."""
    name = headers(frame, label).find(reader.value)
    value = sql.lit(1.0) if name is None else column(name).cast("double")
    problem = sql.raise_error(f"The {label} table, column {name}: expected a finite number.")
    value = sql.when(sql.abs(value) < float("inf"), value).otherwise(problem).alias("weight")
    rows = frame.select(ids(frame, label, reader.user), ids(frame, label, reader.item), value)
    distinct = rows.groupBy("user_id", "item_id").agg(sql.max("weight").alias("weight"))
    weight = distinct["weight"]
    return distinct.withColumn(
        "liked", weight > 0 if reader.min_rating is None or name is None else weight >= reader.min_rating
    )


def vectors(frame: DataFrame, role: Role) -> DataFrame:
    """The id and `vector`, from a frame with one column of arrays, such as the factors of Spark's ALS."""
    arrays = [name for name, kind in frame.dtypes if kind.startswith("array")]
    if len(arrays) != 1:
        raise FairshotError(f"The {role.name} vectors must have one column of arrays, not {len(arrays)}.")
    return frame.select(
        ids(frame, f"{role.name} vectors", role.or_bare_id()), column(arrays[0]).cast("array<float>").alias("vector")
    )


def collected(frame: DataFrame) -> pl.DataFrame:
    """On the driver. Only for what does not grow with the users."""
    return pl.DataFrame(frame.toArrow())


def item_totals(rows: DataFrame) -> pl.DataFrame:
    """Each item's number of users and sum of values, from `pairs`."""
    summed = sql.sum(sql.greatest("weight", sql.lit(0.0))).alias("values")
    return collected(rows.groupBy("item_id").agg(sql.count("*").alias("users"), summed))
