"""A policy whose users are spread over a cluster."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar, Unpack

import numpy as np
import polars as pl
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as sql
from pyspark.sql.pandas.types import to_arrow_schema
from pyspark.sql.types import StructType

from fairshot.data.interactions import Ids
from fairshot.integrations.spark import frames
from fairshot.integrations.spark.user_rows import LIST_SCHEMA, USER_SCHEMA, ItemSide, user_rows
from fairshot.io.reader import Reader, Reading
from fairshot.policy.policy import Policy
from fairshot.policy.serving.batch import read_candidates
from fairshot.policy.serving.ranker import list_length

Shared = TypeVar("Shared")


def _arrow_schema(schema: str) -> Any:
    struct = StructType.fromDDL(schema)
    assert isinstance(struct, StructType)
    return to_arrow_schema(struct)


def mapped[Shared](
    frame: DataFrame, shared: Shared, work: Callable[[Shared, pl.DataFrame], pl.DataFrame], schema: str
) -> DataFrame:
    """`work` on each batch of rows, with `shared` broadcast."""
    broadcast = frame.sparkSession.sparkContext.broadcast(shared)
    arrow = _arrow_schema(schema)

    def each(batches: Iterable[Any]) -> Iterator[Any]:
        for batch in batches:
            if batch.num_rows:
                yield from work(broadcast.value, pl.DataFrame(batch)).to_arrow().cast(arrow).to_batches()

    return frame.mapInArrow(each, schema)


@dataclass(frozen=True)
class SparkPolicy:
    """`local` gives the item side, and `users` has a row for each user. To keep one, save both."""

    local: Policy
    users: DataFrame

    def recommend(
        self,
        users: DataFrame | None = None,
        *,
        k: int | None = None,
        candidates: DataFrame | Ids | None = None,
        exclude: DataFrame | None = None,
        **reading: Unpack[Reading],
    ) -> DataFrame:
        """The lists, as `user_id, item_id, rank, score, fallback`.

        Args:
            users: A frame of ids. By default all.
            k: The length of a list. By default the policy's.
            candidates: The only items that may be listed.
            exclude: Pairs never to list.
            **reading: See `Reading`.
        """
        reader = Reader(**reading)
        length = list_length(k, self.local.summary.k)
        rows = self.users
        pool = self.local.state.pool
        if users is not None:
            rows = (
                users.select(frames.ids(users, "users", reader.user.or_bare_id()))
                .distinct()
                .join(rows, "user_id", "left")
            )
        if exclude is None:
            rows = rows.withColumn("excluded", sql.array().cast("array<string>"))
        else:
            excluded = exclude.select(
                frames.ids(exclude, "exclusions", reader.user), frames.ids(exclude, "exclusions", reader.item)
            )
            rows = rows.join(
                excluded.groupBy("user_id").agg(sql.collect_set("item_id").alias("excluded")), "user_id", "left"
            )
        source = frames.collected(candidates) if isinstance(candidates, DataFrame) else candidates
        columns = None if source is None else read_candidates(reader, source, pool)
        return mapped(
            rows, ItemSide.of(self.local.state), lambda side, batch: side.lists(batch, length, columns), LIST_SCHEMA
        )


def distribute(policy: Policy, spark: SparkSession) -> SparkPolicy:
    """Spread the users of a policy that was fitted on one machine.

    Args:
        policy: Any but one that was fitted from scores.
        spark: The session.
    """
    state = policy.state
    ItemSide.of(state)  # Refuses what cannot be.
    scorer = state.method.scorer.for_users(np.arange(len(state.scored_rows)))
    rows = user_rows(state.data.users.ids, scorer, state.ranker.own_rows[:-1] >= 0, state.ranker.seen[:-1])
    frame = spark.createDataFrame(rows.to_arrow().cast(_arrow_schema(USER_SCHEMA)))
    return SparkPolicy(policy, frame.repartition(2 * spark.sparkContext.defaultParallelism))
