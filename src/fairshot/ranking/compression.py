"""A dense scorer that gives nearly the lists of one with sparse terms.

Scores are projected on a few item axes, which is right on average and wrong at the top of a list. So each user's
vector is then moved as little as will give their best items, and those that would pass for such, their true scores.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse

from fairshot.arrays import Floats, Ints, Sparse
from fairshot.ranking import workers
from fairshot.ranking.engine import rank
from fairshot.ranking.kernels.pairs import list_products
from fairshot.ranking.low_rank import projected
from fairshot.ranking.scorer import USER_BLOCK, Product

_BEYOND = 1.25  # Times k.
_AXES_AN_ITEM = 3  # Of those that are given their true scores, at least.
_ROUNDS = 3
_PENALTY = 1e-3
_CELLS_AT_ONCE = 2**17


def compressed(scorer: Product, axes: Floats, k: int, excluded: Sparse) -> Product:
    """On these orthonormal item axes, for lists of k that leave out `excluded`."""
    dense = projected(scorer, axes)
    length = min(int(_BEYOND * k) + 1, axes.shape[1] // (_AXES_AN_ITEM * (2 + _ROUNDS) // 2))
    if length < 2 or axes.shape[1] >= len(axes):
        return dense

    def corrected(block: slice) -> Floats:
        true = scorer.for_users(np.arange(block.start, block.stop))
        best = rank(true, length, excluded=excluded[block])
        columns = np.maximum(best.columns, 0)
        start = dense.users[block]
        errors = np.where(best.columns < 0, 0, best.scores - list_products(columns, start, axes))
        users = start.copy()
        for _ in range(_ROUNDS):
            listed = rank(replace(dense, users=users), length, excluded=excluded[block]).columns
            known = (listed[:, :, None] == columns[:, None, :]).any(axis=2) | (listed < 0)
            # The first of the items that do not belong; where there are few, some that are there already.
            further = np.take_along_axis(listed, np.argsort(known, axis=1, kind="stable")[:, : length // 2], axis=1)
            further = np.maximum(further, 0)
            starts = np.arange(len(users) + 1) * further.shape[1]
            scores = true.at(sparse.csr_array((np.ones(further.size), further.ravel(), starts), true.shape))
            columns = np.hstack([columns, further])
            errors = np.hstack([errors, scores.reshape(further.shape) - list_products(further, start, axes)])
            wrong = (listed[:, :k] != best.columns[:, :k]).any(axis=1)
            users[wrong] = start[wrong] + _least_moves(axes, columns[wrong], errors[wrong])
        return users

    return replace(dense, users=np.vstack(workers.each(corrected, workers.blocks(scorer.shape[0], USER_BLOCK))))


def _least_moves(axes: Floats, columns: Ints, errors: Floats) -> Floats:
    """For each user, the shortest vector whose products with these items' are the errors."""
    moves = np.empty((len(columns), axes.shape[1]), np.float32)
    places = np.arange(columns.shape[1])
    for part in workers.blocks(len(columns), max(1, _CELLS_AT_ONCE // (columns.shape[1] * axes.shape[1]))):
        items = axes[columns[part]]
        gram = items @ items.mT
        # An item may be there twice.
        gram[:, places, places] = gram[:, places, places] * (1 + _PENALTY) + 1e-12
        moves[part] = (np.linalg.solve(gram, errors[part, :, None]).mT @ items)[:, 0]
    return moves
