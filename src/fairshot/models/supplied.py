"""The user's own vectors or table of scores, in the place of a model."""

from dataclasses import dataclass, replace

import numpy as np

from fairshot.arrays import Floats, Ints, placed, row_sizes, spread
from fairshot.data.ids import Vocabulary
from fairshot.data.vectors import Vectors
from fairshot.errors import FairshotError
from fairshot.models.base import Changes, FittedModel, Model, TrainingSet, ValidationScore
from fairshot.ranking.scorer import Product

_FEWEST_TO_COMPARE = 20
_LEAST_COSINE = 0.3


class Supplied(Model):
    """It has no settings, and cannot be trained."""

    def fit(self, training: TrainingSet, validation_score: ValidationScore | None = None) -> FittedModel:
        raise FairshotError("Give your own vectors or scores to fit as user_vectors and item_vectors, or as scores.")


@dataclass(frozen=True)
class SuppliedScorer(FittedModel):
    """It changes only when the user sends new vectors."""

    def update(self, training: TrainingSet, changes: Changes) -> SuppliedScorer:
        old = self.scorer
        shape = training.seen.shape
        offers = None if old.offers is None else spread(old.offers, changes.user_rows, changes.item_rows, shape)
        users = placed(old.users, changes.user_rows, shape[0])
        return replace(self, scorer=Product(users, placed(old.items, changes.item_rows, shape[1]), offers=offers))

    def scored_users(self, training: TrainingSet) -> Ints:
        scorer = self.scorer
        return np.flatnonzero(scorer.users.any(axis=1) if scorer.offers is None else row_sizes(scorer.offers))


def with_fresh(vectors: Floats, fresh: Vectors | None, vocabulary: Vocabulary) -> Floats:
    """The vectors with fresh ones in their rows, if those come from the same model."""
    if fresh is None:
        return vectors
    if fresh.values.shape[1] != vectors.shape[1]:
        raise FairshotError(
            f"{fresh.name} has vectors {fresh.values.shape[1]} wide, but the policy's are {vectors.shape[1]} wide. "
            "A retrained model needs fit."
        )
    rows = vocabulary.rows(fresh.ids)
    had = vectors[rows].any(axis=1) & fresh.values.any(axis=1)
    before, after = (side[had].astype(np.float64) for side in (vectors[rows], fresh.values))
    cosines = np.vecdot(before, after) / np.sqrt(np.vecdot(before, before) * np.vecdot(after, after))
    if len(cosines) >= _FEWEST_TO_COMPARE and np.median(cosines) < _LEAST_COSINE:
        raise FairshotError(
            f"The vectors in {fresh.name} point elsewhere than those that the policy has for the same ids. "
            "A retrained model needs fit. In a .npy file the row number is the id, so give new ones in a table."
        )
    vectors = vectors.copy()
    vectors[rows] = fresh.values
    return vectors
