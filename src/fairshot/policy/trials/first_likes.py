"""What a new item's own likes add to the scores that its content gave it, in any model.

With no record of how much the item was shown, its likes are only a lower bound on its audience. So they add to its
scores, and its content's say fades only as they come to outweigh what that predicted.
"""

import numpy as np

from fairshot.arrays import column_sizes
from fairshot.pricing.evidence import Evidence
from fairshot.pricing.task import Task
from fairshot.ranking.low_rank import factors
from fairshot.ranking.scorer import Product, inverse_spreads

_DIRECTIONS = 32
_SHARE = 0.7  # Of a well-liked item's score that comes from its likes.
_LEAST_PREDICTED = 0.1
_LIFT = 0.15  # In standard scores, for an item that sells at all.
_FEW_LIKES = 2


def first_likes(task: Task) -> Evidence | None:
    """The evidence, if an item of the pool is liked and not warm."""
    training = task.training
    pool_rows = task.pool.rows
    counts = column_sizes(training.likes)[pool_rows] * ~np.isin(pool_rows, training.warm_rows)
    if not counts.any() or not (history := task.history).nnz:
        return None
    # The likes of a warm item, along their main directions, are the yardstick for those of a new one.
    users, warm = factors(history, _DIRECTIONS)
    mean, spread = Product(users, warm).moments
    units = inverse_spreads(spread)
    items = (training.likes[:, pool_rows].T @ users) * (counts > 0)[:, None]
    users = users * units[:, None]
    unliked = -float(np.mean(mean * units))
    observed = np.maximum(items @ users.mean(axis=0), 0)
    average = task.prior.standardised().transposed_times(np.full((len(users), 1), 1 / len(users), np.float32))[:, 0]
    faded = _SHARE * observed / (observed + np.maximum(average - unliked, _LEAST_PREDICTED))
    return Evidence(1 - faded, faded * unliked + _LIFT * counts / (counts + _FEW_LIKES), users, _SHARE * items)
