"""What a user's history adds to the scorer: ridge regression from kernel features of the items to their likes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from fairshot.arrays import Floats, Sparse, column_sizes, sample
from fairshot.fairness.base import Problem
from fairshot.ranking.low_rank import factors
from fairshot.ranking.scorer import Product, inverse_spreads

_TASTES, _HALVED_TASTE, _LEAST_KEPT = 96, 32, 0.15
_USERS_FOR_TASTES = 8192
_POPULARITY_POWER, _POPULARITY_WEIGHT = 0.7, 0.85


@dataclass(frozen=True)
class Refinement:
    """A user's vector is their history times `mapping`. `items` and `appeal` have a row for each item of the pool."""

    mapping: Floats
    items: Floats
    appeal: Floats

    def scorer(self, history: Sparse) -> Product:
        """Each user's own part has a spread of 1, and the items' appeal is added to it."""
        own = Product(history @ self.mapping, self.items)
        return own.scaled(users=inverse_spreads(own.moments[1])).plus(np.ones(history.shape[0]), self.appeal)


def refinements(problem: Problem, features: Floats, penalties: Sequence[float], factored: bool) -> Iterator[Refinement]:
    """One for each penalty.

    Plain regression shrinks a little-liked item's scores towards zero for everyone, which hides who its audience is.
    The `factored` kind divides popularity out of the likes, and estimates it apart, as the appeal. It also damps the
    directions of the likes that few users share, which on dense data are mostly chance.
    """
    known, items = features[problem.warm_rows], features[problem.pool_rows]
    gram, targets, counts = (
        (known.T @ known).astype(np.float64),
        known,
        column_sizes(problem.history).astype(np.float32),
    )
    if factored:
        targets = _damped(problem, known * ((counts / counts.mean() + 0.1) ** -_POPULARITY_POWER)[:, None])
    for penalty in penalties:
        inverse = np.linalg.inv(gram + penalty * np.eye(len(gram))).astype(np.float32)
        appeal = items @ (inverse @ (known.T @ (np.sqrt(counts) - np.sqrt(counts).mean()))) * factored
        yield Refinement(
            targets @ inverse, items, _POPULARITY_WEIGHT * (appeal - appeal.mean()) / (appeal.std() + 1e-12)
        )


def _damped(problem: Problem, columns: Floats) -> Floats:
    users = sample(np.arange(problem.history.shape[0]), _USERS_FOR_TASTES, problem.seed)
    tastes = factors(problem.history[users], _TASTES)[1]
    strengths = np.square(tastes).sum(axis=0)
    halved = strengths[min(_HALVED_TASTE, len(strengths) - 1)] + 1e-6 * strengths[0]
    damped: Floats = _LEAST_KEPT * columns + (1 - _LEAST_KEPT) * (tastes / (strengths + halved)) @ (tastes.T @ columns)
    return damped
