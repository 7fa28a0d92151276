"""Scorers: whatever gives a block of users their scores for the pool."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import numpy as np
from scipy import sparse

from fairshot.arrays import Floats, Ints, Sparse, column_sizes, scaled_rows
from fairshot.ranking import workers
from fairshot.ranking.simd import GROUP
from fairshot.ranking.sparse_kernels import Rows, add_terms, fill_profiles

Tiles = Callable[[slice], Floats]

USER_BLOCK = 256
ITEM_BLOCK = 4000  # Not a power of two, where the rows of a tile would compete for the same cache sets.


class Scorer(Protocol):
    """What the engine ranks."""

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of users and items."""

    def tiles(self, user_rows: Ints) -> Tiles:
        """A function from a range of items to these users' scores, as a new C-ordered float32 array.

        An item that scores NaN is never listed, nor is one past the end of a tile that stops short.
        """


@dataclass(frozen=True)
class Table:
    """Scores that are already worked out, for samples small enough to hold."""

    scores: Floats

    @property
    def shape(self) -> tuple[int, int]:
        return self.scores.shape[0], self.scores.shape[1]

    def tiles(self, user_rows: Ints) -> Tiles:
        return lambda items: np.ascontiguousarray(self.scores[user_rows, items], np.float32)


@dataclass(frozen=True)
class Terms:
    """Sparse scores, `history @ features @ items.T`. The first product, far larger than its factors, is never kept."""

    history: Sparse  # Users × past items.
    features: Sparse  # Past items × features.
    items: Sparse  # Items × features.

    @cached_property
    def arrays(self) -> list[Rows]:
        """The three matrices in the one set of types that the kernels are compiled for."""
        return [
            (
                matrix.indptr.astype(np.int64),
                np.require(matrix.indices, np.int32, "W"),
                np.require(matrix.data, np.float32, "W"),
            )
            for matrix in (self.history, self.features, self.items)
        ]


@dataclass(frozen=True)
class Product:
    """`users @ items.T`, plus any sparse terms. All values are float32."""

    users: Floats
    items: Floats
    terms: Terms | None = None

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.users), len(self.items)

    def tiles(self, user_rows: Ints) -> Tiles:
        users, terms = self.users[user_rows], self.terms
        if terms is None:
            return lambda items: users @ self.items[items].T
        history, features, item_features = terms.arrays
        profiles = np.zeros((-(-len(users) // GROUP), terms.features.shape[1], GROUP), np.float32)
        fill_profiles(user_rows.astype(np.int64), history, features, profiles)

        def tile(items: slice) -> Floats:
            scores = users @ self.items[items].T
            add_terms(profiles, item_features, items.start or 0, scores)
            return scores

        return tile

    def table(self, user_rows: Ints) -> Floats:
        """These users' scores for every item."""
        scores = np.empty((len(user_rows), len(self.items)), np.float32)

        def fill(block: slice) -> None:
            scores[block] = self.tiles(user_rows[block])(slice(None))

        workers.each(fill, workers.blocks(len(user_rows), USER_BLOCK))
        return scores

    def moments(self) -> tuple[Floats, Floats]:
        """The mean and the standard deviation of each user's scores."""
        centre = self.items.mean(axis=0, dtype=np.float64)
        covariance = (self.items - centre).T @ (self.items - centre) / len(self.items)

        def of_block(block: slice) -> Floats:
            if self.terms is None:
                users = self.users[block].astype(np.float64)
                return np.array([users @ centre, ((users @ covariance) * users).sum(axis=1)])
            tiles = map(self.tiles(np.arange(block.start, block.stop)), workers.blocks(len(self.items), ITEM_BLOCK))
            sums = [
                (tile.sum(axis=1, dtype=np.float64), np.square(tile).sum(axis=1, dtype=np.float64)) for tile in tiles
            ]
            mean, square = np.sum(sums, axis=0) / len(self.items)
            return np.array([mean, square - mean**2])

        mean, variance = np.hstack(workers.each(of_block, workers.blocks(len(self.users), USER_BLOCK)))
        return mean, np.sqrt(np.maximum(variance, 0))

    def for_users(self, rows: Ints) -> "Product":
        """The scorer of some users alone."""
        terms = self.terms and replace(self.terms, history=self.terms.history[rows])
        return Product(self.users[rows], self.items, terms)

    def for_items(self, rows: Ints) -> "Product":
        """The scorer of some items alone."""
        if self.terms is None:
            return Product(self.users, self.items[rows])
        items = self.terms.items[rows]
        used = np.flatnonzero(column_sizes(items))
        return Product(
            self.users, self.items[rows], Terms(self.terms.history, self.terms.features[:, used], items[:, used])
        )

    def scaled(self, *, users: Floats | None = None, items: Floats | None = None) -> "Product":
        """Each score times its user's factor and its item's."""
        by_user = np.ones(len(self.users), np.float32) if users is None else users.astype(np.float32)
        by_item = np.ones(len(self.items), np.float32) if items is None else items.astype(np.float32)
        terms = self.terms and Terms(
            scaled_rows(self.terms.history, by_user), self.terms.features, scaled_rows(self.terms.items, by_item)
        )
        return Product(self.users * by_user[:, None], self.items * by_item[:, None], terms)

    def plus(self, users: Floats, items: Floats) -> "Product":
        """This scorer with `users @ items.T` added, as further columns."""
        sides = (
            np.column_stack([old, new.astype(np.float32)]) for old, new in ((self.users, users), (self.items, items))
        )
        return Product(next(sides), next(sides), self.terms)

    def with_average_user(self) -> "Product":
        """This scorer with one more user, who scores each item as the others do on average."""
        users = np.vstack([self.users, self.users.mean(axis=0, dtype=np.float64).astype(np.float32)])
        if self.terms is None:
            return Product(users, self.items)
        average = sparse.csr_array(self.terms.history.sum(axis=0)[None] / np.float32(len(self.users)))
        history = sparse.csr_array(sparse.vstack([self.terms.history, average]))
        return Product(users, self.items, replace(self.terms, history=history))
