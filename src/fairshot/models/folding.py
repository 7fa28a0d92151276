"""Vectors for likes that training never saw, by one rule for every model."""

from dataclasses import dataclass

import numpy as np

from fairshot.arrays import Floats, Sparse, kept_entries, row_sizes, sample
from fairshot.models.ridge import ridge_weights

_ROWS_TO_LEARN_FROM = 20_000


@dataclass(frozen=True)
class Folding:
    """The trained vectors of one side, regressed on the sum and the mean of the other side's that each likes."""

    others: Floats
    weights: Floats

    @classmethod
    def of(cls, vectors: Floats, others: Floats, likes: Sparse) -> Folding:
        known = sample(np.flatnonzero((row_sizes(likes) > 0) & vectors.any(axis=1)), _ROWS_TO_LEARN_FROM, 0)
        whole = likes[known]
        # Trained rows may all be long, and a fit to those alone goes wild on short ones. So each is also cut short.
        generator = np.random.default_rng(0)
        sizes = row_sizes(whole)
        shares = sizes ** -generator.random(len(known))
        short = kept_entries(whole, generator.random(whole.nnz) < np.repeat(shares, sizes))
        inputs = np.vstack([_profiles(whole, others), _profiles(short, others)])
        targets = np.vstack([vectors[known], vectors[known] * np.sqrt(row_sizes(short) / sizes)[:, None]])
        gram = inputs.T @ inputs
        return cls(others, ridge_weights(gram, targets.T @ inputs, 1e-3 * np.diag(gram) + 1e-12).T)

    def __call__(self, likes: Sparse) -> Floats:
        """The vectors of these rows of likes."""
        vectors: Floats = _profiles(likes, self.others) @ self.weights
        return vectors


def _profiles(likes: Sparse, others: Floats) -> Floats:
    sizes = row_sizes(likes)[:, None]
    sums = np.column_stack([likes @ others, sizes]).astype(np.float64)
    return np.hstack([sums / np.sqrt(np.maximum(sizes, 1)), sums / np.maximum(sizes, 1)])


def folded_in(vectors: Floats, others: Floats, before: Sparse, after: Sparse) -> Floats:
    """Each vector, moved by the change in its row's likes."""
    changed = np.flatnonzero(row_sizes(after) != row_sizes(before))
    if not len(changed):
        return vectors
    folding = Folding.of(vectors, others, before)
    moved = vectors.copy()
    moved[changed] += folding(after[changed]) - folding(before[changed])
    return moved
