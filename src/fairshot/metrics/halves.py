"""Accuracy on random halves of a holdout's items, which shows how much a figure owes to the items that were drawn."""

import numpy as np

from fairshot.arrays import Flags, Floats, Ints
from fairshot.metrics.hits import discount
from fairshot.metrics.validation import Holdout, measure_cutoffs
from fairshot.ranking.engine import rank
from fairshot.ranking.kernels.jit import kernel
from fairshot.ranking.kernels.pairs import among
from fairshot.ranking.tables import ScoreTable


@kernel
def _add_gains(listed: Ints, found: Flags, sides: Ints, discounts: Floats, weights: Floats, sums: Floats) -> None:
    """A half's list is the whole list less the other half's items, so one walk down it ranks both."""
    for user in range(len(listed)):
        ones = 0
        for place in range(listed.shape[1]):
            side = sides[listed[user, place]]
            if found[user, place]:
                ahead = ones if side else place - ones
                for measure in range(sums.shape[1]):
                    sums[side, measure] += discounts[side, ahead, measure] * weights[side, user, measure]
            ones += side


class Halves:
    """`sides` is halvings × items, and says which half each item is in."""

    def __init__(self, holdout: Holdout, halvings: int, seed: int) -> None:
        generator = np.random.default_rng(seed)
        items = holdout.matches.shape[1]
        self._holdout = holdout
        self.sides = np.array([generator.permutation(items).argsort() >= items / 2 for _ in range(halvings)], np.uint8)
        halves = [[holdout.for_items(np.flatnonzero(sides == side)) for side in (0, 1)] for sides in self.sides]
        self._weights = np.array([[half.weights for half in pair] for pair in halves])
        # Deep enough to fill both halves' lists, by six standard deviations.
        twice = 2 * halves[0][0].cutoffs[-1]
        ranks = np.arange(1, 1 + min(items, int(twice + 6 * twice**0.5) + 16))[:, None]
        self._discounts = np.array(
            [np.where(ranks <= measure_cutoffs(half.cutoffs), discount(ranks), 0) for half in halves[0]]
        )

    def accuracy(self, scores: Floats) -> Floats:
        """Halvings × halves × measures, for a table with a row for each of the holdout's users."""
        listed = rank(ScoreTable(scores), self._discounts.shape[1], excluded=self._holdout.excluded).columns
        found = among(listed, self._holdout.matches)
        sums = np.zeros((len(self.sides), 2, self._discounts.shape[2]))
        for sides, weights, own in zip(self.sides, self._weights, sums, strict=True):
            _add_gains(listed, found, sides, self._discounts, weights, own)
        return sums
