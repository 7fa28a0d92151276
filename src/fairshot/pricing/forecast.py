"""What lists are expected to give users and items, by the calibrated chances of a sample of users."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fairshot.arrays import Flags, Floats, Ints, Sparse, entry_rows, pattern, placed, sample
from fairshot.metrics.hits import discount
from fairshot.metrics.ndcg import ideal_dcg
from fairshot.metrics.validation import GROUPS
from fairshot.pricing.kernels import add_gains
from fairshot.pricing.prices import Prices, Scaled
from fairshot.pricing.task import Task, visitors
from fairshot.ranking import workers
from fairshot.ranking.engine import Ranked, merged_lists, rank
from fairshot.ranking.kernels.pairs import list_products, values_at
from fairshot.ranking.scorer import USER_BLOCK, Product
from fairshot.ranking.tables import Stored

_SLOTS_AN_ITEM = 200
_FEWEST_USERS = 8192
_MOST_SLOTS = 2**22
_MOST_STORED = 2**26
_STORED_MARGIN = 1.1  # A sample's size is only about what was asked for.
_FEWEST_STORED = 2048
_MOST_AMONG_OLD = 2**14  # New items then have so few of the slots that no sample would steady each one's share.
_CELLS_FOR_OLD = 2**23
# A user has this many times k candidates of their own, and a priced item as many times a fair share of users.
REACH = 2
LEAST_REACH = 8
_TILE_CELLS = 2**22
_PARTS = 4
_LEAST_NET = 0.1


def enough_users(items: int, k: int) -> int:
    """For each item's exposure and expected MDG to be steady."""
    return min(max(_FEWEST_USERS, _SLOTS_AN_ITEM * items // k), _MOST_SLOTS // k)


@dataclass(frozen=True)
class Outcome:
    """What one set of lists is expected to give, for all users together."""

    hits: Floats  # By item, as are the next two.
    gains: Floats
    exposure: Floats
    by_item: Floats  # Items × measures: each one's part in the accuracy.
    new: Flags

    @cached_property
    def accuracy(self) -> Floats:
        """By measure."""
        totals: Floats = self.by_item.sum(axis=0)
        return totals

    def loss(self, before: Outcome) -> Floats:
        """The share of each measure that is lost."""
        return (before.accuracy - self.accuracy) / (before.accuracy + 1e-30)

    def change(self, before: Outcome) -> Floats:
        """The size of that loss or gain. Where the two cancel, it is still a part of what moves between items."""
        moved: Floats = np.abs(self.by_item - before.by_item).sum(axis=0) / (2 * before.accuracy + 1e-30)
        return np.maximum(np.abs(self.loss(before)), _LEAST_NET * moved + 1e-9)


class Forecast:
    """The sample, its unpriced scores, and `free`, the outcome of its lists with no prices.

    Where only new items are priced, the old ones keep their order. So each user's best are found once, and `scores` has
    the columns of the `shortlist` alone: the new items.
    """

    def __init__(self, users: Scaled, task: Task, *, new_only: bool = False, everyone: bool = False) -> None:
        self.task = task
        self.shortlist = np.flatnonzero(task.pool.new) if new_only else np.arange(len(task.pool.rows))
        # More users than will come would add little.
        enough = min(enough_users(len(task.pool.rows), task.k), max(_FEWEST_USERS, round(task.traffic.visits.sum())))
        if new_only and users.scorer.offers is None:
            enough = min(enough, max(_FEWEST_STORED, _MOST_STORED // len(self.shortlist)))
        if len(self.shortlist) < len(task.pool.rows):
            enough = min(enough, _MOST_AMONG_OLD)
        self._rows, self._visits = visitors(task.traffic.visits, len(users.ends) if everyone else enough, task.seed)
        self.users = users.for_users(self._rows)
        self.list_length = REACH * task.k + LEAST_REACH
        self.excluded = self._all_excluded = task.excluded[self._rows]
        scorer = self.users.scorer
        self._old: Ranked | None = None
        if len(self.shortlist) < len(task.pool.rows):
            self._old = rank(scorer, self.list_length, excluded=self.excluded)
            self._old.scores[task.pool.new[self._old.columns]] = -np.inf
            self.excluded = self.excluded[:, self.shortlist]
            scorer = scorer.for_items(self.shortlist)
        stored = scorer.offers is None and np.prod(scorer.shape) <= _STORED_MARGIN * _MOST_STORED
        self.scores = Stored.of(scorer) if stored else scorer
        ranks = np.arange(1, task.k + 1)
        self._by_rank = discount(ranks), np.searchsorted(task.cutoffs, ranks)
        matched = 1e-30 - self._visits @ np.expm1(-self.users.matches)
        ideals = [ideal_dcg(self.users.matches + 1, cutoff) for cutoff in task.cutoffs]
        self._weights = 1 / (matched * np.column_stack(ideals))
        self.free_lists = self._ranked(self.scores, task.k)
        self.free = self.of_lists(self.free_lists.columns, self.free_lists.scores)

    @cached_property
    def audiences(self) -> Floats:
        """The matches that each item is expected to have; next to none for an old one that is in no list."""
        size = len(self.task.pool.rows)
        everyone = np.arange(len(self._rows))
        matches = placed(self._matches(self.scores, self.shortlist, everyone, self.excluded), self.shortlist, size)
        if self._old is not None:  # They only set the pool's mean, so a few users will do.
            old = np.flatnonzero((self.free.exposure > 0) & ~self.task.pool.new)
            rows = sample(everyone, max(USER_BLOCK, _CELLS_FOR_OLD // max(len(old), 1)), self.task.seed)
            some = self._matches(self.users.scorer.for_items(old), old, rows, self._all_excluded[:, old])
            matches[old] = np.maximum(some * self._visits.sum() / self._visits[rows].sum(), self.free.hits[old])
        return matches.clip(1e-12)

    def _matches(self, scores: Product | Stored, columns: Ints, users: Ints, excluded: Sparse) -> Floats:
        """Of these columns of the pool, among these users."""
        if isinstance(scores, Product) and scores.offers is not None:
            some = scores.for_users(users)
            offers = some.offers
            assert offers is not None
            owners = users[entry_rows(offers)]
            chances = self.users.chances_of(some.at(offers), owners, columns[offers.indices])
            chances *= self._visits[owners] * (values_at(pattern(excluded[users]), offers) == 0)
            return np.bincount(offers.indices, chances, len(columns)).astype(np.float64)

        def of_block(block: slice) -> Floats:
            rows = users[block]
            chances = self.users.chances_of(scores.tiles(rows)(slice(None)), rows[:, None], columns)
            closed = excluded[rows]
            chances[entry_rows(closed), closed.indices] = 0
            matches: Floats = self._visits[rows].astype(np.float32) @ chances
            return matches

        sums: Floats = np.sum(workers.each(of_block, _blocks(len(users), len(columns))), axis=0, dtype=np.float64)
        return sums

    def _ranked(self, scores: Product | Stored, length: int) -> Ranked:
        lists = rank(scores, length, excluded=self.excluded)
        lists.columns[:] = np.r_[self.shortlist, -1].take(lists.columns)
        if self._old is None:
            return lists
        return merged_lists(self._old, lists, min(length, len(self.task.pool.rows)), self.task.pool.cap)

    def priced_lists(self, prices: Prices) -> tuple[Ranked, Floats]:
        """The sample's true lists of `list_length`, and the unpriced score of each entry."""
        factors = prices.terms()[0]
        users, items = self.users.price_columns(prices)
        priced = self.scores.scaled(items=factors[self.shortlist]).plus(users, items[self.shortlist])
        lists = self._ranked(priced, self.list_length)
        return lists, (lists.scores - list_products(lists.columns, users, items)) / factors.take(lists.columns)

    def of_scorer(self, scorer: Product) -> Outcome:
        """The outcome of the lists of any scorer of the task's users, if the shortlist is the whole pool."""
        columns = rank(scorer, self.task.k, user_rows=self._rows, excluded=self.excluded).columns

        def listed(block: slice) -> Floats:
            scores = self.scores.tiles(np.arange(block.start, block.stop))(slice(None))
            return np.take_along_axis(scores, columns[block], axis=1)

        return self.of_lists(columns, np.vstack(workers.each(listed, _blocks(*self.scores.shape))))

    def of_lists(self, columns: Ints, scores: Floats) -> Outcome:
        """The outcome of lists that are already ranked, from each entry's unpriced score."""
        users = np.arange(len(columns))
        chances = self.users.chances_of(np.where(columns < 0, 0, scores), users[:, None], columns)
        places = np.where(columns < 0, -1, np.arange(columns.shape[1], dtype=np.int32))
        return self.of_places(users * columns.shape[1], places, columns.ravel(), chances.ravel())

    def of_places(self, starts: Ints, places: Ints, columns: Ints, chances: Floats) -> Outcome:
        """The outcome of lists of places in each user's run of pairs."""

        def summed(users: slice) -> Floats:
            sums = np.zeros((len(self.task.pool.rows), 2 + len(self.task.cutoffs) + GROUPS))
            by_user = self._weights[users], self.users.groups[users], self._visits[users]
            add_gains(starts[users], places[users], (columns, chances), self._by_rank, by_user, sums)
            return sums

        sums = np.sum(workers.each(summed, workers.blocks(len(places), -(-len(places) // _PARTS))), axis=0)
        hits, gains, exposure = sums[:, :3].T
        by_group = sums[:, -GROUPS:]
        accuracy = np.column_stack([sums[:, 3:-GROUPS], by_group.sum(axis=1), gains, by_group])
        return Outcome(hits, gains, exposure, accuracy, self.task.pool.new)


def _blocks(users: int, items: int) -> list[slice]:
    return workers.blocks(users, min(USER_BLOCK, max(16, _TILE_CELLS // max(items, 1))))
