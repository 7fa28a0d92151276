"""Sparse terms at chosen pairs, with no table of every user's scores."""

import numpy as np

from fairshot.arrays import Floats, Ints, Sparse
from fairshot.ranking.kernels.jit import kernel
from fairshot.ranking.kernels.terms import Rows
from fairshot.ranking.scorer import Terms


@kernel
def _fill(starts: Ints, columns: Ints, profiles: Rows, items: Rows, scratch: Floats, values: Floats) -> None:
    profile_starts, profile_features, profile_values = profiles
    item_starts, item_features, item_values = items
    for user in range(len(starts) - 1):
        for at in range(profile_starts[user], profile_starts[user + 1]):
            scratch[profile_features[at]] = profile_values[at]
        for pair in range(starts[user], starts[user + 1]):
            for at in range(item_starts[columns[pair]], item_starts[columns[pair] + 1]):
                values[pair] += scratch[item_features[at]] * item_values[at]
        for at in range(profile_starts[user], profile_starts[user + 1]):
            scratch[profile_features[at]] = 0


def _rows(matrix: Sparse) -> Rows:
    return matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32), matrix.data.astype(np.float32)


def pair_terms(pairs: Sparse, terms: Terms) -> Floats:
    """The terms' score at each entry of `pairs`."""
    values = np.zeros(pairs.nnz, np.float32)
    scratch = np.zeros(terms.features.shape[1], np.float32)
    starts, columns, _ = _rows(pairs)
    _fill(starts, columns, _rows(terms.history @ terms.features), _rows(terms.items), scratch, values)
    return values
