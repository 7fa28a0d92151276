"""How alike two items are: by who likes them, by their content, and by what people like next."""

import numpy as np
from scipy import sparse

from fairshot.arrays import Floats, Sparse, entry_rows, kept_entries, with_data
from fairshot.models.ridge import ridge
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
    sizes = (past.by_user(weights) + 1)[past.user_rows] * (counts + _POPULARITY_PRIOR)[past.item_rows]
    vectors = factors(with_data(past.likes, (weights / np.sqrt(sizes)).astype(np.float32)), width)[1]
    vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9)
    return vectors, (counts / (counts + _LIKES_FOR_HALF_TRUST)).astype(np.float32)[:, None]


def next_items(past: Past) -> Sparse:
    """Items × items: log of how much more often than by chance a like of the row is near one of the column."""
    pairs = _co_occurrences(past)
    total = max(float(pairs.sum()), 1e-9)
    expected = pairs.sum(axis=1)[entry_rows(pairs)] * (pairs.sum(axis=0) / total)[pairs.indices]
    lifts = np.log((pairs.data + _PAIR_PRIOR) / (expected + _PAIR_PRIOR)).astype(np.float32)
    kept = lifts > 0
    for row in np.flatnonzero(np.diff(pairs.indptr) > _NEIGHBOURS):
        entries = slice(pairs.indptr[row], pairs.indptr[row + 1])
        kept[entries] &= lifts[entries] > np.partition(lifts[entries], -_NEIGHBOURS - 1)[-_NEIGHBOURS - 1]
    return kept_entries(with_data(pairs, lifts), kept)


def _co_occurrences(past: Past) -> Sparse:
    """Decayed counts of two items a few steps apart in one user's history. A basket's order is drawn at random."""
    entries = np.random.default_rng(past.seed).permutation(past.likes.nnz)
    if len(entries) > _MOST_LIKES:
        entries = entries[np.sort(np.argpartition(past.like_ages[entries], _MOST_LIKES)[:_MOST_LIKES])]
    entries = entries[np.lexsort((-past.like_ages[entries], past.user_rows[entries]))]
    user_rows = past.user_rows[entries]
    item_rows = past.item_rows[entries]
    weights = past.decay(_HALF_LIFE)[entries]
    steps = [np.flatnonzero(user_rows[step:] == user_rows[:-step]) for step in range(1, _STEPS_AHEAD + 1)]
    earlier = np.concatenate(steps)
    distances = np.repeat(np.arange(1, _STEPS_AHEAD + 1), [len(step) for step in steps])
    later = earlier + distances
    counts = (weights[later] / np.sqrt(distances)).astype(np.float32)
    forward = sparse.csr_array((counts, (item_rows[earlier], item_rows[later])), shape=(past.likes.shape[1],) * 2)
    return sparse.csr_array(forward + np.float32(_BACKWARD_WEIGHT) * forward.T)
