"""Work on the pairs that a sparse matrix has, and on no others."""

import numpy as np

from fairshot.arrays import Flags, Floats, Ints, Sparse
from fairshot.ranking import workers
from fairshot.ranking.kernels.jit import kernel, loose_kernel

_ROWS_AT_ONCE = 512


@loose_kernel
def _fill_products(starts: Ints, columns: Ints, left: Floats, right: Floats, products: Floats) -> None:
    for row in range(len(left)):
        for at in range(starts[row], starts[row + 1]):
            other = right[columns[at]]
            total = np.float32(0)
            for dimension in range(left.shape[1]):
                total += left[row, dimension] * other[dimension]
            products[at] = total


@kernel
def _mark(starts: Ints, columns: Ints, listed: Ints, marks: Ints, found: Flags) -> None:
    for row in range(len(listed)):
        for at in range(starts[row], starts[row + 1]):
            marks[columns[at]] = row
        for place in range(listed.shape[1]):
            found[row, place] = listed[row, place] >= 0 and marks[listed[row, place]] == row


@kernel
def _look_up(
    starts: Ints, columns: Ints, values: Floats, wanted_starts: Ints, wanted: Ints, row_values: Floats, found: Floats
) -> None:
    for row in range(len(starts) - 1):
        for at in range(starts[row], starts[row + 1]):
            row_values[columns[at]] = values[at]
        for at in range(wanted_starts[row], wanted_starts[row + 1]):
            found[at] = row_values[wanted[at]]
        for at in range(starts[row], starts[row + 1]):
            row_values[columns[at]] = 0


def values_at(matrix: Sparse, pairs: Sparse) -> Floats:
    """The matrix's value at each entry of `pairs`."""
    found = np.empty(pairs.nnz, np.float32)
    values = np.require(matrix.data, np.float32, "W")
    _look_up(*_structure(matrix), values, *_structure(pairs), np.zeros(matrix.shape[1], np.float32), found)
    return found


def _structure(pairs: Sparse) -> tuple[Ints, Ints]:
    return pairs.indptr.astype(np.int64), np.require(pairs.indices, np.int32, "W")


def pair_products(pairs: Sparse, left: Floats, right: Floats) -> Floats:
    """`left @ right.T` at each entry of `pairs`."""
    return _products(*_structure(pairs), left, right)


def _products(starts: Ints, columns: Ints, left: Floats, right: Floats) -> Floats:
    products = np.empty(len(columns), np.float32)
    left = np.ascontiguousarray(left, np.float32)
    right = np.ascontiguousarray(right, np.float32)
    workers.each(
        lambda rows: _fill_products(starts[rows.start : rows.stop + 1], columns, left[rows], right, products),
        workers.blocks(len(left), _ROWS_AT_ONCE),
    )
    return products


def among(listed: Ints, pairs: Sparse) -> Flags:
    """Whether each entry of each row's list is in that row of `pairs`. An entry of -1 is not."""
    found = np.empty(listed.shape, bool)
    _mark(*_structure(pairs), np.ascontiguousarray(listed, np.int32), np.full(pairs.shape[1], -1, np.int32), found)
    return found


def list_products(listed: Ints, left: Floats, right: Floats) -> Floats:
    """`left @ right.T` at each entry of each row's list. At an entry of -1 it means nothing."""
    starts = listed.shape[1] * np.arange(len(listed) + 1)
    return _products(starts, np.maximum(listed, 0).ravel(), left, right).reshape(listed.shape)
