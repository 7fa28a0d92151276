"""Steps 3 and 4 of `opportunity`: the prices that hold a floor, and the highest floor that the budget allows."""

from dataclasses import dataclass

import numpy as np

from fairshot.arrays import Floats
from fairshot.fairness.budget import Budget
from fairshot.fairness.market import Market, Outcome
from fairshot.fairness.solver import Solver
from fairshot.progress import track

# The floor gives way a little as a price grows, so an item that nobody can be found for cannot drain the budget.
_GIVE = 0.25
# An item that most of its candidates list is about to enter other lists, where its cost would go unseen.
_MOST_CROWDING = 0.7
_FIRST_FLOOR, _HIGHEST_FLOOR = 0.6, 2.4  # Times the mean expected MDG.
_FIRST_ROUNDS, _LATER_ROUNDS = 16, 6
_NOISE_IN_ZERO_SHARE = 1e-4
_COST_POWER = 2.5  # The cost grows about as this power of the floor, until two tries show better.
_NEAR_ENOUGH, _NEAR_ENOUGH_TO_GO_ON = 0.96, 0.9  # Of the budget: from no prices, and from earlier ones.


@dataclass(frozen=True)
class Solution:
    """The owners' prices, the floor that they aim at as a multiple of the mean expected MDG, and their outcome."""

    floor: float
    prices: Floats
    outcome: Outcome

    @classmethod
    def at(cls, market: Market, floor: float = 0.0, prices: Floats | None = None) -> Solution:
        """With these prices, or with none."""
        prices = np.zeros(market.owners.shape[0]) if prices is None else prices
        return cls(floor, prices, market.outcome(prices))


def hold_floor(market: Market, floor: float, free: Solution, start: Solution) -> Solution:
    """Move each price along log(floor / expected MDG)."""
    target = floor * free.outcome.mean_mdg
    outcome = start.outcome
    solver = Solver(start.prices, 0.15 if start is free else 0.1, 0.5, lowest=0)
    for _ in range(_FIRST_ROUNDS if start is free else _LATER_ROUNDS):
        gaps = np.log((target + 1e-12) / (outcome.mdg + 1e-12)) - _GIVE * solver.prices
        outcome = market.outcome(solver.move(np.minimum(gaps, 3 * (_MOST_CROWDING - outcome.crowding))))
    return Solution(floor, solver.prices, outcome)


def choose_floor(
    market: Market, free: Solution, budget: Budget, tries: int, start: Solution | None = None
) -> tuple[Solution, list[Solution]]:
    """The highest floor that the budget allows, and all that were tried.

    The budget is a limit, not an amount to spend: a floor that leaves more items reaching nobody is too high.
    """
    best = free
    latest = start or free
    tried = list[Solution]()
    floor = latest.floor or _FIRST_FLOOR
    high = _HIGHEST_FLOOR
    power = _COST_POWER
    last: tuple[float, float] | None = None
    for _ in track(range(tries), "Pricing", tries):
        latest = hold_floor(market, floor, free, latest)
        tried.append(latest)
        used = budget.used(free.outcome.ndcg, latest.outcome.ndcg)
        helps = latest.outcome.zero_share <= best.outcome.zero_share + _NOISE_IN_ZERO_SHARE
        if helps and used <= 1:
            best = latest
            if used >= (_NEAR_ENOUGH_TO_GO_ON if start else _NEAR_ENOUGH):
                break
        else:
            high = floor
        if last and min(used, last[1]) > 0 and floor != last[0]:
            power = float(np.clip(np.log(used / last[1]) / np.log(floor / last[0]), 0.7, 3))
        aim = floor * float(np.clip(0.975 / max(used, 1e-9), 0.1, 4) ** (1 / power))
        last = (floor, used)
        floor = aim if helps and best.floor < aim < high else (best.floor + high) / 2
    return best, tried
