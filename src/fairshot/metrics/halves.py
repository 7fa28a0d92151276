"""Accuracy on random halves of a holdout's items, which shows how much a figure owes to the items that were drawn."""

from dataclasses import replace

import numpy as np

from fairshot.arrays import Flags, Floats, Ints, row_sizes
from fairshot.metrics.hits import discount
from fairshot.metrics.holdout import Holdout
from fairshot.metrics.ndcg import ideal_dcg
from fairshot.ranking.engine import rank
from fairshot.ranking.kernels.jit import kernel
from fairshot.ranking.kernels.pairs import among
from fairshot.ranking.tables import Table


@kernel
def _add_gains(listed: Ints, found: Flags, sides: Ints, discounts: Floats, shares: Floats, sums: Floats) -> None:
    """A half's list is the whole list less the other half's items, so one walk down it ranks both."""
    for user in range(len(listed)):
        ones = 0
        for place in range(listed.shape[1]):
            side = sides[listed[user, place]]
            if found[user, place]:
                ahead = ones if side else place - ones
                for cutoff in range(sums.shape[1]):
                    sums[side, cutoff] += discounts[side, ahead, cutoff] * shares[side, user, cutoff]
            ones += side


class Halves:
    """`sides` is halvings × items, and says which half each item is in."""

    def __init__(self, holdout: Holdout, halvings: int, seed: int) -> None:
        generator = np.random.default_rng(seed)
        items = holdout.matches.shape[1]
        self._holdout = holdout
        self.sides = np.array([generator.permutation(items).argsort() >= items / 2 for _ in range(halvings)], np.uint8)
        halves = [
            [replace(holdout, matches=holdout.matches[:, np.flatnonzero(sides == side)]) for side in (0, 1)]
            for sides in self.sides
        ]
        self._shares = np.array([[_shares(half) for half in pair] for pair in halves])
        # Deep enough to fill both halves' lists, by six standard deviations.
        twice = 2 * halves[0][0].cutoffs[-1]
        ranks = np.arange(1, 1 + min(items, int(twice + 6 * twice**0.5) + 16))[:, None]
        self._discounts = np.array([np.where(ranks <= half.cutoffs, discount(ranks), 0) for half in halves[0]])

    def accuracy(self, scores: Floats) -> Floats:
        """Mean NDCG as halvings × halves × cutoffs, for a table with a row for each of the holdout's users."""
        listed = rank(Table(scores), self._discounts.shape[1], excluded=self._holdout.excluded).columns
        found = among(listed, self._holdout.matches)
        sums = np.zeros((len(self.sides), 2, self._discounts.shape[2]))
        for sides, shares, own in zip(self.sides, self._shares, sums, strict=True):
            _add_gains(listed, found, sides, self._discounts, shares, own)
        return sums


def _shares(half: Holdout) -> Floats:
    """Users × cutoffs: what a unit of gain adds to the mean NDCG. A user with no match has no gain to add."""
    matches = row_sizes(half.matches)
    ideals = np.column_stack([ideal_dcg(np.maximum(matches, 1), cutoff) for cutoff in half.cutoffs])
    shares: Floats = 1 / (ideals * max(int(np.count_nonzero(matches)), 1))
    return shares
