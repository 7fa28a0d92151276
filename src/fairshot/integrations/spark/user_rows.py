"""A policy's user side as rows of a table, and what a worker does with a batch of them. No Spark is needed here."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
import pyarrow
from scipy import sparse

from fairshot.arrays import Flags, Floats, Ints, Sparse, highest_matrix, pairs_matrix, row_sizes
from fairshot.data.ids import Vocabulary
from fairshot.data.vectors import checked
from fairshot.errors import FairshotError
from fairshot.methods import FittedMethod, Task
from fairshot.policy.fitting.base import Base
from fairshot.policy.serving.batch import list_rows
from fairshot.policy.serving.ranker import Ranker
from fairshot.policy.state import PolicyState
from fairshot.pricing.outliers import Tempering
from fairshot.ranking import workers
from fairshot.ranking.scorer import Product, stacked
from fairshot.ranking.ties import id_keys

# A user with no vector gets the fallback. `history` and `weights` are their row of any sparse terms.
USER_SCHEMA = "user_id string, vector array<float>, history array<int>, weights array<float>, seen array<int>"
LIST_SCHEMA = "user_id string, item_id string, rank int, score float, fallback boolean"


def _list_column(starts: Ints, values: Any, kind: type) -> pl.Series:
    return pl.Series(pyarrow.LargeListArray.from_arrays(starts.astype(np.int64), values.astype(kind)))


def user_rows(ids: pl.Series, scorer: Product, scored: Flags, seen: Sparse) -> pl.DataFrame:
    """`scorer` has a row for each of the users who are `scored`."""
    history = scorer.terms.history if scorer.terms else sparse.csr_array((scorer.shape[0], 1))
    before = np.r_[0, np.cumsum(scored)]
    return pl.DataFrame(
        {
            "user_id": ids,
            "vector": _list_column(before * scorer.users.shape[1], scorer.users.ravel(), np.float32),
            "history": _list_column(history.indptr[before], history.indices, np.int32),
            "weights": _list_column(history.indptr[before], history.data, np.float32),
            "seen": _list_column(seen.indptr, seen.indices, np.int32),
        }
    )


def _flat(lists: pl.Series) -> tuple[Ints, pl.Series]:
    """The row of each entry, and the entries."""
    sizes = lists.list.len().fill_null(0).to_numpy()
    return np.repeat(np.arange(len(lists)), sizes), lists.filter(sizes > 0).explode()


def _vectors(lists: pl.Series, width: int) -> Floats:
    """Zeros where there is none."""
    rows, values = _flat(lists)
    vectors = np.zeros((len(lists), width), np.float32)
    if not np.isin(np.bincount(rows), (0, width)).all():
        raise FairshotError(f"Some user vectors are not {width} wide, as the policy's are.")
    vectors[rows[::width]] = values.to_numpy().reshape(-1, width)
    return checked(vectors, "The user vectors")


@dataclass(frozen=True)
class ItemSide:
    """All that a worker needs to rank. The scorer has the newcomers' rows alone."""

    items: Vocabulary
    scorer: Product
    seed: int

    @classmethod
    def of(cls, policy: PolicyState) -> ItemSide:
        scorer = policy.method.scorer
        if scorer.offers is not None:
            raise FairshotError("A policy fitted from scores cannot be spread over a cluster.")
        return cls(
            policy.pool, scorer.for_users(np.arange(len(policy.scored_rows), scorer.shape[0])), policy.summary.seed
        )

    @cached_property
    def _ranker(self) -> Ranker:
        return Ranker.of(self.items, self.scorer, np.zeros(0, int), sparse.csr_array((0, len(self.items))), self.seed)

    def lists(self, rows: pl.DataFrame, k: int, candidates: Ints | None) -> pl.DataFrame:
        """The lists of these users, less any item ids in their `excluded`."""
        count = rows.height
        if terms := self.scorer.terms:
            owners, columns = _flat(rows["history"])
            shape = count, terms.history.shape[1]
            history = highest_matrix(owners, columns.to_numpy(), _flat(rows["weights"])[1].to_numpy(), shape)
            terms = replace(terms, history=history)
        own = Product(_vectors(rows["vector"], self.scorer.users.shape[1]), self.scorer.items, terms)
        scored = rows["vector"].list.len().fill_null(0).to_numpy() > 0
        owners, seen = _flat(rows["seen"])
        ranker = replace(
            self._ranker,
            scorer=stacked([own, self.scorer]),
            scored=count,
            own_rows=np.where(scored, np.arange(count), -1),
            seen=self._ranker.exclusions(count, owners, seen.to_numpy()),
        )
        owners, item_ids = _flat(rows["excluded"])
        excluded = ranker.exclusions(count, owners, self.items.rows(item_ids))
        with workers.using(1):
            ranked = ranker.lists(
                np.arange(count), id_keys(rows["user_id"], "user", self.seed), k, candidates, excluded
            )
        return list_rows(ranked, rows["user_id"], self.items.ids, ~scored)


@dataclass(frozen=True)
class UserScoring:
    """All that a worker needs to give users whom the fit never saw their rows."""

    items: Vocabulary  # All of them.
    task: Task  # With no users, and with the model's own item side.
    mapping: Floats | None  # From likes to a user's vector, unless they bring their own.
    tempering: Tempering
    method: FittedMethod | None  # With no users. None where it changes nothing.
    width: int  # Of the policy's vectors.

    @classmethod
    def of(cls, base: Base, policy: PolicyState, mapping: Floats | None) -> UserScoring:
        nobody = np.arange(0)
        method = replace(policy.method, scorer=policy.method.scorer.for_users(nobody))
        task = base.job.task(base.model.scorer, base.newcomer, nobody, base.scored_rows)
        width = method.scorer.users.shape[1]
        return cls(policy.data.items, task, mapping, base.tempering, method if policy.summary.repaired else None, width)

    def rows(self, histories: pl.DataFrame) -> pl.DataFrame:
        """From `user_id`, the ids of the items that they have `seen`, whether they `liked` each, and any `vector`."""
        task = self.task
        ids = histories["user_id"]
        model = task.scorer
        owners, item_ids = _flat(histories["seen"])
        columns = self.items.rows(item_ids)
        liked = _flat(histories["liked"])[1].to_numpy().astype(bool)
        shape = len(ids), len(self.items)
        seen, likes = (
            pairs_matrix(owners[kept], columns[kept], shape) for kept in (columns >= 0, liked & (columns >= 0))
        )
        history = likes[:, task.training.warm_rows]
        vectors = _vectors(histories["vector"], model.users.shape[1]) if self.mapping is None else likes @ self.mapping
        scored = (np.count_nonzero(vectors, axis=1) if self.mapping is None else row_sizes(history)) > 0
        rows = np.flatnonzero(scored)
        task = replace(
            task,
            scorer=Product(vectors[rows], model.items, model.terms and replace(model.terms, history=history[rows])),
            training=replace(task.training, likes=likes[rows], seen=seen[rows]),
            traffic=replace(
                task.traffic, keys=id_keys(ids.gather(rows), "user", task.seed), activity=row_sizes(history)[rows]
            ),
        )
        with workers.using(1):
            fair = (
                self.method.transform(replace(task, scorer=self.tempering(task.scorer)))
                if self.method and len(rows)
                else task.base
            )
        # The newcomers' columns are zero for these users.
        fair = fair.plus(*(np.zeros((count, self.width - fair.users.shape[1])) for count in fair.shape))
        return user_rows(ids, fair, scored, seen[:, task.pool.rows])
