"""How long new items will wait for their trials, and what budget would halve that."""

from collections.abc import Callable

import numpy as np

from fairshot.arrays import Floats

_ROUNDS = np.geomspace(1, 1e5, 241)
_WORTH_HALVING = 2  # Rounds.
_FIRST_STEP = 1.4  # Times the strength.
_TRIES = 3
_NEAR = 1.25

# From a strength to the rounds that the queue then takes, and the budget that it needs.
type Tried = Callable[[float], tuple[float, float]]


def queue_rounds(looks_due: Floats, free: Floats, promoted: Floats) -> float:
    """The rounds of lists until every trial is over, from the looks that each item gets in one.

    An item keeps the looks that it gets for free. Those that promotion adds pass on to the next items in turn.
    """
    added = np.maximum(promoted - free, 0).sum()
    enough = (rounds for rounds in _ROUNDS if np.maximum(looks_due - free * rounds, 0).sum() <= added * rounds)
    return float(next(enough, np.inf))


def halving_budget(tried: Tried, strength: float, highest: float, rounds: float, budget: float) -> float | None:
    """The budget, as a share, under which the queue takes half of these rounds, if there is one."""
    if not _WORTH_HALVING < rounds < np.inf or not 0 < strength < highest:
        return None
    stronger = strength * _FIRST_STEP
    for _ in range(_TRIES):
        stronger = min(stronger, highest)
        shorter, needed = tried(stronger)
        # Between two attempts, the queue and the budget are each taken as a power of the strength.
        steps = np.log(2) / max(np.log(rounds / shorter), 0.1)
        if 1 / _NEAR**2 < steps < _NEAR or stronger == highest:
            break
        stronger = strength * (stronger / strength) ** min(steps, 3)
    if steps > _NEAR**2 or needed <= budget:
        return None
    found = budget * (needed / budget) ** steps if budget else needed * steps
    return float(found) if found < 1 else None


def queue_note(items: int, length: float, users: float, rounds: float, halving: float | None) -> str:
    """The queue in words."""
    trials = f"{items:,} new items are yet to be judged, each on about {length:,.0f} looks."
    if rounds == np.inf:
        return f"{trials} At this budget most will never get them."
    time = "one round" if rounds < 1.5 else f"about {float(f'{rounds:.2g}'):,.0f} rounds"
    advice = f" --max-loss {float(f'{100 * halving:.2g}'):g} would halve that." if halving else ""
    return f"{trials} At this budget that takes {time} of {users:,.0f} lists, given to update as --shown.{advice}"
