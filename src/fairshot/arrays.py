"""Names for the array types that the layers pass to one another."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Flags: TypeAlias = NDArray[np.bool_]
Keys: TypeAlias = NDArray[np.uint64]
Sparse: TypeAlias = sparse.csr_array[Any, tuple[int, int]]


def pairs_matrix(rows: Ints, columns: Ints, shape: tuple[int, int]) -> Sparse:
    """A matrix with a 1 at each pair, however often and in whatever order the pair is given."""
    index = np.int32 if max(*shape, len(rows)) < 2**31 else np.int64
    pairs: tuple[Ints, Ints] = rows.astype(index), columns.astype(index)
    matrix: Sparse = sparse.csr_array((np.ones(len(rows), np.float32), pairs), shape=shape)
    matrix.data[:] = 1
    return matrix


def row_sizes(matrix: Sparse) -> Ints:
    """The number of entries in each row."""
    return np.diff(matrix.indptr)


def column_sizes(matrix: Sparse) -> Ints:
    """The number of entries in each column."""
    return np.bincount(matrix.indices, minlength=matrix.shape[1])


def scaled_rows(matrix: Sparse, factors: Floats) -> Sparse:
    """The matrix with each row times its factor."""
    data = matrix.data * np.repeat(factors.astype(matrix.dtype), row_sizes(matrix))
    return sparse.csr_array((data, matrix.indices, matrix.indptr), shape=matrix.shape)


def sample(rows: Ints, most: int, seed: int) -> Ints:
    """At most `most` of the rows, in their order."""
    if len(rows) <= most:
        return rows
    return rows[np.sort(np.random.default_rng(seed).choice(len(rows), most, replace=False))]
