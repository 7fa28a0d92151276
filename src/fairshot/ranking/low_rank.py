"""The main directions of a matrix that is only ever multiplied by, and a scorer compressed to them."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import linalg

from fairshot.arrays import Floats, Sparse, sample
from fairshot.ranking import workers
from fairshot.ranking.scorer import Product

Times = Callable[[Floats], Floats]

_POWER_STEPS = 3
_FEW_DIRECTIONS = 128
_ENOUGH_ENTRIES = 2**20  # To find the directions roughly.
_ROWS_A_DIRECTION = 128
_LEAST_USERS, _USERS_AN_AXIS = 4096, 4
_COLUMNS_AT_ONCE = 64


def whitening(gram: Floats, tolerance: float) -> Floats:
    """What makes columns with this Gram matrix orthonormal. Directions below `tolerance` of the strongest become 0."""
    strengths, axes = linalg.eigh(gram.astype(np.float64), check_finite=False)
    real = strengths > tolerance * strengths[-1] + 1e-300
    whitener: Floats = axes * (real / np.sqrt(np.where(real, strengths, 1)))
    return whitener


def orthonormal(columns: Floats) -> Floats:
    """A basis of the columns' span, with zeros for any directions that they lack. Far quicker than a QR."""
    wide = columns.astype(np.float64)
    return (wide @ whitening(wide.T @ wide, 1e-11)).astype(np.float32)


def _main(
    times: Times, transposed_times: Times, shape: tuple[int, int], rank: int, start: Floats | None = None
) -> tuple[Floats, Floats]:
    """Subspace iteration. From a `start` that is nearly right, one step does."""
    right = (
        np.random.default_rng(0).standard_normal((shape[1], min(rank, *shape)), np.float32) if start is None else start
    )
    for step in range(0 if start is None else _POWER_STEPS - 1, _POWER_STEPS):
        left = times(orthonormal(right) if step else right)
        left = orthonormal(left) if step == _POWER_STEPS - 1 else left / (np.abs(left).max() or 1)
        right = transposed_times(left)
    axes = linalg.eigh((right.T @ right).astype(np.float64), check_finite=False)[1][:, ::-1].astype(np.float32)
    return left @ axes, right @ axes


def factors(matrix: Sparse, rank: int) -> tuple[Floats, Floats]:
    """Orthonormal columns, strongest first, and others such that `left @ right.T` is near the matrix."""
    start = None
    rows = max(matrix.shape[0] * _ENOUGH_ENTRIES // max(matrix.nnz, 1), _ROWS_A_DIRECTION * rank)
    if 2 * rows < matrix.shape[0]:
        start = factors(matrix[sample(np.arange(matrix.shape[0]), rows, 0)], rank)[1]
    return _main(matrix.__matmul__, matrix.T.__matmul__, matrix.shape, rank, start)


def item_axes(scorer: Product, width: int) -> Floats:
    """Items × this width, or less: orthonormal columns that hold most of the scores of a sample of users."""
    users = scorer.for_users(sample(np.arange(scorer.shape[0]), _LEAST_USERS + _USERS_AN_AXIS * width, 1))
    times, transposed_times = (partial(_by_columns, one) for one in (users.times, users.transposed_times))
    if width <= _FEW_DIRECTIONS:
        return _main(transposed_times, times, users.shape[::-1], width)[0]
    # So many axes need no order, and one power step. Their strengths differ too much for a Gram matrix in float32.
    mixed = transposed_times(
        np.random.default_rng(0).standard_normal((users.shape[0], min(width, *users.shape)), np.float32)
    )
    for multiply in times, transposed_times:
        mixed = multiply(linalg.lu(mixed, permute_l=True, overwrite_a=True, check_finite=False)[0])
    return np.ascontiguousarray(linalg.qr(mixed, mode="economic", overwrite_a=True, check_finite=False)[0])


def projected(scorer: Product, axes: Floats) -> Product:
    """The dense scorer on these item axes that is nearest to the scorer."""
    return Product(_by_columns(scorer.times, axes), axes)


def _by_columns(times: Times, matrix: Floats) -> Floats:
    """A few columns at a time, as a product passes through arrays with a row for every feature and past item."""
    blocks = workers.blocks(matrix.shape[1], _COLUMNS_AT_ONCE)
    return np.hstack(workers.each(lambda block: times(np.ascontiguousarray(matrix[:, block])), blocks))
