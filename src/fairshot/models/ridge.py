"""Ridge regression from item features to every user's likes: Y X (XᵀX + penalty · I)⁻¹ x, one solve for all users."""

from collections.abc import Iterable, Iterator

import numpy as np
from scipy import sparse

from fairshot.arrays import Floats, Ints, Sparse, scaled_rows
from fairshot.ranking.low_rank import factors
from fairshot.ranking.scorer import Product, Terms

_RANK = 64
# The diagonal stands in for the correlations that the low rank leaves out as well, so it is counted twice.
_DIAGONAL_WEIGHT = 2


def ridge(likes: Sparse, features: Floats | Sparse, rows: Ints, penalties: Iterable[float]) -> Iterator[Product]:
    """A scorer of every row of `features` for each penalty. It learns from `rows`, which `likes` has as its columns.

    A few dense features are solved exactly. For many sparse ones XᵀX is taken as D + LLᵀ, a diagonal plus its main
    directions, whose inverse (Woodbury) is D⁻¹ − D⁻¹L (I + LᵀD⁻¹L)⁻¹ LᵀD⁻¹. That is linear in the items.
    """
    if isinstance(features, np.ndarray):
        known = features[rows]
        profiles = likes @ known
        gram = (known.T @ known).astype(np.float64)
        yield from (Product(_solved(profiles, gram, penalty), features) for penalty in penalties)
        return
    taught = features[rows]
    main = factors(taught, _RANK)[1]
    rest = np.maximum(taught.power(2).sum(axis=0) - np.square(main).sum(axis=1), 0)
    for penalty in penalties:
        inverse = (1 / (penalty + _DIAGONAL_WEIGHT * rest)).astype(np.float32)
        weighted = main * inverse[:, None]
        items = features @ weighted
        users = _solved(likes @ items[rows], (main.T @ weighted).astype(np.float64), 1)
        yield Product(users, -items, Terms(likes, sparse.csr_array(scaled_rows(taught.T.tocsr(), inverse).T), features))


def _solved(profiles: Floats, gram: Floats, penalty: float) -> Floats:
    solved: Floats = profiles @ np.linalg.inv(gram + penalty * np.eye(len(gram))).astype(np.float32)
    return solved
