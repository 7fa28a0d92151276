"""What a user's history adds to the scorer: ridge regression from kernel features of the items to their likes."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from fairshot.arrays import Floats, Sparse, column_sizes, row_sizes, sample
from fairshot.fairness.base import Problem
from fairshot.fairness.kernel_features import Kernel
from fairshot.ranking.low_rank import factors
from fairshot.ranking.scorer import Product, inverse_spreads

_TASTES, _HALVED_TASTE, _LEAST_KEPT = 64, 32, 0.15
_GUIDING_TASTES = 32
_HISTORY_POWER = 0.3
_USERS_FOR_TASTES = 4096
_POPULARITY_POWER, _POPULARITY_WEIGHT = 0.7, 0.85


@dataclass(frozen=True)
class Refinement:
    """A user's vector is their history times `mapping`. `items` has the pool's features, by `projection`."""

    projection: Floats
    mapping: Floats
    appeal: Floats  # From an item's features to its popularity.
    items: Floats
    usual_history: float  # The median user's number of likes.

    def scorer(self, history: Sparse) -> Product:
        """Each user's own part has a spread of 1, and the items' appeal is added. A longer history has more say."""
        own = Product(history @ self.mapping, self.items)
        appeal = self.items @ self.appeal
        appeal = _POPULARITY_WEIGHT * (appeal - appeal.mean()) / (appeal.std() + 1e-12)
        say = np.clip((row_sizes(history) / self.usual_history) ** _HISTORY_POWER, 0.5, 2).astype(np.float32)
        return own.scaled(users=say * inverse_spreads(own.moments[1])).plus(say, appeal)


def usual_history(problem: Problem) -> float:
    return max(1.0, float(np.median(row_sizes(problem.history))))


def refinements(
    problem: Problem, kernel: Kernel, kinds: Iterable[bool], penalties: Sequence[float]
) -> Iterator[Refinement]:
    """One for each kind, plain or factored, and each penalty.

    Plain regression shrinks a little-liked item's scores towards zero for everyone, which hides who its audience is.
    The factored kind divides popularity out of the likes, and estimates it apart, as the appeal. It also damps the
    directions of the likes that few users share, which on dense data are mostly chance.
    """
    counts = column_sizes(problem.history).astype(np.float32)
    popularity = np.sqrt(counts) - np.sqrt(counts).mean()
    evening = (counts / counts.mean() + 0.1) ** -_POPULARITY_POWER
    users = sample(np.arange(problem.history.shape[0]), _USERS_FOR_TASTES, problem.seed)
    tastes = factors(problem.history[users], _TASTES)[1]
    main = tastes[:, :_GUIDING_TASTES]
    projection = kernel.projection(np.column_stack([popularity, main, main * evening[:, None]]))
    known, items = (kernel.features(rows, projection) for rows in (problem.warm_rows, problem.pool_rows))
    gram = (known.T @ known).astype(np.float64)
    inverses = [np.linalg.inv(gram + penalty * np.eye(len(gram))).astype(np.float32) for penalty in penalties]
    for factored in kinds:
        targets = _damped(tastes, known * evening[:, None]) if factored else known
        for inverse in inverses:
            appeal = inverse @ (known.T @ popularity) * factored
            yield Refinement(projection, targets @ inverse, appeal, items, usual_history(problem))


def _damped(tastes: Floats, columns: Floats) -> Floats:
    strengths = np.square(tastes).sum(axis=0)
    halved = strengths[min(_HALVED_TASTE, len(strengths) - 1)] + 1e-6 * strengths[0]
    damped: Floats = _LEAST_KEPT * columns + (1 - _LEAST_KEPT) * (tastes / (strengths + halved)) @ (tastes.T @ columns)
    return damped
