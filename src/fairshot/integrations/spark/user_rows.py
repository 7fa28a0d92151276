"""A policy's user side as rows of a table, and what a worker does with a batch of them. No Spark is needed here."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from fairshot.arrays import Flags, Floats, Ints, Keys, Sparse, highest_matrix, pairs_matrix, row_sizes
from fairshot.data.ids import Vocabulary
from fairshot.data.vectors import checked
from fairshot.errors import FairshotError
from fairshot.fairness.base import Problem
from fairshot.policy.batch import list_rows
from fairshot.policy.contents import Contents
from fairshot.policy.ranker import Ranker
from fairshot.ranking import workers
from fairshot.ranking.scorer import Product
from fairshot.ranking.ties import id_keys

# A user with no vector gets the fallback. `history` and `weights` are their row of any sparse terms.
USER_SCHEMA = "user_id string, vector array<float>, history array<int>, weights array<float>, seen array<int>"
LIST_SCHEMA = "user_id string, item_id string, rank int, score float, fallback boolean"


def _list_column(starts: Ints, values: Any, kind: type) -> pl.Series:
    import pyarrow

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
    """All that a worker needs to rank. The scorer's one user is the average one."""

    items: Vocabulary
    keys: Keys
    scorer: Product
    seed: int

    @classmethod
    def of(cls, policy: Contents) -> ItemSide:
        if policy.scorer.offers is not None:
            raise FairshotError("A policy fitted from scores cannot be spread over a cluster.")
        return cls(policy.items, policy.item_keys, policy.scorer.for_users(np.array([-1])), policy.summary.seed)

    def lists(self, rows: pl.DataFrame, k: int, candidates: Ints | None) -> pl.DataFrame:
        """The lists of these users, less any item ids in their `excluded`."""
        count = rows.height
        scorer = self.scorer
        terms = scorer.terms
        if terms:
            owners, columns = _flat(rows["history"])
            shape = count, terms.history.shape[1]
            history = highest_matrix(owners, columns.to_numpy(), _flat(rows["weights"])[1].to_numpy(), shape)
            terms = replace(terms, history=sparse.csr_array(sparse.vstack([history, terms.history])))
        scorer = Product(
            np.vstack([_vectors(rows["vector"], scorer.users.shape[1]), scorer.users]), scorer.items, terms
        )
        owners, seen = _flat(rows["seen"])
        excluded_owners, excluded = _flat(rows["excluded"])
        excluded_columns = self.items.rows(excluded)
        known = excluded_columns >= 0
        closed = pairs_matrix(
            np.r_[owners, excluded_owners[known]], np.r_[seen.to_numpy(), excluded_columns[known]], scorer.shape
        )
        scored = rows["vector"].list.len().fill_null(0).to_numpy() > 0
        ranker = Ranker(
            self.items.ids, self.keys, scorer, np.r_[np.where(scored, np.arange(count), count), count], closed
        )
        ranker = ranker if candidates is None else ranker.among(candidates)
        with workers.using(1):
            ranked = ranker.lists(np.arange(count), id_keys(rows["user_id"], "user", self.seed), k)
        return list_rows(ranked, rows["user_id"], ranker.items, ~scored)


@dataclass(frozen=True)
class Newcomers:
    """All that a worker needs to give users whom the fit never saw their rows."""

    items: Vocabulary  # All of them.
    problem: Problem  # With no users.
    mapping: Floats | None  # From likes to a user's vector, unless they bring their own.
    repair: Callable[[Problem], Product] | None

    def rows(self, histories: pl.DataFrame) -> pl.DataFrame:
        """From `user_id`, the ids of the items that they have `met`, whether they `liked` each, and any `vector`."""
        problem = self.problem
        ids = histories["user_id"]
        model = self.problem.scorer
        owners, item_ids = _flat(histories["met"])
        shape = (len(ids), len(self.items))
        columns = self.items.rows(item_ids)
        liked = _flat(histories["liked"])[1].to_numpy().astype(bool)
        seen, likes = (
            pairs_matrix(owners[kept], columns[kept], shape) for kept in (columns >= 0, liked & (columns >= 0))
        )
        history = likes[:, problem.warm_rows]
        vectors = _vectors(histories["vector"], model.users.shape[1]) if self.mapping is None else likes @ self.mapping
        scored = (np.count_nonzero(vectors, axis=1) if self.mapping is None else row_sizes(history)) > 0
        rows = np.flatnonzero(scored)
        scorer = Product(vectors[rows], model.items, model.terms and replace(model.terms, history=history[rows]))
        problem = replace(
            problem,
            scorer=scorer,
            likes=likes[rows],
            seen=seen[rows],
            user_keys=id_keys(ids.gather(rows), "user", problem.seed),
        )
        with workers.using(1):
            fair = self.repair(problem) if self.repair and len(rows) else problem.base
        return user_rows(ids, fair, scored, seen[:, problem.pool_rows])
