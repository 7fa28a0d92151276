"""Steps 3 and 4 of `opportunity`: the prices that hold a floor, and the highest floor that the budget allows."""

from dataclasses import dataclass

import numpy as np

from fairshot.arrays import Floats
from fairshot.fairness.budget import Budget
from fairshot.fairness.market import Market, Outcome
from fairshot.progress import track

# The floor gives way a little as a price grows, so an item that nobody can be found for cannot drain the budget.
_GIVE = 0.25
_HIGHEST_FLOOR = 2.4  # Times the mean expected MDG.
_FIRST_ROUNDS, _LATER_ROUNDS = 20, 8
_NOISE_IN_ZERO_SHARE = 1e-4


@dataclass(frozen=True)
class Solution:
    """Prices, the floor that they aim at as a multiple of the mean expected MDG, and their outcome."""

    floor: float
    prices: Floats
    outcome: Outcome

    @classmethod
    def free(cls, market: Market) -> "Solution":
        """No prices."""
        prices = np.zeros(len(market.audiences))
        return cls(0.0, prices, market.outcome(prices))


def hold_floor(market: Market, floor: float, free: Solution, start: Solution) -> Solution:
    """Move each price along log(floor / expected MDG). A step halves when it overshoots: undamped, prices oscillate."""
    target = floor * free.outcome.mdg.mean()
    prices, outcome = start.prices, start.outcome
    steps, last = np.full(len(prices), 0.15 if start is free else 0.1), np.zeros(len(prices))
    for _ in range(_FIRST_ROUNDS if start is free else _LATER_ROUNDS):
        gaps = np.clip(np.log((target + 1e-12) / (outcome.mdg + 1e-12)) - _GIVE * prices, -1, 1)
        steps = np.where(gaps * last < 0, 0.5 * steps, np.minimum(1.3 * steps, 0.5))
        prices, last = np.maximum(prices + steps * gaps, 0), gaps
        outcome = market.outcome(prices)
    return Solution(floor, prices, outcome)


def choose_floor(market: Market, free: Solution, budget: Budget, bisections: int) -> Solution:
    """The highest floor that the budget allows.

    The budget is a limit, not an amount to spend: a floor that leaves more items reaching nobody is too high.
    """
    best, latest, high = free, free, _HIGHEST_FLOOR
    for _ in track(range(bisections), "Pricing", bisections):
        # Most budgets end in the lower part of the range, so the first cut is made there.
        floor = high / 4 if latest is free else (best.floor + high) / 2
        latest = hold_floor(market, floor, free, latest)
        helps = latest.outcome.zero_share <= best.outcome.zero_share + _NOISE_IN_ZERO_SHARE
        if helps and budget.allows(free.outcome, latest.outcome):
            best = latest
        else:
            high = floor
    return best
