"""`fit` on Spark: solve the item side on a sample of users, then give every user their vector on the workers."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from pyspark.ml.recommendation import ALSModel
from pyspark.sql import DataFrame
from pyspark.sql import functions as sql

from fairshot.data.inputs import Sources
from fairshot.errors import FairshotError
from fairshot.integrations.spark import frames
from fairshot.integrations.spark.policy import SparkPolicy, mapped
from fairshot.integrations.spark.user_rows import USER_SCHEMA, Newcomers
from fairshot.io.reader import Reader, Reading, Source
from fairshot.policy.options import Options
from fairshot.policy.preparation import prepare
from fairshot.ranking import workers

_MODELS = (None, "content", "knn")
_METHODS = (None, "opportunity", "exposure", "none")


def fit(
    interactions: DataFrame,
    *,
    items: DataFrame | Source | None = None,
    user_vectors: DataFrame | None = None,
    item_vectors: DataFrame | None = None,
    model: ALSModel | str | None = None,
    holdout: DataFrame | None = None,
    method: str | None = None,
    set: Mapping[str, object] | None = None,
    ignore_column: Sequence[str] = (),
    sample_users: int = 50_000,
    sample_rows: int = 10_000_000,
    **options: Any,
) -> SparkPolicy:
    """As `fairshot.fit`. `model` is content, knn or a fitted Spark ALS model; vectors are frames with an array column.

    The driver gets the interactions of at most `sample_users` users, and about `sample_rows` rows at most.
    """
    reader = Reader(**{name: options.pop(name) for name in Reading.__annotations__ if name in options}, strict=False)
    plain = Options.parse(options | {"min_rating": reader.min_rating})
    if isinstance(model, ALSModel):
        user_vectors = model.userFactors
        item_vectors = model.itemFactors
        model = None
    if model not in _MODELS or method not in _METHODS:
        raise FairshotError(
            f"On Spark the model is {' or '.join(_MODELS[1:])}, and the method {', '.join(_METHODS[1:])}."
        )
    if (user_vectors is None) != (item_vectors is None) or (user_vectors is None and items is None):
        raise FairshotError("Give a catalogue, user_vectors and item_vectors, or a fitted Spark ALS as the model.")
    tables = [frames.pairs(interactions, "interactions", reader)]
    tables += [] if holdout is None else [frames.pairs(holdout, "holdout", reader)]
    rows = tables[0] if holdout is None else tables[0].union(tables[1])
    own = None if user_vectors is None else frames.vectors(user_vectors, reader.user)
    histories = rows.groupBy("user_id").agg(
        sql.sort_array(sql.collect_list(sql.struct("item_id", "liked"))).alias("pairs")
    )
    histories = histories.select(
        "user_id", sql.col("pairs.item_id").alias("met"), sql.col("pairs.liked").alias("liked")
    )

    totals = frames.item_totals(rows)
    everyone = histories if own is None else histories.join(own, "user_id", "outer")
    count = min(sample_users, max(1, sample_rows * everyone.count() // max(int(totals["users"].sum()), 1)))
    drawn = everyone.select("user_id").orderBy(sql.xxhash64("user_id", sql.lit(plain.seed)), "user_id").limit(count)
    chosen = sql.broadcast(interactions.sparkSession.createDataFrame(drawn.toArrow()))
    sampled = [frames.collected(table.join(chosen, "user_id").drop("liked")) for table in tables]
    sources = Sources(
        sampled[0],
        frames.collected(items) if isinstance(items, DataFrame) else items,
        None if own is None else frames.collected(own.join(chosen, "user_id")),
        None if item_vectors is None else frames.collected(frames.vectors(item_vectors, reader.item)),
        holdout=sampled[1] if len(sampled) > 1 else None,
        totals=totals,
    )
    with workers.using(None):
        prepared = prepare(
            reader, sources, plain, model=model, method=method, settings=set, ignore_columns=ignore_column
        )
        policy, repair = prepared.repaired(method, set)
        trained = policy.parts[0]
        job = prepared.job
        if trained and (mapping := trained.mapping(job.lesson())) is None:
            raise FairshotError("The catalogue has no content to learn from. Give a fitted Spark ALS as the model.")
    newcomers = Newcomers(
        job.data.items, job.problem(prepared.scorer, np.arange(0)), mapping if trained else None, repair.for_others
    )
    return SparkPolicy(policy, mapped(everyone, newcomers, Newcomers.rows, USER_SCHEMA))
