"""Lists for users, as row numbers. Every path that serves goes through here, so every path obeys the same filters."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from fairshot.arrays import Flags, Ints, Keys, Sparse, pairs_matrix, pattern
from fairshot.data.ids import Vocabulary
from fairshot.errors import FairshotError
from fairshot.io.limits import LONGEST_LIST
from fairshot.ranking.engine import Ranked, rank
from fairshot.ranking.scorer import Product
from fairshot.ranking.ties import Ties, id_keys


def list_length(k: int | None, usual: int) -> int:
    """The k asked for, or the policy's."""
    if k is not None and not 1 <= k <= LONGEST_LIST:
        raise FairshotError(f"k must be from 1 to {LONGEST_LIST:,}, not {k}.")
    return usual if k is None else k


@dataclass(frozen=True)
class Ranker:
    """A policy's pool. A user is a row of the policy's, or -1 for a stranger."""

    items: Vocabulary
    item_keys: Keys
    scorer: Product  # Its last rows are for newcomers.
    scored: int  # The rows before those.
    own_rows: Ints  # Each user's row in the scorer, or -1. It ends in the stranger, as does `seen`.
    seen: Sparse

    @classmethod
    def of(cls, items: Vocabulary, scorer: Product, own_rows: Ints, seen: Sparse, seed: int) -> Ranker:
        parts = np.ones(seen.nnz, bool), seen.indices, np.r_[seen.indptr, seen.nnz]
        seen = sparse.csr_array(parts, (seen.shape[0] + 1, seen.shape[1]))
        scored = int(np.count_nonzero(own_rows >= 0))
        return cls(items, id_keys(items.ids, "item", seed), scorer, scored, np.r_[own_rows, -1], seen)

    def is_fallback(self, users: Ints) -> Flags:
        """Who gets a newcomer's list."""
        return self.own_rows[users] < 0

    def scorer_rows(self, users: Ints, keys: Keys) -> Ints:
        """Which of the newcomers' rows a user gets depends on their id alone."""
        shared = self.scored + (keys % (self.scorer.shape[0] - self.scored)).astype(np.int64)
        return np.where(self.is_fallback(users), shared, self.own_rows[users])

    def exclusions(self, users: int, places: Ints, columns: Ints) -> Sparse:
        """Users × pool, from each pair's place in the request and its column. A pair with a -1 is passed over."""
        known = (places >= 0) & (columns >= 0)
        return pairs_matrix(places[known], columns[known], (users, len(self.items)))

    def lists(
        self,
        users: Ints,
        keys: Keys,
        k: int,
        candidates: Ints | None = None,
        excluded: Sparse | None = None,
        device: str | None = None,
    ) -> Ranked:
        """`keys` and `excluded` have a row for each of `users`. A candidate of -1 is passed over."""
        excluded = self.seen[users] if excluded is None else pattern(self.seen[users]) + excluded
        rows = self.scorer_rows(users, keys)
        if candidates is None:
            return rank(self.scorer, k, Ties(keys, self.item_keys), user_rows=rows, excluded=excluded, device=device)
        columns = np.setdiff1d(candidates, [-1])
        scorer = self.scorer.for_users(rows).for_items(columns)
        ranked = rank(scorer, k, Ties(keys, self.item_keys[columns]), excluded=excluded[:, columns], device=device)
        ranked.columns[:] = np.r_[columns, -1][ranked.columns]
        return ranked
