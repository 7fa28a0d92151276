"""Measuring a scorer on held-out likes, by each of the measures that the accuracy budget covers.

Every measure is a weighted sum of users' DCG at one cutoff. In order they are the mean NDCG at each cutoff, all users'
DCG together at k, and the mean NDCG at k of each fifth of the users by length of history.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fairshot.arrays import Flags, Floats, Ints, Sparse, column_sizes, row_sizes, sample
from fairshot.metrics.hits import Hits
from fairshot.metrics.mdg import mdg, summary
from fairshot.metrics.ndcg import ideal_dcg, ndcg
from fairshot.ranking.engine import rank
from fairshot.ranking.kernels.pairs import among
from fairshot.ranking.scorer import Product
from fairshot.ranking.tables import ScoreTable

# A scorer of all the users, their ranked columns, or a table with a row for each of `user_rows` alone.
type Rankable = Product | Ints | ScoreTable

GROUPS = 5
_MOST_USERS = 8192


def budget_cutoffs(k: int) -> tuple[int, ...]:
    """The cutoffs at which the accuracy budget holds."""
    return (*(cutoff for cutoff in (5, 15, 30) if cutoff < k), k)


def group_edges(lengths: Ints, visits: Floats | None = None) -> Floats:
    """The lengths of history that part the users who come into fifths. Equal lengths stay together."""
    return np.quantile(lengths, np.arange(1, GROUPS) / GROUPS, method="inverted_cdf", weights=visits)


def measure_cutoffs(cutoffs: tuple[int, ...]) -> Ints:
    """The cutoff of each measure."""
    return np.array([*cutoffs, *[cutoffs[-1]] * (1 + GROUPS)])


@dataclass(frozen=True)
class Holdout:
    """The matches of a sample of users. Its columns are the items of the validation pool."""

    user_rows: Ints
    matches: Sparse
    excluded: Sparse
    groups: Ints
    pool_cutoffs: tuple[int, ...]
    pool_size: int  # Of the real pool.

    @classmethod
    def of(cls, matches: Sparse, excluded: Sparse, lengths: Ints, k: int, pool_size: int, seed: int) -> Holdout:
        """Sample the users who have a match: the others have no NDCG. `lengths` are those of their histories."""
        rows = sample(np.flatnonzero(row_sizes(matches)), _MOST_USERS, seed)
        groups = np.searchsorted(group_edges(lengths), lengths[rows])
        return cls(rows, matches[rows], excluded[rows], groups, budget_cutoffs(k), pool_size)

    @property
    def cutoffs(self) -> tuple[int, ...]:
        """The pool's cutoffs, scaled to reach as far into the holdout as they do into the pool."""
        size = self.matches.shape[1]
        return tuple(min(size, max(1, round(cutoff * size / self.pool_size))) for cutoff in self.pool_cutoffs)

    @cached_property
    def weights(self) -> Floats:
        """Users × measures: what a unit of DCG adds."""
        matches = np.maximum(row_sizes(self.matches), 1)
        by_cutoff = np.column_stack([1 / ideal_dcg(matches, cutoff) for cutoff in self.cutoffs])
        by_group = by_cutoff[:, -1:] * (self.groups[:, None] == np.arange(GROUPS))
        return np.column_stack([by_cutoff, np.ones(len(matches)), by_group])

    def thinned(self, most: int, seed: int) -> Holdout:
        """The holdout of some of its users."""
        kept = sample(np.arange(len(self.user_rows)), most, seed)
        parts = self.user_rows[kept], self.matches[kept], self.excluded[kept], self.groups[kept]
        return Holdout(*parts, self.pool_cutoffs, self.pool_size)

    def for_items(self, columns: Ints) -> Holdout:
        """The holdout of some of its items."""
        return replace(self, matches=self.matches[:, columns], excluded=self.excluded[:, columns])

    def hits(self, lists: Rankable) -> Hits:
        """The hits of some lists."""
        if isinstance(lists, np.ndarray):
            columns = lists[self.user_rows]
        else:
            rows = None if isinstance(lists, ScoreTable) else self.user_rows
            columns = rank(lists, self.cutoffs[-1], user_rows=rows, excluded=self.excluded).columns
        users, places = np.nonzero(among(columns, self.matches))
        return Hits(users, columns[users, places], places + 1, row_sizes(self.matches), column_sizes(self.matches))

    def by_user(self, lists: Rankable) -> Floats:
        """Users × measures: each user's part."""
        hits = self.hits(lists)
        gains = {cutoff: hits.gains(hits.user_rows, len(self.user_rows), cutoff) for cutoff in self.cutoffs}
        return np.column_stack([gains[cutoff] for cutoff in measure_cutoffs(self.cutoffs)]) * self.weights

    def accuracy(self, lists: Rankable) -> float:
        """NDCG, as a mean over the users and the cutoffs."""
        return float(self.by_user(lists)[:, : len(self.cutoffs)].mean())

    def figures(self, lists: Rankable, counted: Flags) -> dict[str, float]:
        """NDCG under the names of the pool's cutoffs, and the MDG family of the counted items or, with none, of all."""
        hits = self.hits(lists)
        cutoffs = zip(self.pool_cutoffs, self.cutoffs, strict=True)
        accuracy = {f"ndcg@{name}": float(ndcg(hits, cutoff).mean()) for name, cutoff in cutoffs}
        gains = mdg(hits, self.cutoffs[-1])
        counted = counted[hits.item_matches > 0]
        return accuracy | summary(gains[counted] if counted.any() else gains)


def relative_loss(before: Floats, after: Floats) -> tuple[Floats, Floats]:
    """The share of each measure that is lost, and its standard error over users, from `Holdout.by_user`."""
    losses = (before - after) / np.maximum(before.mean(axis=0), 1e-9)
    return losses.mean(axis=0), losses.std(axis=0) / np.sqrt(len(losses))
