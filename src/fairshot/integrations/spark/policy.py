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

from fairshot.data.ids import Vocabulary, require_shared
from fairshot.data.interactions import Ids, read_ids
from fairshot.integrations.spark import frames
from fairshot.integrations.spark.user_rows import LIST_SCHEMA, USER_SCHEMA, ItemSide, user_rows
from fairshot.io.reader import Reader, Reading
from fairshot.policy.policy import Policy
from fairshot.policy.ranker import list_length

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
        """The lists, as `user_id, item_id, rank, score, fallback`. The options are those of `Policy.recommend`."""
        reader = Reader(**reading)
        length = list_length(self.local, k)
        rows = self.users
        pool = self.local.items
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
        columns = None
        if candidates is not None:
            source = frames.collected(candidates) if isinstance(candidates, DataFrame) else candidates
            wanted = Vocabulary.of(read_ids(reader, source, "item", "candidates")).ids
            require_shared("item", "The candidates", wanted, "the policy's pool", pool.ids)
            columns = np.setdiff1d(pool.rows(wanted), [-1])
        return mapped(
            rows, ItemSide.of(self.local), lambda side, batch: side.lists(batch, length, columns), LIST_SCHEMA
        )


def distribute(policy: Policy, spark: SparkSession) -> SparkPolicy:
    """Spread the users of a policy that was fitted on one machine."""
    ItemSide.of(policy)  # Refuses what cannot be.
    scorer = policy.scorer.for_users(np.arange(len(policy.scored_rows)))
    scored = policy.scorer_rows < len(policy.scored_rows)
    rows = user_rows(policy.users.ids, scorer, scored, policy.seen).to_arrow().cast(_arrow_schema(USER_SCHEMA))
    return SparkPolicy(policy, spark.createDataFrame(rows).repartition(2 * spark.sparkContext.defaultParallelism))
