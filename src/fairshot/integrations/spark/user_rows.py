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
from fairshot.models.graft import GraftedVisitors
from fairshot.models.supplied import SuppliedScorer
from fairshot.policy.serving.batch import list_rows
from fairshot.policy.serving.ranker import Ranker
from fairshot.policy.state import PolicyState
from fairshot.pricing.outliers import Tempering
from fairshot.ranking import workers
from fairshot.ranking.scorer import Product, stacked
from fairshot.ranking.ties import id_keys

# A user with no vector gets the fallback. `history` and `weights` are their row of any sparse terms, and `ignored`
# and `drops` that of any pairs.
USER_SCHEMA = (
    "user_id string, vector array<float>, history array<int>, weights array<float>, seen array<int>, "
    "ignored array<int>, drops array<float>"
)
LIST_SCHEMA = "user_id string, item_id string, rank int, score float, fallback boolean"


def _list_column(starts: Ints, values: Any, kind: type) -> pl.Series:
    return pl.Series(pyarrow.LargeListArray.from_arrays(starts.astype(np.int64), values.astype(kind)))


def user_rows(ids: pl.Series, scorer: Product, scored: Flags, seen: Sparse) -> pl.DataFrame:
    """`scorer` has a row for each of the users who are `scored`."""
    history = scorer.terms.history if scorer.terms else sparse.csr_array((scorer.shape[0], 1))
    pairs = sparse.csr_array(scorer.shape) if scorer.pairs is None else scorer.pairs
    before = np.r_[0, np.cumsum(scored)]
    return pl.DataFrame(
        {
            "user_id": ids,
            "vector": _list_column(before * scorer.users.shape[1], scorer.users.ravel(), np.float32),
            "history": _list_column(history.indptr[before], history.indices, np.int32),
            "weights": _list_column(history.indptr[before], history.data, np.float32),
            "seen": _list_column(seen.indptr, seen.indices, np.int32),
            "ignored": _list_column(pairs.indptr[before], pairs.indices, np.int32),
            "drops": _list_column(pairs.indptr[before], pairs.data, np.float32),
        }
    )


def _flat(lists: pl.Series) -> tuple[Ints, pl.Series]:
    """The row of each entry, and the entries."""
    sizes = lists.list.len().fill_null(0).to_numpy()
    return np.repeat(np.arange(len(lists)), sizes), lists.filter(sizes > 0).explode()


def _matrix(columns: pl.Series, values: pl.Series, width: int) -> Sparse:
    owners, entries = _flat(columns)
    return highest_matrix(owners, entries.to_numpy(), _flat(values)[1].to_numpy(), (len(columns), width))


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
            terms = replace(terms, history=_matrix(rows["history"], rows["weights"], terms.history.shape[1]))
        pairs = None if self.scorer.pairs is None else _matrix(rows["ignored"], rows["drops"], len(self.items))
        own = Product(_vectors(rows["vector"], self.scorer.users.shape[1]), self.scorer.items, terms, pairs=pairs)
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
    history_rows: Ints
    grafted: GraftedVisitors | None

    @classmethod
    def of(cls, policy: PolicyState, mapping: Floats | None) -> UserScoring:
        base = policy.model_base
        model = policy.model
        training = base.job.training
        nobody = np.arange(0)
        method = replace(policy.method, scorer=policy.method.scorer.for_users(nobody))
        task = base.job.task(base.model.scorer, base.newcomer, nobody, base.scored_rows)
        width = method.scorer.users.shape[1]
        task = replace(task, evidence=(evidence := base.learned[0]) and evidence.for_newcomer())
        grafted = None
        if isinstance(model, SuppliedScorer) and model.graft and model.given:
            grafted = model.graft.for_visitors(model.given, training, np.arange(len(policy.data.items)))
        changes = method if policy.summary.repaired else None
        return cls(
            policy.data.items, task, mapping, base.tempering, changes, width, model.history_rows(training), grafted
        )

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
        history = likes[:, self.history_rows]
        width = (self.grafted.items.placed if self.grafted else model).users.shape[1]
        vectors = _vectors(histories["vector"], width) if self.mapping is None else likes @ self.mapping
        scored = (np.count_nonzero(vectors, axis=1) if self.mapping is None else row_sizes(history)) > 0
        rows = np.flatnonzero(scored)
        with workers.using(1):
            if self.grafted and len(rows):
                model = self.grafted.scorer(vectors[rows], likes[rows], seen[rows])
            elif len(rows):
                model = model.with_users(vectors[rows], history[rows])
        task = replace(
            task,
            scorer=model,
            evidence=task.evidence and task.evidence.for_users(np.zeros(len(rows), int)),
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
