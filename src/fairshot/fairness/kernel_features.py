"""Item features for sharpening, from the item vectors and the catalogue."""

import numpy as np

from fairshot.arrays import Floats, Ints, Sparse, column_sizes, sample
from fairshot.ranking import workers
from fairshot.ranking.low_rank import compressed, orthonormal
from fairshot.ranking.scorer import Product

_LANDMARKS = 2048
_WIDTH = 320
_SPARSE_WIDTH = 64
_USERS_FOR_METRIC = 2**14
_BLOCK = 512


def score_coordinates(scorer: Product, warm_rows: Ints) -> Floats:
    """Item vectors in the metric of the scores that they give, centred, with a mean squared distance of 1."""
    if not scorer.items.any():  # Its scores are all in sparse terms.
        scorer = compressed(scorer, _SPARSE_WIDTH)
    users = scorer.users[sample(np.arange(len(scorer.users)), _USERS_FOR_METRIC, 0)].astype(np.float64)
    strengths, axes = np.linalg.eigh(users.T @ users / len(users))
    coordinates = scorer.items @ (axes * np.sqrt(np.maximum(strengths, 0)))
    coordinates -= coordinates[warm_rows].mean(axis=0)
    distance = np.sqrt(2 * np.square(coordinates[warm_rows]).sum(axis=1).mean())
    scaled: Floats = (coordinates / (distance or 1)).astype(np.float32)
    return scaled


def gaussian_features(coordinates: Floats, content: Sparse | None, weight: float, warm_rows: Ints, seed: int) -> Floats:
    """Nyström features of exp(−¼ distance² in `coordinates` − weight × distance² in `content`)."""
    landmarks = sample(warm_rows, _LANDMARKS, seed)
    centres, lengths = 0.5 * coordinates[landmarks].T, 0.25 * np.square(coordinates).sum(axis=1)
    content = content if weight else None
    if content is not None:
        lengths += weight * content.power(2).sum(axis=1)
        content = content[:, np.flatnonzero(column_sizes(content[landmarks]))]
        content_centres = 2 * weight * content[landmarks].T.toarray(order="C")

    def kernel(rows: Ints | slice) -> Floats:
        exponents: Floats = coordinates[rows] @ centres - lengths[rows, None] - lengths[landmarks]
        if content is not None:
            exponents += content[rows] @ content_centres
        return np.exp(np.minimum(exponents, 0))

    def times(blocks: list[Floats], matrix: Floats) -> Floats:
        return np.vstack(workers.each(lambda block: block @ matrix, blocks))

    # Any basis gives valid features. One step of subspace iteration brings it near the best, at little cost.
    among = workers.each(lambda block: kernel(landmarks[block]), workers.blocks(len(landmarks), _BLOCK))
    start = np.random.default_rng(seed).standard_normal((len(landmarks), min(_WIDTH, len(landmarks))), np.float32)
    basis = orthonormal(times(among, start))
    strengths, axes = np.linalg.eigh((basis.T @ times(among, basis)).astype(np.float64))
    kept = strengths > 1e-6 * strengths[-1]
    whiten = basis @ (axes[:, kept] / np.sqrt(strengths[kept])).astype(np.float32)
    return np.vstack(workers.each(lambda block: kernel(block) @ whiten, workers.blocks(len(coordinates), _BLOCK)))
