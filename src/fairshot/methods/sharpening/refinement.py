"""What a user's history adds to the scorer: ridge regression from kernel features of the items to their likes."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fairshot.arrays import Floats, Sparse, column_sizes, sample
from fairshot.methods.sharpening.kernel_features import Kernel
from fairshot.models.ridge import ridge_weights
from fairshot.pricing.task import Task
from fairshot.ranking.low_rank import factors
from fairshot.ranking.scorer import Product, inverse_spreads
from fairshot.state import State

_PENALTY = 0.1
_TASTES = 64
_MAIN_TASTES = 32
_LEAST_KEPT = 0.15
_USERS_FOR_TASTES = 4096
_POPULARITY_POWER = 0.7
_POPULARITY_WEIGHT = 0.85


@dataclass(frozen=True)
class Refinement(State):
    """A user's vector is their history times `mapping`. `items` has the pool's features, by `projection`."""

    projection: Floats
    mapping: Floats
    appeal: Floats  # From an item's features to its popularity.
    items: Floats
    appeal_share: float = 1.0

    @cached_property
    def pool_appeal(self) -> Floats:
        """What each item of the pool adds for every user."""
        appeal = self.items @ self.appeal
        standard: Floats = self.appeal_share * _POPULARITY_WEIGHT * (appeal - appeal.mean()) / (appeal.std() + 1e-12)
        return standard

    def scorer(self, history: Sparse) -> Product:
        """Each user's own part has a spread of 1, and the items' appeal is added."""
        own = Product(history @ self.mapping, self.items)
        return own.scaled(users=inverse_spreads(own.moments[1])).plus(np.ones(history.shape[0]), self.pool_appeal)


def refinements(task: Task, kernel: Kernel, shares: Iterable[float]) -> Iterator[Refinement]:
    """One for each share of the factored kind, in a mean with the plain kind.

    Plain regression shrinks a little-liked item's scores towards zero for everyone, which hides who its audience is.
    The factored kind divides popularity out of the likes, and estimates it apart, as the appeal. It also damps the
    directions of the likes that few users share, which on dense data are mostly chance.
    """
    counts = column_sizes(task.history).astype(np.float32)
    popularity = np.sqrt(counts) - np.sqrt(counts).mean()
    evening = (counts / counts.mean() + 0.1) ** -_POPULARITY_POWER
    users = sample(np.arange(task.history.shape[0]), _USERS_FOR_TASTES, task.seed)
    tastes = factors(task.history[users], _TASTES)[1]
    main = tastes[:, :_MAIN_TASTES]
    projection = kernel.projection(np.column_stack([popularity, main, main * evening[:, None]]))
    known, items = (kernel.features(rows, projection) for rows in (task.training.warm_rows, task.pool.rows))
    targets = np.vstack([known, _damped(tastes, known * evening[:, None]), popularity @ known])
    weights = ridge_weights(known.T @ known, targets, _PENALTY)
    plain, factored = np.split(weights[:-1], 2)
    # The kinds differ in scale, which is taken from the scores that they give the warm items.
    spreads = [Product(task.history[users] @ one, known).moments[1].mean() + 1e-30 for one in (plain, factored)]
    for share in shares:
        mapping = np.float32((1 - share) / spreads[0]) * plain + np.float32(share / spreads[1]) * factored
        yield Refinement(projection, mapping, weights[-1], items, float(share))


def _damped(tastes: Floats, columns: Floats) -> Floats:
    strengths = np.square(tastes).sum(axis=0)
    halved = strengths[min(_MAIN_TASTES, len(strengths) - 1)] + 1e-6 * strengths[0]
    damped: Floats = _LEAST_KEPT * columns + (1 - _LEAST_KEPT) * (tastes / (strengths + halved)) @ (tastes.T @ columns)
    return damped
