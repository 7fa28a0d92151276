"""How a price on an item changes its scores. The result is still a product of vectors.

The most accurate lists that hold a floor rank by chance × (1 + price × w), where w is the user's ideal DCG: a
promotion costs the least NDCG where the user has many matches. So a price *multiplies* a line through the user's
chances near the end of their list, and adds a term that leans towards users with a high w.
"""

from dataclasses import dataclass

import numpy as np

from fairshot.arrays import Floats, sample
from fairshot.fairness.calibration import Calibrator, Standardised
from fairshot.metrics.ndcg import ideal_dcg
from fairshot.ranking import workers
from fairshot.ranking.engine import rank
from fairshot.ranking.scorer import Product

# A price multiplies the score's height above −PIVOT: between a straight line in the chance (1) and in its log (∞).
PIVOT = 1.5
_USERS_AT_ONCE = 2048
_ITEMS_FOR_MATCHES = 512


@dataclass(frozen=True)
class Scale:
    """A common scale for all users: the log of the chance, over that at the end of their list, as a straight line."""

    slopes: Floats
    ends: Floats
    matches: Floats  # How many each user is expected to have in the pool.
    leans: Floats  # w − 1.

    @classmethod
    def of(cls, standard: Standardised, calibrator: Calibrator, k: int, seed: int) -> "Scale":
        users, items = standard.scorer.shape
        probe = standard.scorer.for_items(sample(np.arange(items), _ITEMS_FOR_MATCHES, seed))

        def of_block(block: slice) -> Floats:
            rows, traits = np.arange(block.start, block.stop), standard.traits[block]
            scores = rank(standard.scorer, 2 * k, user_rows=rows).scores
            length = min(k, items)
            low, end = scores[:, -1], scores[:, length - 1]
            high = np.maximum(scores[:, (length - 1) // 2], low + 0.05)
            logs = np.log(calibrator.chances(np.column_stack([low, high]), traits))
            matches = calibrator.chances(probe.table(rows), traits).mean(axis=1) * items
            return np.array([np.maximum((logs[:, 1] - logs[:, 0]) / (high - low), 0.01), end, matches])

        slopes, ends, matches = np.hstack(workers.each(of_block, workers.blocks(users, _USERS_AT_ONCE)))
        # A hit is scored against the ideal list of a user who has that match, and so one more than expected.
        ideal = ideal_dcg(matches + 1, k)
        return cls(slopes, ends, matches, np.minimum(ideal / ideal.mean() - 1, 1).astype(np.float32))

    def priced(self, standard: Standardised, prices: Floats, pivots: Floats) -> Product:
        """The scorer under these prices. With none, each user's order is as it was."""
        factors, shifts, pulls = price_terms(prices, pivots)
        scorer = standard.scorer.scaled(users=self.slopes, items=factors)
        users = np.column_stack([-self.slopes * self.ends, np.ones(len(self.ends)), self.leans])
        return scorer.plus(users, np.column_stack([factors, shifts, pulls]))


def price_terms(prices: Floats, pivots: Floats) -> tuple[Floats, Floats, Floats]:
    """Each item's terms in: priced score = factor × score + shift + pull × the user's lean."""
    factors = np.exp(prices / pivots)
    return (
        factors.astype(np.float32),
        (pivots * (factors - 1)).astype(np.float32),
        (-np.expm1(-prices)).astype(np.float32),
    )
