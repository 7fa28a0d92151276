"""`audit` on Spark. Sums over users stay on the cluster; the driver gets a row an item."""

from typing import Unpack

import numpy as np
import polars as pl
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as sql
from scipy import special

from fairshot.data.ids import require_shared
from fairshot.errors import FairshotError
from fairshot.integrations.spark import frames
from fairshot.integrations.spark.likes import pairs
from fairshot.io.headers import RANK
from fairshot.io.reader import Reader, Reading
from fairshot.metrics.exposure import Targets
from fairshot.metrics.intervals import LEVEL
from fairshot.metrics.ndcg import ideal_dcg
from fairshot.reports.evaluation.measures import Measures, of_exposure, of_gains
from fairshot.reports.evaluation.measuring import CUTOFFS, Measured


def _gain(cutoff: int) -> Column:
    return sql.when(sql.col("rank") <= cutoff, 1 / sql.log2(1 + sql.col("rank"))).otherwise(0.0)


def audit(
    lists: DataFrame,
    *,
    truth: DataFrame | None = None,
    interactions: DataFrame | None = None,
    seed: int = 0,
    **reading: Unpack[Reading],
) -> Measured:
    """The figures of `fairshot.audit` for all items together. NDCG's interval is the normal one."""
    reader = Reader(**reading)
    table = frames.headers(reader, lists, "lists", reader.user, reader.item)
    rank = frames.column(table.column(RANK)).cast("int")
    rows = lists.select(
        frames.ids(lists, table, reader.user), frames.ids(lists, table, reader.item), rank.alias("rank")
    )
    later, history = (
        None if frame is None else pairs(reader, frame, frames.headers(reader, frame, label, reader.user, reader.item))
        for frame, label in ((truth, "truth"), (interactions, "interactions"))
    )
    reader.finish()
    listed = rows.groupBy("user_id", "item_id").agg(sql.min("rank").alias("rank")).persist()
    try:
        ends = sql.min("rank").alias("first"), sql.max("rank").alias("last")
        shown = frames.collected(listed.groupBy("item_id").agg(sql.sum(_gain(2**31 - 1)).alias("exposure"), *ends))
        if shown.is_empty() or shown["first"].min() != 1:
            raise FairshotError("The lists table must have rows, and ranks that start at 1.")
        longest = int(shown["last"].to_numpy().max())
        cutoffs = tuple(sorted({*CUTOFFS, longest}))
        measures = _exposure(shown, history, seed)
        if later is not None:
            matches = later.where("liked").join(listed, ["user_id", "item_id"], "left")
            measures = (
                _accuracy(matches, listed, cutoffs).joined(_fairness(matches, shown, cutoffs, seed)).joined(measures)
            )
    finally:
        listed.unpersist()
    counts = measures.counts | {"longest_list": longest}
    return Measured(measures.figures, measures.intervals, counts, cutoffs, notes=reader.notes)


def _exposure(shown: pl.DataFrame, history: DataFrame | None, seed: int) -> Measures:
    if history is None:
        return of_exposure(shown.sort("item_id")["exposure"].to_numpy(), None, False, seed)
    items = shown.join(frames.item_totals(history), "item_id", "full", coalesce=True).fill_null(0).sort("item_id")
    exposure = items["exposure"].to_numpy()
    shares = Targets().defined_shares(items["values"].to_numpy(), items["users"].to_numpy())
    return of_exposure(exposure, shares * exposure.sum(), True, seed)


def _accuracy(matches: DataFrame, listed: DataFrame, cutoffs: tuple[int, ...]) -> Measures:
    def ndcg(cutoff: int) -> Column:
        ideals = sql.lit(ideal_dcg(np.arange(cutoff + 1), cutoff).tolist())
        return (sql.sum(_gain(cutoff)) / ideals[sql.least(sql.count("*"), sql.lit(cutoff))]).alias(f"ndcg@{cutoff}")

    by_user = matches.groupBy("user_id").agg(*map(ndcg, cutoffs))
    names = by_user.columns[1:]
    users, *moments = by_user.agg(sql.count("*"), *map(sql.avg, names), *map(sql.stddev_pop, names)).collect()[0]
    if not users or (not any(moments) and matches.join(listed, "user_id", "semi").isEmpty()):
        raise FairshotError("The lists table and the truth table have no user id in common.")
    means = dict(zip(names, moments, strict=False))
    unit = float(special.ndtri((1 + LEVEL) / 2)) / users**0.5
    intervals = {
        name: (means[name] - unit * spread, means[name] + unit * spread)
        for name, spread in zip(names, moments[len(names) :], strict=True)
    }
    return Measures(means, intervals, {"users": users})


def _fairness(matches: DataFrame, shown: pl.DataFrame, cutoffs: tuple[int, ...], seed: int) -> Measures:
    items = frames.collected(
        matches.groupBy("item_id").agg(*(sql.avg(_gain(cutoff)).alias(str(cutoff)) for cutoff in cutoffs))
    )
    require_shared("item", "The lists table", shown["item_id"], "The truth table", items["item_id"])
    return of_gains({cutoff: items[str(cutoff)].to_numpy() for cutoff in cutoffs}, seed).joined(
        Measures(counts={"items": items.height})
    )
