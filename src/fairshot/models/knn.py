"""`knn`: an item scores the summed similarity of its nearest warm items that the user liked."""

from typing import Annotated

import numpy as np
from pydantic import Field
from scipy import sparse

from fairshot.arrays import Floats, Sparse, pairs_matrix, scaled_rows
from fairshot.models.base import Judge, Lesson, Model, Trained, best_of
from fairshot.ranking.engine import Ranked, rank
from fairshot.ranking.scorer import Product, Terms

_USUAL = 100
_CHOICES = (25, 100, 400)


class Knn(Model):
    """Cosine neighbours in the catalogue's features. The holdout chooses their number unless it is set."""

    neighbours: Annotated[int, Field(ge=1, le=2000)] | None = None

    def train(self, lesson: Lesson, judge: Judge | None) -> Trained:
        features = lesson.content("knn")
        warm = lesson.warm_rows
        features = scaled_rows(features, 1 / np.sqrt(np.maximum(features.power(2).sum(axis=1), 1e-12)))
        counts = (self.neighbours or _USUAL,) if self.neighbours or judge is None else _CHOICES
        items = features.shape[0]
        each_item = sparse.eye_array(items, dtype=np.float32, format="csr")
        cosines = _sparse_scorer(each_item, features, features[warm])
        nearest = rank(cosines, max(counts), excluded=pairs_matrix(warm, np.arange(len(warm)), cosines.shape))
        likes = lesson.likes[:, warm]
        each_warm = sparse.eye_array(len(warm), dtype=np.float32, format="csr")
        trials = (
            Trained(_sparse_scorer(likes, each_warm, _first(nearest, count, len(warm))), self.changed(neighbours=count))
            for count in counts
        )
        return best_of(trials, judge)

    def mapping(self, lesson: Lesson) -> Floats:
        return np.zeros((lesson.likes.shape[1], 1), np.float32)


def _sparse_scorer(history: Sparse, features: Sparse, items: Sparse) -> Product:
    users, others = (np.zeros((side.shape[0], 1), np.float32) for side in (history, items))
    return Product(users, others, Terms(history, features, items))


def _first(nearest: Ranked, count: int, width: int) -> Sparse:
    """Items × warm items: the similarity of each item's first neighbours."""
    rows, places = np.nonzero(nearest.scores[:, :count] > 0)
    entries = nearest.scores[rows, places], (rows, nearest.columns[rows, places])
    return sparse.csr_array(entries, shape=(len(nearest.scores), width))
