"""Measuring a scorer on held-out matches, as a stand-in for the real job."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fairshot.arrays import Flags, Floats, Ints, Sparse, column_sizes, row_sizes, sample
from fairshot.metrics.hits import Hits
from fairshot.metrics.mdg import mdg, summary
from fairshot.metrics.ndcg import ndcg
from fairshot.ranking.engine import rank
from fairshot.ranking.kernels.pairs import among
from fairshot.ranking.scorer import Product
from fairshot.ranking.tables import Table

_MOST_USERS = 8192


def budget_cutoffs(k: int) -> tuple[int, ...]:
    """The cutoffs at which the accuracy budget holds."""
    return (*(cutoff for cutoff in (5, 15, 30) if cutoff < k), k)


@dataclass(frozen=True)
class Holdout:
    """The matches of a sample of users. Its columns are the items of the trial's pool."""

    user_rows: Ints
    matches: Sparse
    excluded: Sparse
    pool_cutoffs: tuple[int, ...]
    pool_size: int

    @classmethod
    def of(cls, matches: Sparse, excluded: Sparse, k: int, pool_size: int, seed: int) -> Holdout:
        """Sample the users who have a match: the others have no NDCG."""
        rows = sample(np.flatnonzero(row_sizes(matches)), _MOST_USERS, seed)
        return cls(rows, matches[rows], excluded[rows], budget_cutoffs(k), pool_size)

    @property
    def cutoffs(self) -> tuple[int, ...]:
        """The pool's cutoffs, scaled to reach as far into the holdout as they do into the pool."""
        size = self.matches.shape[1]
        return tuple(min(size, max(1, round(cutoff * size / self.pool_size))) for cutoff in self.pool_cutoffs)

    @cached_property
    def _counts(self) -> tuple[Ints, Ints]:
        return row_sizes(self.matches), column_sizes(self.matches)

    def thinned(self, most: int, seed: int) -> Holdout:
        """The holdout of some of its users."""
        kept = sample(np.arange(len(self.user_rows)), most, seed)
        return replace(self, user_rows=self.user_rows[kept], matches=self.matches[kept], excluded=self.excluded[kept])

    def hits(self, scorer: Product | Table) -> Hits:
        """The hits of a scorer's lists. A `Table` has a row for each of `user_rows` alone."""
        rows = None if isinstance(scorer, Table) else self.user_rows
        columns = rank(scorer, self.cutoffs[-1], user_rows=rows, excluded=self.excluded).columns
        users, places = np.nonzero(among(columns, self.matches))
        return Hits(users, columns[users, places], places + 1, *self._counts)

    def by_user(self, scorer: Product | Table) -> Floats:
        """NDCG as users with a match × cutoffs."""
        hits = self.hits(scorer)
        return np.column_stack([ndcg(hits, cutoff) for cutoff in self.cutoffs])

    def accuracy(self, scorer: Product | Table) -> Floats:
        """Mean NDCG at each cutoff."""
        by_user = self.by_user(scorer)
        means: Floats = by_user.sum(axis=0) / max(len(by_user), 1)
        return means

    def figures(self, scorer: Product, counted: Flags | None = None) -> dict[str, float]:
        """NDCG under the names of the pool's cutoffs, and the MDG family of the counted items, or of all."""
        hits = self.hits(scorer)
        cutoffs = zip(self.pool_cutoffs, self.cutoffs, strict=True)
        accuracy = {f"ndcg@{name}": float(ndcg(hits, cutoff).mean()) for name, cutoff in cutoffs}
        gains = mdg(hits, self.cutoffs[-1])
        if counted is not None and counted[hits.item_matches > 0].any():
            gains = gains[counted[hits.item_matches > 0]]
        return accuracy | summary(gains)


def relative_loss(before: Floats, after: Floats) -> tuple[Floats, Floats]:
    """The share of NDCG lost at each cutoff and its standard error, from each user's NDCG before and after."""
    losses = (before - after) / np.maximum(before.mean(axis=0), 1e-9)
    return losses.mean(axis=0), losses.std(axis=0) / np.sqrt(len(losses))
