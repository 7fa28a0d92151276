"""The one search for the strength that fits a budget."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fairshot.progress import track

_TRIES = 10
_LONGEST_STEP = 4  # Times the cost.
_NOISE_IN_UNFAIRNESS = 1e-4


@dataclass(frozen=True)
class Attempt[T]:
    """What a strength gave: the share of the budget that it uses at the tightest limit, and what is left unfair."""

    strength: float
    result: T
    used: float
    unfairness: float = 0.0


def strongest_allowed[T](
    attempt: Callable[[float], Attempt[T]],
    unchanged: Attempt[T],
    first: float,
    highest: float,
    power: float,
    near_enough: float = 0.95,
) -> tuple[Attempt[T], list[Attempt[T]]]:
    """The strongest attempt within the budget, or else `unchanged`; and all that were made.

    The cost is taken to grow as this `power` of the strength until two attempts show better. The search ends once
    `near_enough` of the budget is used. The budget is a limit, not an amount to spend: a strength that leaves more
    unfairness than a lower one ends it too.
    """
    best = unchanged
    made: list[Attempt[T]] = []
    too_strong = np.inf
    slope = power
    strength = min(first, highest)
    for count in track(range(_TRIES), "Fitting the budget", None):
        made.append(latest := attempt(strength))
        helps = latest.unfairness <= best.unfairness + _NOISE_IN_UNFAIRNESS
        if helps and latest.used <= 1:
            best = latest
        else:
            too_strong = strength
        cornered = best.strength >= min(highest, too_strong * near_enough ** (1 / power))
        if best is not unchanged and (best.used >= near_enough or cornered or not helps):
            break
        if count and min(latest.used, made[-2].used) > 0:
            slope = np.log(latest.used / made[-2].used) / np.log(strength / made[-2].strength)
        # Where the cost falls more slowly than expected, a fixed goal would be neared from above and never met.
        goal = (1 + near_enough) / 2 * (0.9**count if best is unchanged else 1)
        step = (goal / max(latest.used, 1e-9)) ** (1 / np.clip(slope, power / 5, 2 * power))
        aim = min(strength * float(np.clip(step, _LONGEST_STEP**-2, _LONGEST_STEP ** (1 / power))), highest)
        strength = aim if best.strength < aim < too_strong else (best.strength + too_strong) / 2
    return best, made
