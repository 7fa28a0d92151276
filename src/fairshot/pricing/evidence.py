"""What new items' first likes, and lists that were shown, change in any scorer of the pool."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from fairshot.arrays import Floats, Ints, Sparse, scaled_rows
from fairshot.ranking.scorer import Product


@dataclass(frozen=True)
class Evidence:
    """It turns a user's standardised score z into factor × z + shift + user · item + pair."""

    factors: Floats
    shifts: Floats
    users: Floats
    items: Floats
    pairs: Sparse | None = None
    click_level: float | None = None  # The clicks that came for each that the calibrated chances expected.

    def for_users(self, rows: Ints) -> Evidence:
        """The part that is about some users."""
        return replace(self, users=self.users[rows], pairs=None if self.pairs is None else self.pairs[rows])

    def for_newcomer(self) -> Evidence:
        """That of one user with no history, who is taken to be an average one."""
        return replace(self, users=self.users.mean(axis=0, keepdims=True), pairs=None)

    def with_newcomer(self) -> Evidence:
        """With that user after the others."""
        pairs = self.pairs
        if pairs is not None:
            parts = pairs.data, pairs.indices, np.r_[pairs.indptr, pairs.indptr[-1:]]
            pairs = sparse.csr_array(parts, (pairs.shape[0] + 1, pairs.shape[1]))
        return replace(self, users=np.vstack([self.users, self.for_newcomer().users]), pairs=pairs)

    def standardised(self, scorer: Product) -> Product:
        """For a scorer that is standardised already. Its last column, the users' offsets, stays the last."""
        rows, columns = scorer.shape
        moved = scorer.scaled(items=self.factors).plus(
            np.column_stack([self.users, np.ones(rows), np.zeros(rows)]),
            np.column_stack([self.items, self.shifts, np.ones(columns)]),
        )
        return replace(moved, pairs=self.pairs)

    def __call__(self, scorer: Product) -> Product:
        """For any scorer, in its own units."""
        mean, spread = scorer.moments
        spread = np.where(spread > 0, spread, spread.max(initial=0) or 1)  # Equal scores are ordered by evidence alone.
        moved = scorer.scaled(items=self.factors).plus(
            np.column_stack([self.users * spread[:, None], spread, mean]),
            np.column_stack([self.items, self.shifts, 1 - self.factors]),
        )
        return replace(moved, pairs=None if self.pairs is None else scaled_rows(self.pairs, spread))
