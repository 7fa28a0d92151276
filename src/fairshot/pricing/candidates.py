"""The pairs that a change of prices could bring into a list. Their number grows with k, not with the pool."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from fairshot.arrays import Flags, Floats, Ints, Sparse, entry_rows, row_sizes
from fairshot.pricing.forecast import LEAST_REACH, REACH, Forecast, Outcome
from fairshot.pricing.kernels import price_candidates
from fairshot.pricing.prices import Prices
from fairshot.ranking.engine import Ranked, rank
from fairshot.ranking.kernels.pairs import among, list_products, pair_products
from fairshot.ranking.scorer import Tiles

_PRICED_SLOTS = 0.25  # Where few items are priced, their fair share is of this part of the slots.


@dataclass(frozen=True)
class Candidates:
    """A scorer whose columns are places in each user's run of pairs."""

    pairs: Sparse  # With the unpriced scores.
    draws: Floats
    chances: Floats
    terms: Floats | None = None
    leans: Floats | None = None
    cap = None

    @property
    def shape(self) -> tuple[int, int]:
        return self.pairs.shape[0], int(row_sizes(self.pairs).max(initial=1))

    def tiles(self, user_rows: Ints) -> Tiles:
        assert self.terms is not None
        assert self.leans is not None
        pairs = self.pairs
        starts = pairs.indptr[user_rows[0] : user_rows[-1] + 2]
        tile = np.full((len(user_rows), np.diff(starts).max(initial=1)), np.nan, np.float32)
        price_candidates(starts, self.leans[user_rows], pairs.indices, pairs.data, self.draws, self.terms, tile)
        return lambda places: np.ascontiguousarray(tile[:, places])

    def outcome(self, forecast: Forecast, prices: Prices) -> Outcome:
        """Of the lists that these prices draw from the candidates."""
        priced = replace(self, terms=prices.terms().T.copy(), leans=forecast.users.leans_under(prices))
        k = forecast.task.k
        cap = forecast.task.pool.cap
        places = rank(priced, REACH * k if cap else k).columns
        if cap:
            items = np.r_[self.pairs.indices, -1][np.where(places < 0, -1, self.pairs.indptr[:-1, None] + places)]
            kept = cap.places(items, k)
            places = np.where(kept < 0, -1, np.take_along_axis(places, kept, axis=1))
        return forecast.of_places(self.pairs.indptr[:-1].astype(np.int64), places, self.pairs.indices, self.chances)


class CandidateFinder:
    """A user's candidates are their best items, and the priced items for which their list is among the nearest."""

    def __init__(self, forecast: Forecast, priced_items: Ints) -> None:
        self._forecast = forecast
        self._items = priced_items
        columns = np.searchsorted(forecast.shortlist, priced_items)
        self._by_item = forecast.scores.for_items(columns).transposed()
        self._excluded_by_item = forecast.excluded[:, columns].T.tocsr()
        self._shape = users, items = forecast.scores.shape[0], len(forecast.task.pool.rows)
        share = max(1 / items, _PRICED_SLOTS / len(priced_items))
        self._users_an_item = int(REACH * forecast.task.k * users * share) + LEAST_REACH

    def around(self, prices: Prices, lists: Ranked, scores: Floats) -> Candidates:
        """From the true lists of `list_length` under these prices, and their entries' unpriced scores."""
        users = self._forecast.users
        shape = self._shape
        k = self._forecast.task.k
        ends = np.where(lists.lengths >= k, lists.scores[:, k - 1], 0)
        user_side, item_side = users.price_columns(prices)
        user_side = np.column_stack([user_side, -ends])
        item_side = (np.insert(item_side, item_side.shape[1], 1, axis=1) / prices.terms()[0][:, None])[self._items]
        nearest = rank(self._by_item.plus(item_side, user_side), self._users_an_item, excluded=self._excluded_by_item)
        unpriced = nearest.scores - list_products(nearest.columns, item_side, user_side)
        found = nearest.columns >= 0
        starts = np.cumsum(np.bincount(self._items + 1, nearest.lengths, shape[1] + 1), dtype=np.int32)
        theirs = sparse.csc_array((unpriced[found], nearest.columns[found], starts), shape).tocsr()
        own = (lists.columns >= 0) & ~among(lists.columns, theirs)
        own_sizes = own.sum(axis=1)
        is_own = np.repeat(np.tile([True, False], shape[0]), np.column_stack([own_sizes, row_sizes(theirs)]).ravel())
        values = _interleaved(is_own, scores[own], theirs.data)
        columns = _interleaved(is_own, lists.columns[own], theirs.indices)
        pairs = sparse.csr_array(
            (values, columns, theirs.indptr + np.r_[0, np.cumsum(own_sizes)].astype(np.int32)), shape
        )
        chances = users.chances_of(pairs.data, entry_rows(pairs), pairs.indices)
        return Candidates(pairs, pair_products(pairs, *users.draws), chances)


def _interleaved(from_first: Flags, first: NDArray[Any], second: NDArray[Any]) -> NDArray[Any]:
    values = np.empty(len(from_first), first.dtype)
    values[from_first] = first
    values[~from_first] = second
    return values
