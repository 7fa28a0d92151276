"""The lists of users with no history.

Nothing is known of such a user, so their budget rests on no calibration. It holds for any chances that fall along the
base list, even if every promoted item is worthless. There are several lists, with other promoted items in each, and
the budget holds for their mean.
"""

import numpy as np

from fairshot.arrays import Floats
from fairshot.metrics.hits import discount
from fairshot.pricing.prices import draws
from fairshot.pricing.search import Attempt, strongest_allowed
from fairshot.pricing.task import Task
from fairshot.ranking.engine import rank
from fairshot.ranking.scorer import Product

_LISTS = 64


def newcomer_scorer(task: Task, prices: Floats | None, max_loss: float) -> Product:
    """A row for each list. A score is −log(base rank) + strength × lift × draw. The last row has no lift."""
    scores = task.newcomer_base.table(np.array([0]))[0]
    ranks = 1 + np.searchsorted(np.sort(-scores), -scores)
    base = Product(np.ones((_LISTS, 1)), -np.log(ranks)[:, None], cap=task.pool.cap)
    if prices is None or not prices.any():
        return base.for_users(np.array([0]))
    # A price is set for the users whom the item suits, and so says little here beyond its sign.
    lifts = np.tanh(prices / np.median(np.abs(prices[prices != 0])))
    lists, items = draws(np.arange(_LISTS, dtype=np.uint64), len(ranks), task.seed, jitter=1)
    lists[-1] = 0
    top = rank(base, task.k).columns
    top = top[:, top[0] >= 0]

    def attempt(strength: float) -> Attempt[Product]:
        scorer = base.plus(strength * lists, items * lifts[:, None])
        places = np.full((_LISTS, len(ranks) + 1), np.inf, np.float32)  # The last column takes the empty slots.
        np.put_along_axis(places, rank(scorer, task.k).columns, np.arange(1, task.k + 1), axis=1)
        loss = worst_loss(np.take_along_axis(places, top, axis=1), task.cutoffs)
        return Attempt(strength, scorer, loss / max(max_loss, 1e-12))

    # At the highest, the last item can pass the first.
    highest = 1 + float(np.log(len(ranks)))
    return strongest_allowed(attempt, attempt(0), highest / 5, highest, power=3)[0].result


def worst_loss(ranks: Floats, cutoffs: tuple[int, ...]) -> float:
    """The most DCG that lists can lose on average, if these are the ranks that they give the base list's items.

    Chances that fall along the base list are a sum of steps, so the worst case is that only its first few are liked.
    """
    losses = []
    for cutoff in cutoffs:
        kept = np.where(ranks <= cutoff, discount(ranks), 0).mean(axis=0)
        before = discount(np.arange(1, ranks.shape[1] + 1)) * (np.arange(ranks.shape[1]) < cutoff)
        losses.append(np.max(1 - np.cumsum(kept) / np.cumsum(before)))
    return float(max(0, *losses))
