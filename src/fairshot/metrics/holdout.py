"""Measuring a scorer on held-out items, as a stand-in for the pool."""

from dataclasses import dataclass

import numpy as np

from fairshot.arrays import Floats, Ints, Sparse, row_sizes, sample
from fairshot.metrics.hits import Hits, MatchTable
from fairshot.metrics.ndcg import ndcg
from fairshot.ranking.engine import rank
from fairshot.ranking.scorer import Table

_MOST_CELLS = 2**22
_FEWEST_USERS = 1000


def budget_cutoffs(k: int) -> tuple[int, ...]:
    """The cutoffs at which the accuracy budget holds."""
    return (*(cutoff for cutoff in (5, 15, 30) if cutoff < k), k)


@dataclass(frozen=True)
class Holdout:
    """The matches of a sample of users. Its columns are the held-out items."""

    user_rows: Ints
    matches: MatchTable
    pool_cutoffs: tuple[int, ...]
    pool_size: int

    @classmethod
    def of(cls, likes: Sparse, k: int, pool_size: int, seed: int) -> "Holdout":
        """Sample the users who have a match: the others have no NDCG."""
        most = max(_FEWEST_USERS, _MOST_CELLS // likes.shape[1])
        user_rows = sample(np.flatnonzero(row_sizes(likes)), most, seed)
        return cls(user_rows, MatchTable.of(likes[user_rows].toarray() > 0), budget_cutoffs(k), pool_size)

    @property
    def cutoffs(self) -> tuple[int, ...]:
        """The pool's cutoffs, scaled to reach as far into the holdout as they do into the pool."""
        size = self.matches.liked.shape[1]
        return tuple(min(size, max(1, round(cutoff * size / self.pool_size))) for cutoff in self.pool_cutoffs)

    def part(self, columns: Ints) -> "Holdout":
        """The holdout of some of its items."""
        return Holdout(self.user_rows, MatchTable.of(self.matches.liked[:, columns]), self.pool_cutoffs, self.pool_size)

    def hits(self, scores: Floats) -> Hits:
        """The hits of the lists that a table of scores for `user_rows` gives."""
        return self.matches.hits(rank(Table(scores), self.cutoffs[-1]).columns)

    def by_user(self, scores: Floats) -> Floats:
        """NDCG as users with a match × cutoffs."""
        hits = self.hits(scores)
        return np.column_stack([ndcg(hits, cutoff) for cutoff in self.cutoffs])

    def accuracy(self, scores: Floats) -> Floats:
        """Mean NDCG at each cutoff."""
        by_user = self.by_user(scores)
        means: Floats = by_user.sum(axis=0) / max(len(by_user), 1)
        return means
