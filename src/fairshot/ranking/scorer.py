"""Scorers: whatever gives a block of users their scores for the pool."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import numpy as np
from scipy import sparse

from fairshot.arrays import Floats, Ints, Sparse, column_sizes, entry_rows, sample, scaled_rows, with_data
from fairshot.ranking import workers
from fairshot.ranking.kernels.simd import GROUP
from fairshot.ranking.kernels.terms import Rows, add_terms, fill_profiles

Tiles = Callable[[slice], Floats]

_ITEMS_FOR_MOMENTS = 8192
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
    """`users @ items.T`, plus any sparse terms. All values are float32.

    With `offers`, users × items, only the pairs that it has can be listed, and its values are added to their scores.
    """

    users: Floats
    items: Floats
    terms: Terms | None = None
    offers: Sparse | None = None

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.users), len(self.items)

    @property
    def is_dense(self) -> bool:
        """Whether the two matrices are all there is."""
        return self.terms is None and self.offers is None

    def tiles(self, user_rows: Ints, *, offered_only: bool = True) -> Tiles:
        users = self.users[user_rows]
        terms = self.terms
        offers = None if self.offers is None else self.offers[user_rows]
        if terms:
            history, features, item_features = terms.arrays
            profiles = np.zeros((-(-len(users) // GROUP), terms.features.shape[1], GROUP), np.float32)
            fill_profiles(user_rows.astype(np.int64), history, features, profiles)

        def tile(items: slice) -> Floats:
            scores = users @ self.items[items].T
            if terms:
                add_terms(profiles, item_features, items.start or 0, scores)
            if offers is not None:
                offered = offers[:, items]
                cells = entry_rows(offered), offered.indices
                values = scores[cells] + offered.data
                if offered_only:
                    scores.fill(np.nan)
                scores[cells] = values
            return scores

        return tile

    def table(self, user_rows: Ints) -> Floats:
        """These users' scores for every item, offered or not."""
        scores = np.empty((len(user_rows), len(self.items)), np.float32)

        def fill(block: slice) -> None:
            scores[block] = self.tiles(user_rows[block], offered_only=False)(slice(None))

        workers.each(fill, workers.blocks(len(user_rows), USER_BLOCK))
        return scores

    def times(self, matrix: Floats) -> Floats:
        """scores @ matrix, without the scores."""
        result: Floats = self.users @ (self.items.T @ matrix)
        if terms := self.terms:
            result += terms.history @ (terms.features @ (terms.items.T @ matrix))
        return result if self.offers is None else result + self.offers @ matrix

    def transposed_times(self, matrix: Floats) -> Floats:
        """scores.T @ matrix, without the scores."""
        result: Floats = self.items @ (self.users.T @ matrix)
        if terms := self.terms:
            result += terms.items @ (terms.features.T @ (terms.history.T @ matrix))
        return result if self.offers is None else result + self.offers.T @ matrix

    @cached_property
    def moments(self) -> tuple[Floats, Floats]:
        """The mean and the standard deviation of each user's scores; with sparse terms, on a sample of the items."""
        if self.terms and len(self.items) > _ITEMS_FOR_MOMENTS:
            return self.for_items(sample(np.arange(len(self.items)), _ITEMS_FOR_MOMENTS, 0)).moments
        centre = self.items.mean(axis=0, dtype=np.float64)
        # In units of their largest entries, float32 can square the vectors whatever their size.
        unit = float(np.abs(self.items - centre).max()) or 1
        centred = ((self.items - centre) / unit).astype(np.float32)
        covariance = centred.T @ centred / np.float32(len(centred)) if self.is_dense else centred[:0]

        def of_block(block: slice) -> Floats:
            if self.is_dense:
                peaks = np.abs(self.users[block]).max(axis=1) + np.float32(1e-37)
                users = self.users[block] / peaks[:, None]
                variance = np.vecdot(users @ covariance, users) * np.square(unit * peaks.astype(np.float64))
                return np.array([self.users[block] @ centre, variance])
            scores = self.table(np.arange(block.start, block.stop))
            mean = scores.mean(axis=1, dtype=np.float64)
            scores -= mean[:, None].astype(np.float32)
            return np.array([mean, np.vecdot(scores, scores) / scores.shape[1]])

        mean, variance = np.hstack(workers.each(of_block, workers.blocks(len(self.users), USER_BLOCK)))
        return mean, np.sqrt(np.maximum(variance, 0))

    def standardised(self) -> Product:
        """The same lists from scores of mean 0 and spread 1 for each user."""
        mean, spread = self.moments
        factors = inverse_spreads(spread)
        return self.scaled(users=factors).plus(-mean * factors, np.ones(len(self.items)))

    def transposed(self) -> Product:
        """The scorer that ranks users for each item."""
        terms = self.terms and Terms(self.terms.items, self.terms.features.T.tocsr(), self.terms.history)
        return Product(self.items, self.users, terms, None if self.offers is None else self.offers.T.tocsr())

    def for_users(self, rows: Ints) -> Product:
        """The scorer of some users alone."""
        terms = self.terms and replace(self.terms, history=self.terms.history[rows])
        return Product(self.users[rows], self.items, terms, None if self.offers is None else self.offers[rows])

    def for_items(self, rows: Ints) -> Product:
        """The scorer of some items alone."""
        terms = self.terms
        if terms:
            items = terms.items[rows]
            used = np.flatnonzero(column_sizes(items))
            terms = Terms(terms.history, terms.features[:, used], items[:, used])
        return Product(self.users, self.items[rows], terms, None if self.offers is None else self.offers[:, rows])

    def scaled(self, *, users: Floats | None = None, items: Floats | None = None) -> Product:
        """Each score times its user's factor and its item's."""
        scorer = self
        terms = self.terms
        offers = self.offers
        if users is not None:
            terms = terms and replace(terms, history=scaled_rows(terms.history, users))
            offers = None if offers is None else scaled_rows(offers, users)
            scorer = replace(scorer, users=self.users * users.astype(np.float32)[:, None])
        if items is not None:
            terms = terms and replace(terms, items=scaled_rows(terms.items, items))
            offers = (
                None if offers is None else with_data(offers, offers.data * items.astype(np.float32)[offers.indices])
            )
            scorer = replace(scorer, items=self.items * items.astype(np.float32)[:, None])
        return replace(scorer, terms=terms, offers=offers)

    def plus(self, users: Floats, items: Floats) -> Product:
        """This scorer with `users @ items.T` added, as further columns."""
        sides = (
            np.column_stack([old, new.astype(np.float32, copy=False)])
            for old, new in ((self.users, users), (self.items, items))
        )
        return replace(self, users=next(sides), items=next(sides))

    def with_average_user(self) -> Product:
        """This scorer with one more user, who scores each item as the others do on average."""
        users = np.vstack([self.users, self.users.mean(axis=0, dtype=np.float64).astype(np.float32)])
        terms = self.terms and replace(self.terms, history=_with_average_row(self.terms.history))
        return Product(users, self.items, terms, None if self.offers is None else _with_average_row(self.offers))


def _with_average_row(matrix: Sparse) -> Sparse:
    average = np.full(matrix.shape[0], 1 / matrix.shape[0], np.float32) @ matrix
    return sparse.csr_array(sparse.vstack([matrix, sparse.csr_array(average[None])], format="csr"))


def inverse_spreads(spreads: Floats) -> Floats:
    """1 / spread, or 0 for a user whose scores differ by rounding alone."""
    real = spreads > 1e-6 * spreads.mean() + 1e-30
    return np.where(real, 1 / np.where(real, spreads, 1), 0)


def of_offers(scores: Sparse) -> Product:
    """The scorer of a table of candidates. To the methods, every other pair scores a little below the user's last."""
    rows = entry_rows(scores)
    low = np.full(scores.shape[0], np.inf, np.float32)
    high = np.full(scores.shape[0], -np.inf, np.float32)
    np.minimum.at(low, rows, scores.data)
    np.maximum.at(high, rows, scores.data)
    listed = low <= high
    low = np.where(listed, low, 0)
    high = np.where(listed, high, 0)
    floor = low - np.where(high > low, (high - low) / 4, np.abs(low) + 1) * listed
    offers = with_data(scores, scores.data - floor[rows])
    return Product(floor[:, None], np.ones((scores.shape[1], 1), np.float32), offers=offers)
