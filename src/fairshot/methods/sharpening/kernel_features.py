"""Item features for sharpening, from the item vectors and the catalogue."""

import numpy as np
from scipy import linalg

from fairshot.arrays import Floats, Ints, Sparse, column_sizes, sample
from fairshot.ranking import workers
from fairshot.ranking.low_rank import item_axes, orthonormal, projected, whitening
from fairshot.ranking.scorer import Product

_LANDMARKS = 2048
_WIDTH = 320
_GUIDE_PENALTY = 0.1
_SPARSE_WIDTH = 64
_USERS_FOR_METRIC = 2**14
_BLOCK = 512


def score_coordinates(scorer: Product, warm_rows: Ints) -> Floats:
    """Item vectors in the metric of the scores that they give, centred, with a mean squared distance of 1."""
    if not scorer.items.any():  # Its scores are all in sparse terms.
        scorer = projected(scorer, item_axes(scorer, _SPARSE_WIDTH))
    users = scorer.users[sample(np.arange(len(scorer.users)), _USERS_FOR_METRIC, 0)].astype(np.float64)
    sizes = np.linalg.norm(users, axis=1, keepdims=True)
    users /= np.maximum(sizes, np.quantile(sizes, 0.99)) + 1e-300  # No one user may set the metric.
    gram = users.T @ users
    coordinates = scorer.items @ (gram @ whitening(gram, 1e-12))
    coordinates -= coordinates[warm_rows].mean(axis=0)
    distance = np.sqrt(2 * np.square(coordinates[warm_rows]).sum(axis=1).mean())
    scaled: Floats = (coordinates / (distance or 1)).astype(np.float32)
    return scaled


class Kernel:
    """exp(−½ distance² in `coordinates` − weight × distance² in `content`), from items to some warm landmarks."""

    def __init__(self, coordinates: Floats, content: Sparse | None, weight: float, warm_rows: Ints, seed: int) -> None:
        self._places = sample(np.arange(len(warm_rows)), _LANDMARKS, seed)
        self._coordinates = coordinates
        self._landmarks = warm_rows[self._places]
        self._seed = seed
        self._centres = coordinates[self._landmarks].T
        self._lengths = 0.5 * np.square(coordinates).sum(axis=1)
        self._content = None
        if content is not None and weight:
            self._lengths += weight * content.power(2).sum(axis=1)
            self._content = content[:, np.flatnonzero(column_sizes(content[self._landmarks]))]
            self._content_centres = 2 * weight * self._content[self._landmarks].T.toarray(order="C")

    def _values(self, rows: Ints) -> Floats:
        exponents: Floats = self._coordinates[rows] @ self._centres
        exponents -= self._lengths[rows, None]
        exponents -= self._lengths[self._landmarks]
        if self._content is not None:
            exponents += self._content[rows] @ self._content_centres
        return np.exp(np.minimum(exponents, 0, out=exponents), out=exponents)

    def projection(self, guides: Floats) -> Floats:
        """What takes an item's values to its Nyström features, whose products are near the kernel's.

        Any basis gives valid features. One step of subspace iteration brings it near the best, at little cost.
        A catalogue has many rare tokens, such as makers' names, which those main directions miss. So part of the basis
        is then the exact kernel regression of the `guides`, which have a row for each warm item.
        """
        count = len(self._landmarks)
        among = workers.each(lambda block: self._values(self._landmarks[block]), workers.blocks(count, _BLOCK))

        def times(matrix: Floats) -> Floats:
            return np.vstack(workers.each(lambda block: block @ matrix, among))

        basis = times(np.random.default_rng(self._seed).standard_normal((count, min(_WIDTH, count)), np.float32))
        if self._content is not None and count > _WIDTH:
            factor = linalg.cho_factor(np.vstack(among) + np.float32(_GUIDE_PENALTY) * np.eye(count, dtype=np.float32))
            basis[:, -guides.shape[1] :] = linalg.cho_solve(factor, guides[self._places])
        basis = orthonormal(basis / (np.linalg.norm(basis, axis=0) + 1e-30))
        projection: Floats = basis @ whitening(basis.T @ times(basis), 1e-6).astype(np.float32)
        return projection

    def features(self, rows: Ints, projection: Floats) -> Floats:
        """A row for each of these items."""
        return np.vstack(
            workers.each(lambda block: self._values(rows[block]) @ projection, workers.blocks(len(rows), _BLOCK))
        )
