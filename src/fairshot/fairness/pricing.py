"""How a price on an item changes its scores. The result is still a product of vectors.

The most accurate lists that hold a floor rank by chance × (1 + price × w), where w is the user's ideal DCG: a
promotion costs the least NDCG where the user has many matches. So a price *multiplies* a line through the user's
chances, and adds a term that leans towards users with a high w.
"""

from dataclasses import dataclass

import numpy as np

from fairshot.arrays import Floats, sample
from fairshot.fairness.calibration import Calibrator, Standardised
from fairshot.metrics.ndcg import ideal_dcg
from fairshot.ranking import workers
from fairshot.ranking.engine import rank
from fairshot.ranking.scorer import Product

_USERS_AT_ONCE = 2048
_ITEMS_FOR_MATCHES = 512


@dataclass(frozen=True)
class Scale:
    """A common scale for all users: their chance over that at the end of their list, less 1, as a straight line.

    The line runs through the list's end and the user's mean score, the stretch that promoted items come from.
    """

    slopes: Floats
    ends: Floats
    matches: Floats  # How many each user is expected to have in the pool.
    leans: Floats  # w − 1.

    @classmethod
    def of(cls, standard: Standardised, calibrator: Calibrator, k: int, seed: int) -> "Scale":
        users, items = standard.scorer.shape
        probed = sample(np.arange(items), _ITEMS_FOR_MATCHES, seed)
        probe = standard.scorer.for_items(probed)

        def of_block(block: slice) -> Floats:
            rows, traits = np.arange(block.start, block.stop), standard.traits[block]
            end = rank(standard.scorer, k, user_rows=rows).scores[:, -1]
            start = np.minimum(end - 0.3, 0)
            low, high = calibrator.chances(np.column_stack([start, end]), traits).T
            matches = calibrator.chances(probe.table(rows), traits, standard.standings[probed]).mean(axis=1) * items
            return np.array([np.maximum(1 - low / high, 0.01) / (end - start), end, matches])

        slopes, ends, matches = np.hstack(
            workers.each(of_block, workers.blocks(users, _USERS_AT_ONCE)), dtype=np.float32
        )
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
