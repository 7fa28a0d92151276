"""A method's scores for users whom it has never seen, from one table of their scores under the model.

`transform` takes several passes over the pool and many small steps, which a single request cannot wait for. Here a
user's place on the common scale comes from the end of their list alone, as it does for known users on average.
"""

from dataclasses import dataclass

import numpy as np

from fairshot.arrays import Floats, Ints, Keys, Sparse, entry_rows
from fairshot.methods.base import FittedMethod
from fairshot.methods.priced import FittedPrices
from fairshot.methods.sharpening.blend import Sharpening
from fairshot.pricing.evidence import Evidence
from fairshot.pricing.task import Task

SAMPLED_USERS = 512


def standardised(scores: Floats) -> Floats:
    """In place: each row at mean 0 and spread 1."""
    scores -= scores.mean(axis=1, keepdims=True)
    scores /= np.sqrt(np.vecdot(scores, scores) / scores.shape[1])[:, None] + 1e-30
    return scores


@dataclass(frozen=True)
class _TablePrices:
    k: int
    ends: Floats  # The range of the known users' ends, and the log of the weight at each.
    log_weights: Floats
    factors: Floats
    users: Floats  # The known users' side of the shift and the pull, for visitors to borrow.
    items: Floats

    def __call__(self, scores: Floats, excluded: Sparse, keys: Keys) -> Floats:
        open_ = scores.copy()
        open_[entry_rows(excluded), excluded.indices] = scores.min()
        open_.partition(-self.k, axis=1)
        ends = open_[:, -self.k, None]
        scores -= ends
        scores *= np.exp(np.interp(ends, self.ends, self.log_weights)).astype(np.float32)
        scores *= self.factors
        scores += self.users[keys % len(self.users)] @ self.items.T
        return scores


@dataclass(frozen=True)
class VisitorMethod:
    """A method that does not work by prices leaves visitors the base order."""

    sharpening: Sharpening
    warm_rows: Ints
    evidence: Evidence | None
    prices: _TablePrices | None

    @classmethod
    def of(cls, method: FittedMethod, task: Task) -> VisitorMethod:
        """From the task of a sample of the known users."""
        evidence = task.evidence and task.evidence.for_newcomer()
        if not isinstance(method, FittedPrices) or method.terms is None:
            return cls(Sharpening(), task.training.warm_rows, evidence, None)
        sharpening, users = method.scaled_users(task)
        ends = np.array([users.ends.min(), users.ends.max()])
        line = np.linalg.lstsq(np.column_stack([users.ends, np.ones(len(users.ends))]), np.log(users.weights))[0]
        sides = (side.astype(np.float32) for side in users.price_columns(method.terms))
        prices = _TablePrices(task.k, ends, line[0] * ends + line[1], method.terms.terms()[0], next(sides), next(sides))
        return cls(sharpening, task.training.warm_rows, evidence, prices)

    def __call__(self, scores: Floats, likes: Sparse, pairs: Sparse | None, excluded: Sparse, keys: Keys) -> Floats:
        """The table is changed in place. `pairs` is what evidence adds for these users."""
        scores = standardised(scores)
        recipe, refinement = self.sharpening.recipe, self.sharpening.refinement
        if recipe and refinement:
            own = standardised((likes[:, self.warm_rows] @ refinement.mapping) @ refinement.items.T)
            scores = standardised(scores + np.float32(recipe.weight) * (own + refinement.pool_appeal))
        if evidence := self.evidence:
            scores *= evidence.factors
            scores += evidence.shifts + evidence.items @ evidence.users[0]
        if pairs is not None:
            scores[entry_rows(pairs), pairs.indices] += pairs.data
        return self.prices(scores, excluded, keys) if self.prices else scores
