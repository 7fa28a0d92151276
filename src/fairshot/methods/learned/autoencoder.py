"""The learnable post-processing framework of Zhu et al. (Section 4.1).

A linear autoencoder takes an item's scores for all users, learns on warm items, and is applied to the pool. The scores
are a product, so its encoder can only ever see the item's vector: the hidden layer here is that vector, whitened, or
its main directions where it is wider than the layer. Only the decoder's departure from plain reconstruction is learned
and added to the base, so a strength of 0 changes nothing, however wide the base is.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fairshot.arrays import Floats, Ints, Sparse, column_sizes, sample, with_data
from fairshot.methods.strength import StrengthMethod
from fairshot.pricing.task import Task
from fairshot.ranking.kernels.pairs import pair_products
from fairshot.ranking.low_rank import item_axes, whitening
from fairshot.ranking.scorer import Product, inverse_spreads

HIDDEN = 100
_ITEMS_FOR_MOMENTS = 2048


@dataclass(frozen=True)
class Autoencoder:
    """The warm items' side of the job, and the pool's."""

    likes: Sparse  # Users × the warm items that have a like.
    codes: Floats  # Of those items: uncorrelated, of mean square 1. The last is the bias.
    matched: Floats  # The target score of each entry of `likes`.
    lowest: float  # Of all target scores.
    pool: Product
    pool_codes: Floats

    @classmethod
    def of(cls, task: Task, normalise: bool) -> Autoencoder:
        """The targets are each user's scores at mean 0 and spread 1 (Eq. 2), or else all users' at one scale."""
        warm_rows = task.training.warm_rows[column_sizes(task.history) > 0]
        scorer = task.scorer
        likes = task.training.likes[:, warm_rows]
        warm = scorer.for_items(warm_rows)
        mean, spread = warm.moments
        if not normalise:
            mean, spread = (
                np.full_like(mean, mean.mean()),
                np.full_like(spread, np.sqrt(np.mean(spread**2) + mean.var())),
            )
        factors = inverse_spreads(spread)
        scorer = scorer.scaled(users=factors)
        vectors = scorer.items if scorer.is_dense and scorer.items.shape[1] <= HIDDEN else item_axes(scorer, HIDDEN)
        codes = _whitened(vectors, warm_rows)
        # The targets are what the hidden layer can reconstruct. All of a dense base is; of a sparse one, the part that
        # it leaves out is mostly each warm item's likeness to itself, which no new item has.
        shifts = (-mean * factors).astype(np.float32)
        decoder = scorer.for_items(warm_rows).times(codes[warm_rows]) / len(warm_rows)
        decoder[:, -1] += shifts
        users = sample(np.arange(len(decoder)), _ITEMS_FOR_MOMENTS, task.seed)
        lowest = float((decoder[users] @ codes[sample(warm_rows, _ITEMS_FOR_MOMENTS, task.seed)].T).min())
        pool = task.base.scaled(users=factors).plus(shifts, np.ones(len(task.pool.rows)))
        return cls(
            likes,
            codes[warm_rows],
            pair_products(likes, decoder, codes[warm_rows]),
            lowest,
            pool,
            codes[task.pool.rows],
        )

    def item_means(self, values: Floats) -> Floats:
        """The mean of a value over each item's matched users."""
        means: Floats = np.bincount(self.likes.indices, values, len(self.codes)) / column_sizes(self.likes)
        return means

    def fitted(self, changes: Floats) -> Floats:
        """The decoder that fits these changes to the matched scores best, with no change to the others."""
        decoder: Floats = with_data(self.likes, changes.astype(np.float32)) @ self.codes / np.float32(len(self.codes))
        return decoder

    def scorer(self, decoder: Floats) -> Product:
        """The pool's scorer, with what the decoder adds."""
        return self.pool.plus(decoder, self.pool_codes)


class Learned(StrengthMethod):
    """A method in this framework.

    Args:
        normalise: Whether to standardise each user's scores first. Validation chooses unless it is set.
    """

    needs_every_score = True

    normalise: bool | None = None

    def alternative(self) -> Self | None:
        return self.changed(normalise=False) if self.normalise is None else None

    def autoencoder(self, task: Task) -> Autoencoder:
        return Autoencoder.of(task, self.normalise is not False)


def _whitened(vectors: Floats, warm_rows: Ints) -> Floats:
    centred = (vectors - vectors[warm_rows].mean(axis=0)).astype(np.float64)
    scaled = centred @ whitening(centred[warm_rows].T @ centred[warm_rows] / len(warm_rows), 1e-8)
    return np.column_stack([scaled, np.ones(len(scaled))]).astype(np.float32)
