"""The one dual solver, behind both floors and exposure targets."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from fairshot.arrays import Floats, Ints, Sparse
from fairshot.metrics.validation import GROUPS
from fairshot.pricing.candidates import CandidateFinder, Candidates
from fairshot.pricing.forecast import Forecast, Outcome
from fairshot.pricing.prices import Prices

_ROUNDS = 8
_PASSES = 6
_FIRST_STEP = 0.1
_LONGEST_STEP = 0.5
_MOST_MISPLACED = 0.002  # The share of all exposure that the candidates may foresee wrongly.
_SETTLED = 0.05  # The mean gap.
_GROUP_GOAL = 0.93  # Of its limit.
_FIRST_RADIUS = 0.3


class Objective(ABC):
    """What a method wants of the prices. They belong to `owners`, which is owners × pool."""

    owners: Sparse
    lowest_price: float
    # Whether prices go on rising after the mean gap has settled, so that even a weaker strength would raise them.
    settles_slowly = False

    @abstractmethod
    def gaps(self, strength: float, prices: Floats, outcome: Outcome) -> Floats:
        """How much higher each owner's price should be: 0 at the optimum, and about 1 where it is far too low."""

    @abstractmethod
    def unfairness(self, outcome: Outcome) -> float:
        """A share, which a stronger setting should not raise."""

    @abstractmethod
    def figures(self, outcome: Outcome) -> dict[str, float]:
        """Of fairness, under the names that `audit` gives them."""

    @abstractmethod
    def notes(self, outcome: Outcome, prices: Floats) -> list[str]:
        """What to tell the user about the final lists and the items' prices."""

    def queue(self, outcome: Outcome) -> float | None:
        """The rounds of such lists until every trial is over, if the objective gives trials."""
        return None

    def observe(self, prices: Floats) -> None:  # noqa: B027
        """Take note of the items' prices, each time that the true lists are ranked."""

    def owner_means(self, values: Floats) -> Floats:
        """The mean of a value over each owner's items."""
        means: Floats = self.owners @ values / self.owners.sum(axis=1)
        return means


@dataclass(frozen=True)
class Solution:
    """Prices, the sample's true lists under them, and their outcome."""

    prices: Prices
    lists: Ints
    outcome: Outcome


class DualSolver:
    """Moves each price along its gap. Each solve goes on from the last.

    Rounds work on candidates. After a few, the true lists are ranked, and where a price has carried an item past its
    candidates, those are found afresh. Undamped, prices oscillate, so a price's step halves when its gap changes sign,
    and grows while it does not. How far each fifth of the users is spared is a further dual variable. That moves
    all of their scores at once, past what the candidates foresee, so each pass keeps it within a trust radius.
    """

    def __init__(self, forecast: Forecast, objective: Objective, start: Prices) -> None:
        self._forecast = forecast
        self._objective = objective
        self._finder = CandidateFinder(forecast, np.unique(objective.owners.indices))
        self._duals = np.r_[objective.owner_means(start.items), start.spared]
        self._steps = np.zeros(len(self._duals))
        self._start = start
        self._rank()
        self._candidates: Candidates | None = None

    def solve(self, strength: float, group_use: Callable[[Outcome], Floats]) -> Solution:
        """`group_use` gives the share of its limit that each fifth of the users would spend."""
        lowest = np.r_[np.full(len(self._duals) - GROUPS, self._objective.lowest_price), np.zeros(GROUPS)]
        highest = np.r_[np.full(len(self._duals) - GROUPS, np.inf), np.ones(GROUPS)]

        def gaps_of(outcome: Outcome) -> Floats:
            gaps = np.r_[
                self._objective.gaps(strength, self._duals[:-GROUPS], outcome), group_use(outcome) - _GROUP_GOAL
            ]
            at_bound = np.where(gaps < 0, self._duals <= lowest, self._duals >= highest)
            return np.where(at_bound, 0, np.clip(gaps, -1, 1))

        self._steps = np.maximum(self._steps, _FIRST_STEP)
        gaps = last_gaps = gaps_of(self._outcome)
        radius = np.full(GROUPS, _FIRST_RADIUS)
        moved = np.zeros(GROUPS)
        for _ in range(_PASSES):
            spared = self._duals[-GROUPS:].copy()
            self._candidates = self._candidates or self._finder.around(self._prices(), *self._lists)
            for _ in range(_ROUNDS):
                self._steps = np.minimum(self._steps * np.where(gaps * last_gaps < 0, 0.5, 1.4), _LONGEST_STEP)
                self._duals = np.clip(self._duals + self._steps * gaps, lowest, highest)
                self._duals[-GROUPS:] = np.clip(self._duals[-GROUPS:], spared - radius, spared + radius)
                foreseen = self._candidates.outcome(self._forecast, self._prices())
                gaps, last_gaps = gaps_of(foreseen), gaps
                if np.abs(gaps[:-GROUPS]).mean() < _SETTLED / 4 and gaps[-GROUPS:].max() < _SETTLED:
                    break
            radius[(self._duals[-GROUPS:] - spared) * moved < 0] /= 2
            moved = self._duals[-GROUPS:] - spared
            before = self._objective.unfairness(self._outcome)
            self._rank()
            gaps = gaps_of(self._outcome)
            settled = np.abs(gaps[:-GROUPS]).mean() < _SETTLED
            # Small owners' gaps never settle where a slot is more than their target, so progress is the other sign.
            stalled = abs(before - self._objective.unfairness(self._outcome)) < _SETTLED / 2 * before
            if np.abs(self._outcome.exposure - foreseen.exposure).sum() > _MOST_MISPLACED * foreseen.exposure.sum():
                self._candidates = None
            elif (settled or stalled) and (gaps[-GROUPS:].max() <= 1 - _GROUP_GOAL):
                break
        return Solution(self._prices(), self._lists[0].columns[:, : self._forecast.task.k], self._outcome)

    def _prices(self) -> Prices:
        return replace(self._start, items=self._duals[:-GROUPS] @ self._objective.owners, spared=self._duals[-GROUPS:])

    def _rank(self) -> None:
        prices = self._prices()
        lists, scores = self._lists = self._forecast.priced_lists(prices)
        k = self._forecast.task.k
        self._outcome = self._forecast.of_lists(lists.columns[:, :k], scores[:, :k])
        self._objective.observe(prices.items)
