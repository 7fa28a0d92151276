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
from fairshot.errors import FairshotError
from fairshot.integrations.spark import frames
from fairshot.integrations.spark.user_rows import LIST_SCHEMA, USER_SCHEMA, ItemSide, user_rows
from fairshot.io.reader import Reader, Reading
from fairshot.policy.policy import Policy
from fairshot.policy.serving.arms import CONTROL, FAIR, check_control, in_control
from fairshot.policy.serving.batch import read_candidates
from fairshot.policy.serving.parts import Filter, has_prices, narrowed, priced_part
from fairshot.policy.serving.ranker import list_length
from fairshot.policy.state import PolicyState
from fairshot.ranking import workers

_USERS_A_PART = 10_000  # Spark Connect does not say how many cores there are.
_REMAKE = "Make this SparkPolicy with fit or distribute, not from saved rows."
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
    _rows_under: Callable[[PolicyState], DataFrame] | None = None  # The same rows for the base, or for a part.

    def recommend(
        self,
        users: DataFrame | None = None,
        *,
        k: int | None = None,
        candidates: DataFrame | Ids | None = None,
        filter: Filter | None = None,
        reprice: bool = True,
        exclude: DataFrame | None = None,
        control: float | None = None,
        **reading: Unpack[Reading],
    ) -> DataFrame:
        """The lists, as `user_id, item_id, rank, score, fallback`.

        Args:
            users: A frame of ids. By default all.
            k: The length of a list. By default the policy's.
            candidates: The only items that may be listed.
            filter: As in `ListOptions`, as are `reprice` and `control`.
            reprice: Whether to set prices afresh for the candidates or the filter.
            exclude: Pairs never to list.
            control: The percentage of users who get the base lists. It adds a column `arm`.
            **reading: See `Reading`.
        """
        reader = Reader(**reading)
        length = list_length(k, self.local.summary.k)
        state = self.local.state
        asked = None
        if users is not None:
            role = reader.user.or_bare_id()
            asked = users.select(frames.ids(users, frames.headers(reader, users, "users", role), role)).distinct()
        excluded = None
        if exclude is not None:
            table = frames.headers(reader, exclude, "exclusions", reader.user, reader.item)
            excluded = exclude.select(frames.ids(exclude, table, reader.user), frames.ids(exclude, table, reader.item))
            excluded = excluded.groupBy("user_id").agg(sql.collect_set("item_id").alias("excluded"))
        source = frames.collected(candidates) if isinstance(candidates, DataFrame) else candidates
        columns = narrowed(state, None if source is None else read_candidates(reader, source, state.pool), filter)
        reader.finish()
        if columns is not None and len(columns) and reprice and has_prices(state):
            if self._rows_under:
                with workers.using(None):
                    state, columns = priced_part(state, columns), None
            else:
                reader.notes.append(f"Prices were set for the whole pool, so the budget may not hold. {_REMAKE}")
        for note in reader.notes:
            warnings.warn(note, stacklevel=2)

        def lists_under(state: PolicyState, of_arm: Callable[[pl.DataFrame], pl.DataFrame]) -> DataFrame:
            rows = self._rows(state)
            rows = rows if asked is None else asked.join(rows, "user_id", "left")
            none = sql.array().cast("array<string>")
            rows = rows.withColumn("excluded", none) if excluded is None else rows.join(excluded, "user_id", "left")
            side = ItemSide.of(state)
            return mapped(rows, side, lambda side, batch: side.lists(of_arm(batch), length, columns), LIST_SCHEMA)

        if (percent := check_control(control)) is None:
            lists = lists_under(state, lambda batch: batch)
        else:
            salt = state.summary.salt
            fair = lists_under(state, lambda batch: batch.filter(~in_control(batch["user_id"], percent, salt)))
            base = lists_under(state.base, lambda batch: batch.filter(in_control(batch["user_id"], percent, salt)))
            lists = fair.withColumn("arm", sql.lit(FAIR)).union(base.withColumn("arm", sql.lit(CONTROL)))
        return lists.withColumns({name: sql.col(name).cast(kind) for name, kind in self._id_types(asked).items()})

    def _rows(self, state: PolicyState) -> DataFrame:
        if state is self.local.state:
            return self.users
        if self._rows_under is None:
            raise FairshotError(f"control needs the users' rows under the base scorer too. {_REMAKE}")
        return self._rows_under(state)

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
    ItemSide.of(policy.state)  # Refuses what cannot be.

    def rows_under(state: PolicyState) -> DataFrame:
        scorer = state.method.scorer.for_users(np.arange(len(state.scored_rows)))
        rows = user_rows(state.data.users.ids, scorer, state.ranker.own_rows[:-1] >= 0, state.ranker.seen[:-1])
        frame = spark.createDataFrame(rows.to_arrow().cast(_arrow_schema(USER_SCHEMA)))
        return frame.repartition(
            math.ceil(rows.height / _USERS_A_PART) if is_remote() else 2 * spark.sparkContext.defaultParallelism
        )

    return SparkPolicy(policy, rows_under(policy.state), rows_under)
