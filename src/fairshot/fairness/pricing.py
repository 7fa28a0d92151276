"""How a price on an item changes its scores. The result is still a product of vectors.

The most accurate lists that hold a floor rank by chance × (1 + price × w), where w is the user's ideal DCG: a
promotion costs the least NDCG where the user has many matches. So a price *multiplies* a line through the user's
chances, and adds a term that leans towards users with a high w.
"""

from dataclasses import dataclass, replace

import numpy as np

from fairshot.arrays import Floats, Ints, entry_rows, sample
from fairshot.fairness.base import Problem
from fairshot.fairness.calibration import Calibrator, Standardised
from fairshot.metrics.ndcg import ideal_dcg
from fairshot.ranking import workers
from fairshot.ranking.engine import rank
from fairshot.ranking.scorer import Product

_USERS_AT_ONCE = 768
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
    worth: Floats  # The NDCG that a unit of standardised score is worth to each, over the median.
    norms: tuple[float, float]  # The mean ideal DCG, and that median.

    @classmethod
    def of(
        cls, standard: Standardised, calibrator: Calibrator, problem: Problem, norms: tuple[float, float] | None = None
    ) -> Scale:
        """With the `norms` of earlier users, these ones are put on the same scale."""
        users, items = standard.scorer.shape
        probed = sample(np.arange(items), _ITEMS_FOR_MATCHES, problem.seed)
        probe = standard.scorer.for_items(probed)
        closed = problem.excluded[:, probed]

        def of_block(block: slice) -> Floats:
            rows = np.arange(block.start, block.stop)
            traits = standard.traits[block]
            lists = rank(standard.scorer, problem.k, user_rows=rows, excluded=problem.excluded[block])
            end = np.where(lists.lengths > 0, lists.scores[rows - block.start, lists.lengths - 1], 0)
            start = np.minimum(end - 0.3, 0)
            low, high = calibrator.chances(np.column_stack([start, end]), traits).T
            chances = calibrator.chances(probe.table(rows), traits, standard.standings[probed])
            chances[entry_rows(closed[block]), closed[block].indices] = 0
            return np.array([np.maximum(1 - low / high, 0.01) / (end - start), end, high, chances.mean(axis=1) * items])

        slopes, ends, chances, matches = np.hstack(
            workers.each(of_block, workers.blocks(users, _USERS_AT_ONCE)), dtype=np.float32
        )
        # A hit is scored against the ideal list of a user who has that match, and so one more than expected.
        ideal = ideal_dcg(matches + 1, problem.cutoffs[-1])
        worth = slopes * chances / ideal
        norms = norms or (float(ideal.mean()), float(np.median(worth)))
        return cls(
            slopes, ends, matches, np.minimum(ideal / norms[0] - 1, 1).astype(np.float32), worth / norms[1], norms
        )

    def shares(self, rows: Ints, cutoffs: tuple[int, ...]) -> Floats:
        """These users × cutoffs: what a unit of gain adds to their mean NDCG."""
        matches = self.matches[rows]
        shares: Floats = np.column_stack([1 / ideal_dcg(matches + 1, cutoff) for cutoff in cutoffs])
        return shares / float(1e-30 - np.expm1(-matches).sum(dtype=np.float64))

    def priced(self, standard: Standardised, prices: Floats, pivots: Floats) -> Product:
        """The scorer under these prices. With none, each user's order is as it was."""
        factors, shifts, pulls = price_terms(prices, pivots)
        scorer = standard.scorer.scaled(users=self.slopes, items=factors)
        users = np.column_stack([-self.slopes * self.ends, np.ones(len(self.ends)), self.leans])
        return scorer.plus(users, np.column_stack([factors, shifts, pulls]))


def without_prices(scorer: Product) -> Product:
    """What `Scale.priced` would have given with no prices."""
    return replace(scorer, users=scorer.users[:, :-2], items=scorer.items[:, :-2]).scaled(items=1 / scorer.items[:, -3])


def price_terms(prices: Floats, pivots: Floats) -> tuple[Floats, Floats, Floats]:
    """Each item's terms in: priced score = factor × score + shift + pull × the user's lean."""
    factors = np.exp(prices / pivots)
    return (
        factors.astype(np.float32),
        (pivots * (factors - 1)).astype(np.float32),
        (-np.expm1(-prices)).astype(np.float32),
    )


@dataclass(frozen=True)
class Scaling:
    """The item side of the steps before pricing. It puts users whom the fit never saw on the common scale."""

    like: Standardised
    calibrator: Calibrator
    norms: tuple[float, float]

    @classmethod
    def of(cls, standard: Standardised, calibrator: Calibrator, scale: Scale) -> Scaling:
        return cls(standard.without_users(), calibrator, scale.norms)

    def __call__(self, scorer: Product, problem: Problem) -> tuple[Standardised, Scale]:
        standard = Standardised.of(scorer, problem, self.like)
        return standard, Scale.of(standard, self.calibrator, problem, self.norms)
