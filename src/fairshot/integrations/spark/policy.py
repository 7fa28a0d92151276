"""A policy whose users are spread over a cluster."""

import math
import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any, Unpack

import numpy as np
import polars as pl
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as sql
from pyspark.sql.pandas.types import to_arrow_schema
from pyspark.sql.types import StructType
from pyspark.sql.utils import is_remote

from fairshot.data.ids import as_given
from fairshot.data.interactions import Ids
from fairshot.integrations.spark import frames
from fairshot.integrations.spark.user_rows import LIST_SCHEMA, USER_SCHEMA, ItemSide, user_rows
from fairshot.io.reader import Reader, Reading
from fairshot.policy.policy import Policy
from fairshot.policy.serving.batch import read_candidates
from fairshot.policy.serving.ranker import list_length

_USERS_A_PART = 10_000  # Spark Connect does not say how many cores there are.
_SPARK_TYPES = {pl.String(): "string", pl.Int64(): "long", pl.UInt64(): "decimal(20, 0)"}


def _arrow_schema(schema: str) -> Any:
    struct = StructType.fromDDL(schema)
    assert isinstance(struct, StructType)
    return to_arrow_schema(struct)


def mapped[Shared](
    frame: DataFrame, shared: Shared, work: Callable[[Shared, pl.DataFrame], pl.DataFrame], schema: str
) -> DataFrame:
    """`work` on each batch of rows. `shared` is broadcast or, as Spark Connect cannot do that, sent with the work."""
    holder = SimpleNamespace(value=shared) if is_remote() else frame.sparkSession.sparkContext.broadcast(shared)
    arrow = _arrow_schema(schema)

    def each(batches: Iterable[Any]) -> Iterator[Any]:
        for batch in batches:
            if batch.num_rows:
                yield from work(holder.value, pl.DataFrame(batch)).to_arrow().cast(arrow).to_batches()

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
        asked = None
        if users is not None:
            role = reader.user.or_bare_id()
            asked = users.select(frames.ids(users, frames.headers(reader, users, "users", role), role)).distinct()
            rows = asked.join(rows, "user_id", "left")
        if exclude is None:
            rows = rows.withColumn("excluded", sql.array().cast("array<string>"))
        else:
            table = frames.headers(reader, exclude, "exclusions", reader.user, reader.item)
            excluded = exclude.select(frames.ids(exclude, table, reader.user), frames.ids(exclude, table, reader.item))
            rows = rows.join(
                excluded.groupBy("user_id").agg(sql.collect_set("item_id").alias("excluded")), "user_id", "left"
            )
        source = frames.collected(candidates) if isinstance(candidates, DataFrame) else candidates
        columns = None if source is None else read_candidates(reader, source, pool)
        reader.finish()
        for note in reader.notes:
            warnings.warn(note, stacklevel=2)
        lists = mapped(
            rows, ItemSide.of(self.local.state), lambda side, batch: side.lists(batch, length, columns), LIST_SCHEMA
        )
        return lists.withColumns({name: sql.col(name).cast(kind) for name, kind in self._id_types(asked).items()})

    def _id_types(self, asked: DataFrame | None) -> dict[str, str]:
        """The types that the ids have in the lists of one machine."""
        state = self.local.state
        integer = state.summary.integer_ids
        users = as_given(state.data.users.ids, "user" in integer).dtype
        if asked is not None and "user" in integer:
            users = pl.Int64() if frames.all_longs(asked, "user_id") else pl.String()
        items = as_given(state.pool.ids, "item" in integer).dtype
        return {"user_id": _SPARK_TYPES[users], "item_id": _SPARK_TYPES[items]}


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
    parts = math.ceil(rows.height / _USERS_A_PART) if is_remote() else 2 * spark.sparkContext.defaultParallelism
    return SparkPolicy(policy, frame.repartition(parts))
