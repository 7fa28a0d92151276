"""How alike two items are: by who likes them, by their content, and by what people like next."""

import numpy as np
from scipy import sparse

from fairshot.arrays import Floats, Sparse, pairs_matrix, with_data
from fairshot.models.ridge import ridge
from fairshot.models.temporal.kernels import neighbours
from fairshot.models.temporal.past import Past
from fairshot.ranking.low_rank import factors

_HALF_LIFE = 16
_LIKES_FOR_HALF_TRUST = 8
_POPULARITY_PRIOR = 5
_PENALTY = 1
_STEPS_AHEAD = 16
_BACKWARD_WEIGHT = 0.5
_PAIR_PRIOR = 2
_NEIGHBOURS = 100
_MOST_LIKES = 2**20


def from_content(past: Past, values: Floats) -> Floats:
    """Items × columns: each column of `values` as ridge regression on the liked items' content predicts it."""
    rows = np.flatnonzero(past.item_counts)
    if past.features is None or not len(rows):
        return np.zeros(values.shape, np.float32)
    (scorer,) = ridge(sparse.csr_array(values[rows].T.astype(np.float32)), past.features, rows, [_PENALTY])
    return scorer.transposed_times(np.eye(values.shape[1], dtype=np.float32))


def collaborative_vectors(past: Past, width: int) -> tuple[Floats, Floats]:
    """Each item's unit vector in the main directions of the recent likes, and how far to trust it, from 0 to 1."""
    weights = past.decay(_HALF_LIFE)
    counts = past.by_item(weights)
    sizes = past.of_users(past.by_user(weights) + 1) * (counts + _POPULARITY_PRIOR).astype(np.float32)[past.item_rows]
    vectors = factors(with_data(past.likes, (weights / np.sqrt(sizes)).astype(np.float32)), width)[1]
    vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9)
    return vectors, (counts / (counts + _LIKES_FOR_HALF_TRUST)).astype(np.float32)[:, None]


def next_items(past: Past) -> Sparse:
    """Items × items: log of how much more often than by chance a like of the row is near one of the column."""
    # A basket's order is drawn at random.
    ages = past.like_ages
    oldest = np.partition(ages, _MOST_LIKES)[_MOST_LIKES] if len(ages) > _MOST_LIKES else np.inf
    entries = np.random.default_rng(past.seed).permutation(np.flatnonzero(ages <= oldest))[:_MOST_LIKES]
    # The bits of a float from 0 up order as it does, so one key sorts by user and then from old to new.
    keys = past.user_rows[entries].astype(np.int64) << 32 | (2**31 - 1 - ages[entries].view(np.int32))
    entries = entries[np.argsort(keys, kind="stable")]
    count = past.likes.shape[1]
    items = past.item_rows[entries].astype(np.int32)
    places = pairs_matrix(items, np.arange(len(items)), (count, len(items)))
    steps = np.arange(-_STEPS_AHEAD, _STEPS_AHEAD + 1)
    by_step = np.where(steps < 0, _BACKWARD_WEIGHT, 1) / np.sqrt(np.maximum(np.abs(steps), 1))
    likes = past.user_rows[entries].astype(np.int32), items, past.decay(_HALF_LIFE)[entries]
    runs = places.indptr.astype(np.int64), places.indices.astype(np.int64)
    ratios, columns, starts = neighbours(runs, likes, by_step, float(_PAIR_PRIOR), _NEIGHBOURS)
    return sparse.csr_array((np.log(ratios), columns, starts.astype(np.int32)), (count, count)).sorted_indices()
