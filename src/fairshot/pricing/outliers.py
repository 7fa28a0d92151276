"""Keeping one item's scores, or the units of all, from upsetting the calibration and the prices of the rest."""

from dataclasses import dataclass

import numpy as np

from fairshot.arrays import Floats, Ints, sample
from fairshot.ranking.scorer import Product

_USERS = 256
_MOST_OUTLIERS = 0.01  # Of the items, or 3.
_WIDEST_GAP = 3
_USUAL_SIZES = 1e-6, 1e6


@dataclass(frozen=True)
class Tempering:
    """Factors for a scorer's users and items.

    Where a few items' scores swing over three times as far as any other's, they are scaled down to that. Vectors so
    large or so small that float32 would lose their products are brought near 1.
    """

    user_unit: float
    item_unit: float
    factors: Floats  # By item: below 1 for an outlier.

    @classmethod
    def of(cls, scorer: Product, user_rows: Ints) -> Tempering:
        scorer = scorer.for_users(sample(user_rows, _USERS, 0))
        items = scorer.shape[1]
        units = (_unit(scorer.users), _unit(scorer.items)) if scorer.is_dense else (1.0, 1.0)
        scores = cls(*units, np.ones(items))(scorer).table(np.arange(scorer.shape[0]))
        probe = scores[:, sample(np.arange(items), 1024, 0)]
        centres = np.median(probe, axis=1, keepdims=True)
        typical = np.quantile(np.abs(probe - centres), 0.9, axis=1, keepdims=True)
        typical = np.maximum(typical, 0.01 * np.median(typical) + 1e-30 if typical.any() else 1)
        sizes = (np.abs(scores - centres) / typical).mean(axis=0, dtype=np.float64)
        largest = np.sort(sizes)[::-1][: 1 + min(items // 10, max(3, int(_MOST_OUTLIERS * items)))]
        gaps = np.flatnonzero((largest[:-1] > _WIDEST_GAP * largest[1:]) & (largest[1:] > 0))
        limit = _WIDEST_GAP * largest[gaps[-1] + 1] if len(gaps) else np.inf
        return cls(*units, np.divide(limit, sizes, out=np.ones(items), where=sizes > limit))

    def __call__(self, scorer: Product) -> Product:
        if self.user_unit != 1:
            scorer = scorer.scaled(users=np.full(scorer.shape[0], self.user_unit))
        factors = self.item_unit * self.factors
        return scorer if np.all(factors == 1) else scorer.scaled(items=factors)


def _unit(vectors: Floats) -> float:
    size = float(np.median(np.abs(vectors).max(axis=1)))
    return 1 / size if size > 1e-37 and not _USUAL_SIZES[0] < size < _USUAL_SIZES[1] else 1.0
