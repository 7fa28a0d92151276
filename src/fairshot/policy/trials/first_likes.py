"""What a new item's own likes add to the scores that its content gave it, in any model.

With no record of how much the item was shown, its likes are only a lower bound on its audience. So they add to its
scores, and its content's say fades only as they come to outweigh what that predicted.
"""

import numpy as np

from fairshot.arrays import Ints, column_sizes, scaled_rows
from fairshot.pricing.evidence import Evidence
from fairshot.pricing.task import Task
from fairshot.ranking.low_rank import factors
from fairshot.ranking.scorer import Product, inverse_spreads

_DIRECTIONS = 32
_SHARE = 0.3  # Of a well-liked item's score that comes from its likes.
_LEAST_PREDICTED = 0.1
# A like lowers the item for users of the opposite taste. This share of its spread, added for all, outweighs that.
_LIFT = 0.3
_LEAST_LIFT = 0.05  # In standard scores, so that the like of a user with no history counts too.


def first_likes(task: Task, clicks: Ints) -> Evidence | None:
    """The evidence, if an item of the pool is liked and not warm. Of its likes, `clicks` are on record."""
    training = task.training
    pool_rows = task.pool.rows
    counts = column_sizes(training.likes)[pool_rows] * ~np.isin(pool_rows, training.warm_rows)
    if not counts.any() or not (history := task.history).nnz:
        return None
    # The likes of a warm item, along their main directions, are the yardstick for those of a new one.
    directions, warm = factors(history, _DIRECTIONS)
    mean, spread = Product(directions, warm).moments
    units = inverse_spreads(spread)
    likers = scaled_rows(training.likes[:, pool_rows].T.tocsr(), (counts > 0).astype(np.float32))
    items = likers @ directions
    users = directions * units[:, None]
    lifts = _LEAST_LIFT * np.log1p(counts) + _SHARE * _LIFT * (likers @ Product(directions, users).moments[1])
    lifts *= 1 - clicks / np.maximum(counts, 1)  # A click raises the item's multiplier instead.
    unliked = -float(np.mean(mean * units))
    observed = np.maximum(items @ users.mean(axis=0), 0)
    average = task.prior.standardised().transposed_times(np.full((len(users), 1), 1 / len(users), np.float32))[:, 0]
    faded = _SHARE * np.tanh(observed / np.maximum(average - unliked, _LEAST_PREDICTED))
    return Evidence(1 - faded, faded * unliked + lifts, users, _SHARE * items)
