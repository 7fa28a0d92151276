"""Names for the array types that the layers pass to one another."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

type Floats = NDArray[np.floating[Any]]
type Ints = NDArray[np.integer[Any]]
type Flags = NDArray[np.bool_]
type Keys = NDArray[np.uint64]
type Sparse = sparse.csr_array[Any, tuple[int, int]]
type Arrays = dict[str, NDArray[Any]]

_COUNTED = 2**22


def pairs_matrix(rows: Ints, columns: Ints, shape: tuple[int, int]) -> Sparse:
    """A matrix with a 1 at each pair, however often and in whatever order the pair is given."""
    index = np.int32 if max(*shape, len(rows)) < 2**31 else np.int64
    pairs: tuple[Ints, Ints] = rows.astype(index, copy=False), columns.astype(index, copy=False)
    matrix: Sparse = sparse.csr_array((np.ones(len(rows), np.float32), pairs), shape=shape)
    matrix.data[:] = 1
    return matrix


def highest_matrix(rows: Ints, columns: Ints, values: Floats, shape: tuple[int, int]) -> Sparse:
    """A matrix with the highest value given for each pair. A value of 0 is kept as an entry."""
    matrix = pairs_matrix(rows, columns, shape)
    if len(values) and values.min() == values.max():
        matrix.data[:] = values[0]
    elif matrix.nnz == len(values):
        matrix.data = sparse.csr_array((values.astype(np.float32), (rows, columns)), shape=shape).data
    else:
        keys = rows.astype(np.int64) * shape[1] + columns
        order = np.argsort(keys)
        firsts = np.flatnonzero(np.diff(keys[order], prepend=-1))
        matrix.data = np.maximum.reduceat(values[order], firsts).astype(np.float32)
    return matrix


def entry_rows(matrix: Sparse) -> Ints:
    """The row of each entry."""
    return np.repeat(np.arange(matrix.shape[0], dtype=matrix.indices.dtype), row_sizes(matrix))


def with_data(matrix: Sparse, data: Floats) -> Sparse:
    """The same pairs with other values."""
    return sparse.csr_array((data, matrix.indices, matrix.indptr), shape=matrix.shape)


def pattern(matrix: Sparse) -> Sparse:
    """A 1 for each entry, whatever its value."""
    return with_data(matrix, np.ones(matrix.nnz, np.float32))


def merged(first: Sparse, second: Sparse) -> Sparse:
    """The entries of both, whose rows are sorted, with the higher value where both have one."""
    both = sparse.csr_array(pattern(first) + 2 * pattern(second)).sorted_indices()
    values = np.full(both.nnz, -np.inf, np.float32)
    values[both.data != 2] = first.data
    values[both.data != 1] = np.maximum(values[both.data != 1], second.data)
    return with_data(both, values)


def within(pairs: Sparse, others: Sparse) -> Flags:
    """Which entries of `pairs`, whose rows are sorted, are also entries of `others`."""
    both = sparse.csr_array(pattern(pairs).multiply(pattern(others)))
    flags: Flags = sparse.csr_array(pattern(pairs) + both).sorted_indices().data > 1
    return flags


def spread(matrix: Sparse, rows: Ints, columns: Ints, shape: tuple[int, int]) -> Sparse:
    """The matrix inside a larger one, in which its rows and its columns have these places."""
    if shape == matrix.shape:
        return matrix
    places = rows[entry_rows(matrix)], columns[matrix.indices]
    return sparse.csr_array((matrix.data, places), shape=shape)


def placed(values: NDArray[Any], rows: Ints, count: int) -> NDArray[Any]:
    """The values at these rows of a longer array of zeros."""
    longer = np.zeros((count, *values.shape[1:]), values.dtype)
    longer[rows] = values
    return longer


def kept_entries(matrix: Sparse, kept: Flags) -> Sparse:
    """Some of the entries."""
    before = np.zeros(len(kept) + 1, matrix.indptr.dtype)
    np.cumsum(kept, out=before[1:])
    return sparse.csr_array((matrix.data[kept], matrix.indices[kept], before[matrix.indptr]), shape=matrix.shape)


def row_sizes(matrix: Sparse) -> Ints:
    """The number of entries in each row."""
    return np.diff(matrix.indptr)


def column_sizes(matrix: Sparse) -> Ints:
    """The number of entries in each column."""
    sizes = np.zeros(matrix.shape[1], np.int64)
    for start in range(0, matrix.nnz, _COUNTED):  # bincount makes a 64-bit copy of what it counts.
        sizes += np.bincount(matrix.indices[start : start + _COUNTED], minlength=len(sizes))
    return sizes


def scaled_rows(matrix: Sparse, factors: Floats) -> Sparse:
    """The matrix with each row times its factor."""
    return with_data(matrix, matrix.data * np.repeat(factors.astype(matrix.dtype), row_sizes(matrix)))


def sample(rows: Ints, most: int, seed: int) -> Ints:
    """At most `most` of the rows, in their order."""
    if len(rows) <= most:
        return rows
    return rows[np.sort(np.random.default_rng(seed).choice(len(rows), most, replace=False))]
