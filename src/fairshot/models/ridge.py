"""Ridge regression, Y X (XᵀX + penalty · I)⁻¹ x, with one solve for all targets."""

from collections.abc import Iterable, Iterator

import numpy as np
from scipy import sparse

from fairshot.arrays import Floats, Ints, Sparse, scaled_rows
from fairshot.ranking.low_rank import factors
from fairshot.ranking.scorer import Product, Terms

_RANK = 64
# The diagonal stands in for the correlations that the low rank leaves out as well, so it is counted twice.
_DIAGONAL_WEIGHT = 2


def ridge_weights(gram: Floats, correlations: Floats, penalty: float | Floats) -> Floats:
    """Targets × features, from XᵀX and Y X. The penalty is one for all features, or one for each."""
    penalised = gram.astype(np.float64) + np.eye(len(gram)) * penalty
    weights: Floats = correlations @ np.linalg.inv(penalised).astype(correlations.dtype)
    return weights


def ridge(
    targets: Sparse, features: Sparse, rows: Ints, penalties: Iterable[float], complete_rows: Ints | None = None
) -> Iterator[Product]:
    """For each penalty, a scorer of every row of sparse `features`. It learns from `rows`, the columns of `targets`.

    An exact solve is cubic, so XᵀX is taken as D + LLᵀ, a diagonal plus its main directions, whose inverse (Woodbury)
    is D⁻¹ − D⁻¹L (I + LᵀD⁻¹L)⁻¹ LᵀD⁻¹. That is linear in the items. With `complete_rows`, a missing target
    counts as 0 in those alone.
    """
    known = features[rows]
    complete = known if complete_rows is None else features[complete_rows]
    main = factors(complete, _RANK)[1]
    rest = np.maximum(complete.power(2).sum(axis=0) - np.square(main).sum(axis=1), 0)
    for penalty in penalties:
        inverse = (1 / (penalty + _DIAGONAL_WEIGHT * rest)).astype(np.float32)
        weighted = main * inverse[:, None]
        items = features @ weighted
        users = ridge_weights(main.T @ weighted, targets @ items[rows], 1)
        yield Product(
            users, -items, Terms(targets, sparse.csr_array(scaled_rows(known.T.tocsr(), inverse).T), features)
        )
