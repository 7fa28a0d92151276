"""Scorers: whatever gives a block of users their scores for the pool."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Protocol

import numpy as np
from scipy import sparse

from fairshot.arrays import Floats, Ints, Sparse, column_sizes, entry_rows, scaled_rows, with_data
from fairshot.errors import FairshotError
from fairshot.ranking import workers
from fairshot.ranking.caps import Cap
from fairshot.ranking.kernels.pairs import pair_products, values_at
from fairshot.ranking.kernels.single import products
from fairshot.ranking.kernels.terms import Rows, add_terms, pair_terms, profiles_of
from fairshot.ranking.moments import exact_moments, sampled_moments, stratified
from fairshot.state import State

Tiles = Callable[[slice], Floats]

_LARGEST_PRODUCT = 1e34
_HEAVIEST_USER = 3  # Times the 99th percentile of the vectors' sizes.
USER_BLOCK = 256
ITEM_BLOCK = 4000  # Not a power of two, where the rows of a tile would compete for the same cache sets.


class Scorer(Protocol):
    """What the engine ranks."""

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of users and items."""

    @property
    def cap(self) -> Cap | None:
        """The limit for each provider in a list, if there is one."""

    def tiles(self, user_rows: Ints) -> Tiles:
        """A function from a range of items to these users' scores, as a new C-ordered float32 array.

        An item that scores NaN is never listed, nor is one past the end of a tile that stops short.
        """


@dataclass(frozen=True)
class Terms(State):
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

    def at(self, pairs: Sparse) -> Floats:
        """The scores at the entries of a users × items matrix, with no table of all the others."""
        values = np.zeros(pairs.nnz, np.float32)
        history, features, items = self.arrays
        starts = pairs.indptr.astype(np.int64)
        columns = np.require(pairs.indices, np.int32, "W")

        def fill(block: slice) -> None:
            profile = np.zeros(self.features.shape[1], np.float32)
            pair_terms(block.start, block.stop, starts, columns, history, features, items, profile, values)

        workers.each(fill, workers.blocks(pairs.shape[0], USER_BLOCK))
        return values


@dataclass(frozen=True)
class Product(State):
    """The scorer that every model and method gives: `users @ items.T`, plus any sparse terms.

    Args:
        users: Users × width. Values are kept as float32.
        items: Items × width.
        terms: Sparse scores to add.
        offers: Users × items. Only its pairs can be listed, and its values are added to their scores.
        pairs: Users × items, with values to add.
        cap: A limit for each provider, which every list of this scorer keeps to.
    """

    users: Floats
    items: Floats
    terms: Terms | None = None
    offers: Sparse | None = None
    pairs: Sparse | None = None
    cap: Cap | None = None

    def __post_init__(self) -> None:
        for side in "users", "items":
            object.__setattr__(self, side, np.asarray(getattr(self, side), np.float32))
        # The kernels do not check their bounds.
        fits = self.users.ndim == 2 and self.items.shape[1:] == self.users.shape[1:]
        if terms := self.terms:
            past, features = terms.features.shape
            fits &= (terms.history.shape, terms.items.shape) == ((len(self.users), past), (len(self.items), features))
        fits &= self.cap is None or self.cap.providers.shape[0] == len(self.items)
        if not fits or any(matrix.shape != self.shape for matrix in self._by_pair):
            raise FairshotError(f"A scorer's arrays do not fit together: {self.users.shape} and {self.items.shape}.")

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.users), len(self.items)

    @property
    def is_dense(self) -> bool:
        """Whether the two matrices are all there is."""
        return self.terms is None and not self._by_pair

    @property
    def _by_pair(self) -> list[Sparse]:
        return [matrix for matrix in (self.offers, self.pairs) if matrix is not None]

    def _changed(
        self, change: Callable[[Sparse], Sparse], users: Floats, items: Floats, terms: Terms | None
    ) -> Product:
        """A scorer with these parts, and with the same change made to the offers and the pairs."""
        offers, pairs = (None if matrix is None else change(matrix) for matrix in (self.offers, self.pairs))
        return Product(users, items, terms, offers, pairs, self.cap)

    def tiles(self, user_rows: Ints, *, offered_only: bool = True) -> Tiles:
        users = self.users[user_rows]
        terms = self.terms
        offers = None if self.offers is None else self.offers[user_rows]
        pairs = None if self.pairs is None else self.pairs[user_rows]
        if terms:
            history, features, item_features = terms.arrays
            slots, profiles = profiles_of(user_rows.astype(np.int64), history, features, terms.features.shape[1])

        def tile(items: slice) -> Floats:
            scores = products(users, self.items[items])
            if terms:
                add_terms(slots, profiles, item_features, items.start or 0, scores)
            if pairs is not None:
                added = pairs[:, items]
                scores[entry_rows(added), added.indices] += added.data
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
        """These users' scores for every item, offered or not.

        Args:
            user_rows: The users.
        """
        scores = np.empty((len(user_rows), len(self.items)), np.float32)

        def fill(block: slice) -> None:
            scores[block] = self.tiles(user_rows[block], offered_only=False)(slice(None))

        workers.each(fill, workers.blocks(len(user_rows), USER_BLOCK))
        return scores

    def at(self, pairs: Sparse) -> Floats:
        """The scores at the entries of a matrix, offered or not.

        Args:
            pairs: Users × items.
        """
        scores = pair_products(pairs, self.users, self.items)
        if self.terms:
            scores += self.terms.at(pairs)
        for matrix in self._by_pair:
            scores += matrix.data if matrix is pairs else values_at(matrix, pairs)
        return scores

    def times(self, matrix: Floats) -> Floats:
        """scores @ matrix, without the scores.

        Args:
            matrix: It has a row for each item.
        """
        result: Floats = self.users @ (self.items.T @ matrix)
        if terms := self.terms:
            result += terms.history @ (terms.features @ (terms.items.T @ matrix))
        return sum((added @ matrix for added in self._by_pair), result)

    def transposed_times(self, matrix: Floats) -> Floats:
        """scores.T @ matrix, without the scores.

        Args:
            matrix: It has a row for each user.
        """
        result: Floats = self.items @ (self.users.T @ matrix)
        if terms := self.terms:
            result += terms.items @ (terms.features.T @ (terms.history.T @ matrix))
        return sum((added.T @ matrix for added in self._by_pair), result)

    @property
    def is_finite(self) -> bool:
        """Whether no score can be NaN or overflow."""
        peaks = [float(np.maximum(side.max(initial=0), -side.min(initial=0))) for side in (self.users, self.items)]
        sparse_parts = [self.terms.history, self.terms.features, self.terms.items] if self.terms else []
        return peaks[0] * peaks[1] < _LARGEST_PRODUCT and all(np.isfinite(part.data).all() for part in sparse_parts)

    @cached_property
    def moments(self) -> tuple[Floats, Floats]:
        """The mean and the standard deviation of each user's scores; with sparse terms, on a sample of many items."""
        if self.terms:
            rows, weights = stratified(self.items)
            some = self if len(rows) == len(self.items) else self.for_items(rows)
            return sampled_moments(some.table, len(self.users), weights)
        added = self._by_pair
        return exact_moments(self.users, self.items, sparse.csr_array(sum(added[1:], added[0])) if added else None)

    def standardised(self) -> Product:
        """The same lists from scores of mean 0 and spread 1 for each user."""
        mean, spread = self.moments
        factors = inverse_spreads(spread)
        return self.scaled(users=factors).plus(-mean * factors, np.ones(len(self.items)))

    def transposed(self) -> Product:
        """The scorer that ranks users for each item."""
        terms = self.terms and Terms(self.terms.items, self.terms.features.T.tocsr(), self.terms.history)
        return replace(self, cap=None)._changed(lambda matrix: matrix.T.tocsr(), self.items, self.users, terms)

    def for_users(self, rows: Ints) -> Product:
        """The scorer of some users alone.

        Args:
            rows: Their rows.
        """
        terms = self.terms and replace(self.terms, history=self.terms.history[rows])
        return self._changed(lambda matrix: matrix[rows], self.users[rows], self.items, terms)

    def with_users(self, users: Floats, history: Sparse | None) -> Product:
        """The same items for other users, who have no offers and no pairs.

        Args:
            users: Their vectors.
            history: Their side of any sparse terms.
        """
        terms = replace(self.terms, history=history) if self.terms and history is not None else None
        return Product(users, self.items, terms, cap=self.cap)

    def for_items(self, rows: Ints) -> Product:
        """The scorer of some items alone.

        Args:
            rows: Their rows.
        """
        terms = self.terms
        if terms:
            items = terms.items[rows]
            used = np.flatnonzero(column_sizes(items))
            terms = Terms(terms.history, terms.features[:, used], items[:, used])
        some = replace(self, cap=None)._changed(lambda matrix: matrix[:, rows], self.users, self.items[rows], terms)
        return replace(some, cap=self.cap.for_items(rows)) if self.cap else some

    def scaled(self, *, users: Floats | None = None, items: Floats | None = None) -> Product:
        """Each score times its user's factor and its item's.

        Args:
            users: A factor for each user.
            items: A factor for each item.
        """
        scorer = self
        if users is not None:
            terms = scorer.terms and replace(scorer.terms, history=scaled_rows(scorer.terms.history, users))
            vectors = scorer.users * users.astype(np.float32)[:, None]
            scorer = scorer._changed(partial(scaled_rows, factors=users), vectors, scorer.items, terms)
        if items is not None:
            terms = scorer.terms and replace(scorer.terms, items=scaled_rows(scorer.terms.items, items))
            factors = items.astype(np.float32)
            scorer = scorer._changed(
                lambda matrix: with_data(matrix, matrix.data * factors[matrix.indices]),
                scorer.users,
                scorer.items * factors[:, None],
                terms,
            )
        return scorer

    def plus(self, users: Floats, items: Floats) -> Product:
        """This scorer with `users @ items.T` added, as further columns.

        Args:
            users: A value or a row for each user.
            items: The same for each item.
        """
        sides = (
            np.column_stack([old, new.astype(np.float32, copy=False)])
            for old, new in ((self.users, users), (self.items, items))
        )
        return replace(self, users=next(sides), items=next(sides))

    def average_user(self, rows: Ints) -> Product:
        """The scorer of one user, who scores each item as these do on average. No one huge vector decides it."""
        sizes = np.maximum(self.users.max(axis=1), -self.users.min(axis=1))[rows]
        limit = _HEAVIEST_USER * np.quantile(sizes, 0.99, method="lower") if self.is_dense else np.inf
        shares = np.divide(limit, sizes, out=np.ones(len(rows)), where=sizes > limit) / len(rows)
        weights = sparse.csr_array((shares.astype(np.float32), rows, [0, len(rows)]), (1, len(self.users)))
        terms = self.terms and replace(self.terms, history=(weights @ self.terms.history).sorted_indices())
        return self._changed(
            lambda matrix: (weights @ matrix).sorted_indices(), weights @ self.users, self.items, terms
        )


def stacked(parts: Sequence[Product]) -> Product:
    """The users of scorers that have the same items, one scorer's after another's."""
    first = parts[0]
    terms = first.terms and replace(first.terms, history=_vstack([part.terms.history for part in parts if part.terms]))
    offers = [part.offers for part in parts if part.offers is not None]
    pairs = None
    if any(part.pairs is not None for part in parts):
        pairs = _vstack([sparse.csr_array(one.shape, dtype="f4") if one.pairs is None else one.pairs for one in parts])
    users = np.vstack([part.users for part in parts])
    return Product(users, first.items, terms, _vstack(offers) if offers else None, pairs, parts[-1].cap)


def _vstack(matrices: Sequence[Sparse]) -> Sparse:
    return sparse.csr_array(sparse.vstack(matrices, format="csr"))


def inverse_spreads(spreads: Floats) -> Floats:
    """1 / spread, or 0 for a user whose scores differ by rounding alone."""
    real = spreads > 1e-6 * np.median(spreads) + 1e-30
    return np.where(real, 1 / np.where(real, spreads, 1), 0)


def of_offers(scores: Sparse) -> Product:
    """The scorer of a table of candidates. To the methods, every other pair scores a little below the user's last."""
    rows = entry_rows(scores)
    low = np.full(scores.shape[0], np.inf, np.float32)
    np.minimum.at(low, rows, scores.data)
    high = np.full(scores.shape[0], -np.inf, np.float32)
    np.maximum.at(high, rows, scores.data)
    # The second best, so that one huge score cannot squeeze the others together.
    below = scores.data < high[rows]
    high = np.minimum(low, high)
    np.maximum.at(high, rows[below], scores.data[below])
    listed = low <= high
    low = np.where(listed, low, 0)
    high = np.where(listed, high, 0)
    floor = low - np.where(high > low, (high - low) / 4, np.abs(low) + 1) * listed
    offers = with_data(scores, scores.data - floor[rows])
    return Product(floor[:, None], np.ones((scores.shape[1], 1), np.float32), offers=offers)
