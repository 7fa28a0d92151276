"""The user's own vectors or table of scores, in the place of a model."""

from dataclasses import dataclass

import numpy as np

from fairshot.arrays import Floats, Ints, placed, row_sizes, spread
from fairshot.data.ids import Vocabulary
from fairshot.data.vectors import Vectors
from fairshot.errors import FairshotError
from fairshot.models.base import Changes, FittedModel, Model, TrainingSet, ValidationScore, VisitorScorer
from fairshot.models.content import Content
from fairshot.models.graft import Graft
from fairshot.ranking.scorer import Product

_FEWEST_TO_COMPARE = 20
_LEAST_COSINE = 0.3


class Supplied(Model):
    """It has no settings, and cannot be trained."""

    def fit(self, training: TrainingSet, validation_score: ValidationScore | None = None) -> FittedModel:
        raise FairshotError("Give your own vectors or scores to fit as user_vectors and item_vectors, or as scores.")


@dataclass(frozen=True)
class SuppliedScorer(FittedModel):
    """The user's scores change only when they send new vectors. With a catalogue, other items are grafted on.

    Attributes:
        graft: How, if there is a catalogue.
        given: The user's own scorer, where `scorer` has more.
    """

    graft: Graft | None = None
    given: Product | None = None

    @classmethod
    def of(cls, own: Product, graft: Graft | None, training: TrainingSet) -> SuppliedScorer:
        """With no catalogue, it is the user's scorer as it is."""
        if training.features is None:
            return cls(Supplied(), own)
        graft = graft or Graft(Content())
        scorer = graft.scorer(own, training)
        return cls(Supplied(), scorer, graft, None if scorer is own else own)

    @property
    def own(self) -> Product:
        return self.given or self.scorer

    def moved(self, changes: Changes, shape: tuple[int, int]) -> Product:
        """The user's own scorer, on today's users and items."""
        old = self.own
        offers = None if old.offers is None else spread(old.offers, changes.user_rows, changes.item_rows, shape)
        items = placed(old.items, changes.item_rows, shape[1]) if offers is None else np.ones((shape[1], 1))
        return Product(placed(old.users, changes.user_rows, shape[0]), items, offers=offers)

    def update(self, training: TrainingSet, changes: Changes) -> SuppliedScorer:
        return SuppliedScorer.of(self.moved(changes, training.seen.shape), self.graft, training)

    def visitor_scorer(self, training: TrainingSet, pool_rows: Ints) -> VisitorScorer | None:
        own = self.own
        plain = FittedModel(self.settings, own)
        if self.graft and own.offers is not None:  # A table says nothing of a stranger.
            bridge, training = self.graft.bridge(own, training)
            return bridge.visitor_scorer(training, pool_rows)
        if not (self.graft and self.given):
            return plain.visitor_scorer(training, pool_rows)
        folded = plain.visitor_scorer(training, np.arange(0))
        assert folded
        items = self.graft.for_visitors(own, training, pool_rows)
        return lambda rows, likes: items.scorer(folded(rows, likes).users, likes, likes)

    def scored_users(self, training: TrainingSet) -> Ints:
        own = self.own
        return np.flatnonzero(own.users.any(axis=1) if own.offers is None else row_sizes(own.offers))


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
