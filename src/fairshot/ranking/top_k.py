"""The engine for plain arrays."""

from dataclasses import dataclass
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from fairshot.arrays import Floats, Ints, Sparse, pairs_matrix
from fairshot.data.vectors import LARGEST, checked
from fairshot.errors import FairshotError
from fairshot.ranking import workers
from fairshot.ranking.engine import rank
from fairshot.ranking.scorer import USER_BLOCK, Product, Tiles
from fairshot.ranking.ties import Ties


def top_k(
    user_vectors: ArrayLike,
    item_vectors: ArrayLike,
    k: int = 20,
    *,
    exclude: Sparse | sparse.csr_matrix[Any] | None = None,
    seed: int = 0,
    threads: int | None = None,
    device: str | None = None,
) -> tuple[Ints, Floats]:
    """Each user's k items with the largest inner products, best first: their row numbers and float32 scores.

    A list with too few items left ends in -1 and -inf.

    Args:
        user_vectors: Users × width.
        item_vectors: Items × width.
        k: The length of a list.
        exclude: A users × items sparse matrix that is not zero where an item may not be listed.
        seed: Equal scores fall in an order drawn from it.
        threads: By default one a core. They change no result.
        device: One of PyTorch's, such as "cuda", to multiply on.
    """
    users = checked(user_vectors, "user_vectors")
    # For a few users, reading the items twice would double the time, so their scores are checked instead.
    late = isinstance(item_vectors, np.ndarray) and item_vectors.dtype == np.float32 and item_vectors.ndim == 2
    late = late and 0 < len(users) < users.shape[1] and not device
    items = cast(Floats, item_vectors) if late else checked(item_vectors, "item_vectors")
    if users.shape[1] != items.shape[1]:
        raise FairshotError(f"user_vectors is {users.shape[1]} wide, but item_vectors is {items.shape[1]}.")
    scorer = Product(users, items)
    excluded = None
    if exclude is not None:
        if exclude.shape != scorer.shape:
            raise FairshotError(f"exclude has shape {exclude.shape}, but users × items is {scorer.shape}.")
        rows, columns = exclude.nonzero()
        excluded = pairs_matrix(rows, columns, scorer.shape)
    with workers.using(threads) if len(users) > USER_BLOCK else workers.alone(threads):
        ties = Ties.by_position(*scorer.shape, seed)
        ranked = rank(_CheckedLate(scorer) if late else scorer, k, ties, excluded=excluded, device=device)
    return ranked.columns, ranked.scores


@dataclass(frozen=True)
class _CheckedLate:
    """A scorer whose items are checked once a score shows that something is wrong with them."""

    scorer: Product
    cap = None

    @property
    def shape(self) -> tuple[int, int]:
        return self.scorer.shape

    def tiles(self, user_rows: Ints) -> Tiles:
        tiles = self.scorer.tiles(user_rows)

        def tile(items: slice) -> Floats:
            with np.errstate(all="ignore"):
                scores = tiles(items)
                if not np.vdot(scores, scores) < LARGEST:
                    checked(self.scorer.items, "item_vectors")
            return scores

        return tile
