"""What lists are expected to give users and items, by the calibrated chances of a sample of users."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fairshot.arrays import Flags, Floats, Ints, entry_rows, placed
from fairshot.metrics.hits import discount
from fairshot.metrics.ndcg import ideal_dcg
from fairshot.metrics.validation import GROUPS
from fairshot.pricing.kernels import add_gains
from fairshot.pricing.prices import Prices, Scaled
from fairshot.pricing.task import Task, visitors
from fairshot.ranking import workers
from fairshot.ranking.engine import Ranked, rank
from fairshot.ranking.kernels.pairs import list_products
from fairshot.ranking.scorer import USER_BLOCK, Product
from fairshot.ranking.tables import Stored

_SLOTS_AN_ITEM = 200
_FEWEST_USERS = 8192
_MOST_SLOTS = 2**22
_MOST_STORED = 2**26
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

    Where only new items can gain, an old one that is in nobody's list never will be. The `shortlist` leaves those out,
    and `scores` has its columns alone.
    """

    def __init__(self, users: Scaled, task: Task, *, new_only: bool = False, everyone: bool = False) -> None:
        self.task = task
        # More users than will come would add little.
        enough = min(enough_users(len(task.pool.rows), task.k), max(_FEWEST_USERS, round(task.traffic.visits.sum())))
        self._rows, self._visits = visitors(task.traffic.visits, len(users.ends) if everyone else enough, task.seed)
        self.users = users.for_users(self._rows)
        self.shortlist = np.arange(len(task.pool.rows))
        self.excluded = task.excluded[self._rows]
        scorer = self.users.scorer
        if new_only and not task.pool.new.all():
            listed = rank(scorer, task.k, excluded=self.excluded).columns
            self.shortlist = np.union1d(listed[listed >= 0], np.flatnonzero(task.pool.new))
            self.excluded = self.excluded[:, self.shortlist]
            scorer = scorer.for_items(self.shortlist)
        self.scores = Stored.of(scorer) if np.prod(scorer.shape) <= _MOST_STORED else scorer
        ranks = np.arange(1, task.k + 1)
        self._by_rank = discount(ranks), np.searchsorted(task.cutoffs, ranks)
        matched = 1e-30 - self._visits @ np.expm1(-self.users.matches)
        ideals = [ideal_dcg(self.users.matches + 1, cutoff) for cutoff in task.cutoffs]
        self._weights = 1 / (matched * np.column_stack(ideals))
        self.free_lists = self._ranked(self.scores, task.k)
        self.free = self.of_lists(self.free_lists.columns, self.free_lists.scores)

    @cached_property
    def audiences(self) -> Floats:
        """The matches that each item of the shortlist is expected to have; next to none for any other."""

        def of_block(block: slice) -> Floats:
            rows = np.arange(block.start, block.stop)
            chances = self.users.chances_of(self.scores.tiles(rows)(slice(None)), rows[:, None], self.shortlist)
            chances[entry_rows(self.excluded[block]), self.excluded[block].indices] = 0
            matches: Floats = self._visits[block].astype(np.float32) @ np.nan_to_num(chances, copy=False)
            return matches

        sums = np.sum(workers.each(of_block, self._blocks()), axis=0, dtype=np.float64)
        return placed(sums, self.shortlist, len(self.task.pool.rows)).clip(1e-12)

    def _ranked(self, scores: Product | Stored, length: int) -> Ranked:
        lists = rank(scores, length, excluded=self.excluded)
        lists.columns[:] = np.r_[self.shortlist, -1].take(lists.columns)
        return lists

    def priced_lists(self, prices: Prices, length: int) -> tuple[Ranked, Floats]:
        """The sample's true lists, and the unpriced score of each entry."""
        factors = prices.terms()[0]
        users, items = self.users.price_columns(prices)
        lists = self._ranked(
            self.scores.scaled(items=factors[self.shortlist]).plus(users, items[self.shortlist]), length
        )
        return lists, (lists.scores - list_products(lists.columns, users, items)) / factors.take(lists.columns)

    def of_scorer(self, scorer: Product) -> Outcome:
        """The outcome of the lists of any scorer of the task's users, if the shortlist is the whole pool."""
        columns = rank(scorer, self.task.k, user_rows=self._rows, excluded=self.excluded).columns

        def listed(block: slice) -> Floats:
            scores = self.scores.tiles(np.arange(block.start, block.stop))(slice(None))
            return np.take_along_axis(scores, columns[block], axis=1)

        return self.of_lists(columns, np.vstack(workers.each(listed, self._blocks())))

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

    def _blocks(self) -> list[slice]:
        users, items = self.scores.shape
        return workers.blocks(users, min(USER_BLOCK, max(16, _TILE_CELLS // items)))
