"""`knn`: an item scores the summed similarity of its nearest warm items that the user liked."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field
from scipy import sparse

from fairshot.arrays import Floats, Sparse, pairs_matrix, scaled_rows
from fairshot.models.base import FittedModel, Model, TrainingSet, ValidationScore, best_of
from fairshot.ranking.engine import Ranked, rank
from fairshot.ranking.scorer import Product, Terms

_COUNTS = 100, 25, 400  # The first stands where there is nothing to validate on.


class KNN(Model):
    """Cosine neighbours in the catalogue's features.

    Args:
        neighbours: How many count for each item. Validation chooses it unless it is set.
    """

    neighbours: Annotated[int, Field(ge=1, le=2000)] | None = None

    def fit(self, training: TrainingSet, validation_score: ValidationScore | None = None) -> FittedModel:
        features = training.content("knn")
        warm = training.warm_rows
        features = scaled_rows(features, 1 / np.sqrt(np.maximum(features.power(2).sum(axis=1), 1e-12)))
        counts = [self.neighbours] if self.neighbours else _COUNTS if validation_score else _COUNTS[:1]
        items = features.shape[0]
        each_item = sparse.eye_array(items, dtype=np.float32, format="csr")
        cosines = _sparse_scorer(each_item, features, features[warm])
        nearest = rank(cosines, max(counts), excluded=pairs_matrix(warm, np.arange(len(warm)), cosines.shape))
        likes = training.likes[:, warm]
        each_warm = sparse.eye_array(len(warm), dtype=np.float32, format="csr")
        candidates = (
            FittedKNN(
                self.changed(neighbours=count), _sparse_scorer(likes, each_warm, _first(nearest, count, len(warm)))
            )
            for count in counts
        )
        return best_of(candidates, validation_score)


@dataclass(frozen=True)
class FittedKNN(FittedModel):
    """Its scores are all in sparse terms."""

    def user_map(self, training: TrainingSet) -> Floats:
        return np.zeros((training.likes.shape[1], 1), np.float32)


def _sparse_scorer(history: Sparse, features: Sparse, items: Sparse) -> Product:
    users, others = (np.zeros((side.shape[0], 1), np.float32) for side in (history, items))
    return Product(users, others, Terms(history, features, items))


def _first(nearest: Ranked, count: int, width: int) -> Sparse:
    """Items × warm items: the similarity of each item's first neighbours."""
    rows, places = np.nonzero(nearest.scores[:, :count] > 0)
    entries = nearest.scores[rows, places], (rows, nearest.columns[rows, places])
    return sparse.csr_array(entries, shape=(len(nearest.scores), width))
