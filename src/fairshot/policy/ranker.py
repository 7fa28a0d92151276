"""Lists for users, as row numbers. Every path that serves goes through here, so every path obeys the same filters."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy import sparse

from fairshot.arrays import Flags, Ints, Keys, Sparse, pattern
from fairshot.errors import FairshotError
from fairshot.io.limits import LONGEST_LIST
from fairshot.policy.contents import Contents
from fairshot.ranking.engine import Ranked, rank
from fairshot.ranking.scorer import Product
from fairshot.ranking.ties import Ties


def list_length(policy: Contents, k: int | None) -> int:
    """The k asked for, or the policy's."""
    if k is not None and not 1 <= k <= LONGEST_LIST:
        raise FairshotError(f"k must be from 1 to {LONGEST_LIST:,}, not {k}.")
    return policy.summary.k if k is None else k


@dataclass(frozen=True)
class Ranker:
    """A policy's pool, or some of it. A user is a row of the policy's, or -1 for a stranger."""

    items: pl.Series
    item_keys: Keys
    scorer: Product
    scorer_rows: Ints  # These two end in a row for the stranger.
    seen: Sparse

    @classmethod
    def of(cls, policy: Contents) -> Ranker:
        seen = policy.seen
        seen = sparse.csr_array(
            (np.ones(seen.nnz, bool), seen.indices, np.r_[seen.indptr, seen.nnz]), (seen.shape[0] + 1, seen.shape[1])
        )
        return cls(
            policy.items.ids, policy.item_keys, policy.scorer, np.r_[policy.scorer_rows, len(policy.scored_rows)], seen
        )

    def among(self, columns: Ints) -> Ranker:
        """The ranker of some candidates alone."""
        scorer = self.scorer.for_items(columns)
        return Ranker(
            self.items.gather(columns), self.item_keys[columns], scorer, self.scorer_rows, self.seen[:, columns]
        )

    def for_users(self, users: Ints) -> Ranker:
        """The ranker of a few users, numbered from 0, whose cost does not depend on how many others there are."""
        kept = np.r_[users, -1]
        return Ranker(
            self.items,
            self.item_keys,
            self.scorer.for_users(self.scorer_rows[kept]),
            np.arange(len(kept)),
            self.seen[kept],
        )

    def is_fallback(self, users: Ints) -> Flags:
        """Who gets the average user's list."""
        fallback: Flags = self.scorer_rows[users] == self.scorer_rows[-1]
        return fallback

    def lists(
        self, users: Ints, keys: Keys, k: int, excluded: Sparse | None = None, device: str | None = None
    ) -> Ranked:
        """`keys` and `excluded` have a row for each of `users`."""
        excluded = self.seen[users] if excluded is None else pattern(self.seen[users]) + excluded
        return rank(
            self.scorer,
            k,
            Ties(keys, self.item_keys),
            user_rows=self.scorer_rows[users],
            excluded=excluded,
            device=device,
        )
