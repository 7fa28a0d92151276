"""`fit` on Spark: solve the item side on a sample of users, then give every user their vector on the workers."""

from dataclasses import replace
from typing import Unpack

from pyspark.ml.recommendation import ALSModel
from pyspark.sql import DataFrame
from pyspark.sql import functions as sql

from fairshot.data.inputs import Sources
from fairshot.data.timeline import TimeOptions
from fairshot.errors import FairshotError
from fairshot.integrations.spark import frames
from fairshot.integrations.spark.likes import pairs
from fairshot.integrations.spark.policy import SparkPolicy, mapped
from fairshot.integrations.spark.user_rows import USER_SCHEMA, UserScoring
from fairshot.io.reader import Source
from fairshot.models import Model
from fairshot.policy.fitting.preparation import prepare
from fairshot.policy.options import FitSettings, Options, possible_methods, reader_of
from fairshot.policy.policy import Policy
from fairshot.policy.state import PolicyState
from fairshot.ranking import workers

_WITH_TIME = "To use them, fit on one machine and call distribute."


def fit(
    interactions: DataFrame,
    *,
    items: DataFrame | Source | None = None,
    user_vectors: DataFrame | None = None,
    item_vectors: DataFrame | None = None,
    model: ALSModel | Model | str | None = None,
    holdout: DataFrame | None = None,
    sample_users: int = 50_000,
    sample_rows: int = 10_000_000,
    **options: Unpack[FitSettings],
) -> SparkPolicy:
    """As `fairshot.fit`, with the method `opportunity`, `exposure` or `none`.

    Args:
        interactions: `user_id`, `item_id` and any ratings.
        items: The catalogue.
        user_vectors: A frame with the id and one column of arrays.
        item_vectors: The same for the items.
        model: `content`, `knn` or a fitted Spark ALS model.
        holdout: Interactions that the scorer never trained on.
        sample_users: The most users whose interactions the driver gets.
        sample_rows: About the most rows that it gets.
        **options: See `FitSettings`.
    """
    reader = reader_of(options, FitSettings)
    seed = Options.parse(options).seed
    if isinstance(model, ALSModel):
        user_vectors = model.userFactors
        item_vectors = model.itemFactors
        model = None
    methods = possible_methods(options.get("method"), {})
    if getattr(model, "label", model) not in (None, "content", "knn") or not methods[0].works_on_a_sample:
        raise FairshotError("On Spark the model is content or knn, and the method opportunity, exposure or none.")
    if asked := TimeOptions.parse(options).given:
        raise FairshotError(f"{asked[0]} needs times, which a fit on Spark does not use. {_WITH_TIME}")
    table = frames.headers(reader, interactions, "interactions", reader.user, reader.item)
    if table.find(reader.time) and not options.get("ignore_time"):
        reader.notes.append(f"The interactions' times are not used. {_WITH_TIME}")
    if (user_vectors is None) != (item_vectors is None) or (user_vectors is None and items is None):
        raise FairshotError("Give a catalogue, user_vectors and item_vectors, or a fitted Spark ALS as the model.")
    tables = [pairs(reader, interactions, table)]
    if holdout is not None:
        tables.append(pairs(reader, holdout, frames.headers(reader, holdout, "holdout", reader.user, reader.item)))
    rows = tables[0] if holdout is None else tables[0].union(tables[1])
    own = None if user_vectors is None else frames.vectors(reader, user_vectors, reader.user)
    histories = rows.groupBy("user_id").agg(
        sql.sort_array(sql.collect_list(sql.struct("item_id", "liked"))).alias("pairs")
    )
    histories = histories.select(
        "user_id", sql.col("pairs.item_id").alias("seen"), sql.col("pairs.liked").alias("liked")
    )

    totals = frames.item_totals(rows)
    everyone = histories if own is None else histories.join(own, "user_id", "outer")
    count = min(sample_users, max(1, sample_rows * everyone.count() // max(int(totals["users"].sum()), 1)))
    drawn = everyone.select("user_id").orderBy(sql.xxhash64("user_id", sql.lit(seed)), "user_id").limit(count)
    chosen = sql.broadcast(interactions.sparkSession.createDataFrame(drawn.toArrow()))
    sampled = [frames.collected(one.join(chosen, "user_id")).rename({"liked": "clicked"}) for one in tables]
    sources = Sources(
        sampled[0],
        frames.collected(items) if isinstance(items, DataFrame) else items,
        None if own is None else frames.collected(own.join(chosen, "user_id")),
        None if item_vectors is None else frames.collected(frames.vectors(reader, item_vectors, reader.item)),
        holdout=sampled[1] if len(sampled) > 1 else None,
        totals=totals,
    )
    with workers.using(options.get("threads")):
        prepared = prepare(reader, sources, model=model, **options)
        policy = prepared.fair(options.get("method"), options.get("set"))
        mapping = policy.model.user_map(policy.job.training)
    if own is None and mapping is None:
        raise FairshotError("The catalogue has no content to learn from. Give a fitted Spark ALS as the model.")
    integer_ids = [
        role.name for role in (reader.user, reader.item) if frames.has_integers(interactions, table.column(role))
    ]
    if "user" in integer_ids and not frames.all_longs(everyone, "user_id"):
        integer_ids.remove("user")
    policy = replace(policy, summary=policy.summary.changed(integer_ids=integer_ids))

    def rows_under(state: PolicyState) -> DataFrame:
        return mapped(everyone, UserScoring.of(state, mapping), UserScoring.rows, USER_SCHEMA)

    return SparkPolicy(Policy(policy), rows_under(policy), rows_under)
