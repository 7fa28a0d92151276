"""What lists are expected to give users and items, by the calibrated chances of a sample of users."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fairshot.arrays import Floats, Ints, entry_rows, sample
from fairshot.metrics.hits import discount
from fairshot.metrics.ndcg import ideal_dcg
from fairshot.metrics.validation import GROUPS
from fairshot.pricing.kernels import add_gains
from fairshot.pricing.prices import Prices, Scaled
from fairshot.pricing.task import Task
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


def enough_users(items: int, k: int) -> int:
    """For each item's exposure and expected MDG to be steady."""
    return min(max(_FEWEST_USERS, _SLOTS_AN_ITEM * items // k), _MOST_SLOTS // k)


@dataclass(frozen=True)
class Outcome:
    """What one set of lists is expected to give, for all users together."""

    hits: Floats  # By item, as are the next two.
    gains: Floats
    exposure: Floats
    accuracy: Floats  # By measure.
    new_accuracy: Floats  # New items × measures: each one's part.

    def loss(self, before: Outcome) -> Floats:
        """The share of each measure that is lost."""
        return (before.accuracy - self.accuracy) / (before.accuracy + 1e-30)


class Forecast:
    """The sample, its unpriced scores, and `free`, the outcome of its lists with no prices."""

    def __init__(self, users: Scaled, task: Task) -> None:
        self.task = task
        self._rows = sample(np.arange(len(users.ends)), enough_users(len(task.pool.rows), task.k), task.seed)
        self.users = users.for_users(self._rows)
        self.excluded = task.excluded[self._rows]
        self._scale = task.traffic.population / len(self._rows)
        scorer = self.users.scorer
        self.scores = Stored.of(scorer) if np.prod(scorer.shape) <= _MOST_STORED else scorer
        ranks = np.arange(1, task.k + 1)
        self._by_rank = discount(ranks), np.searchsorted(task.cutoffs, ranks)
        matched = 1e-30 - np.expm1(-self.users.matches).sum(dtype=np.float64)
        self._weights = (
            np.column_stack([1 / ideal_dcg(self.users.matches + 1, cutoff) for cutoff in task.cutoffs]) / matched
        )
        lists = rank(self.scores, task.k, excluded=self.excluded)
        self.free = self.of_lists(lists.columns, lists.scores)

    @cached_property
    def audiences(self) -> Floats:
        """The matches that each item is expected to have."""
        items = np.arange(self.scores.shape[1])

        def of_block(block: slice) -> Floats:
            rows = np.arange(block.start, block.stop)
            scores = self.scores.tiles(rows)(slice(None))
            chances = self.users.chances_of(scores, rows[:, None], items)
            chances[entry_rows(self.excluded[block]), self.excluded[block].indices] = 0
            return chances.sum(axis=0, dtype=np.float64, where=~np.isnan(scores))

        return self._scale * sum(workers.each(of_block, self._blocks()), np.full(len(items), 1e-12))

    def priced_lists(self, prices: Prices, length: int) -> tuple[Ranked, Floats]:
        """The sample's true lists, and the unpriced score of each entry."""
        lists = rank(self.users.priced(self.scores, prices), length, excluded=self.excluded)  # type: ignore[type-var]
        added = list_products(lists.columns, *self.users.price_columns(prices))
        return lists, (lists.scores - added) / prices.terms()[0].take(lists.columns)

    def of_scorer(self, scorer: Product) -> Outcome:
        """The outcome of the lists of any scorer of the task's users."""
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
            sums = np.zeros((self.scores.shape[1], 2 + len(self.task.cutoffs) + GROUPS))
            by_user = self._weights[users], self.users.groups[users]
            add_gains(starts[users], places[users], (columns, chances), self._by_rank, by_user, sums)
            return sums

        sums = np.sum(workers.each(summed, workers.blocks(len(places), -(-len(places) // _PARTS))), axis=0)
        hits, gains, exposure = self._scale * sums[:, :3].T
        by_group = sums[:, -GROUPS:]
        accuracy = np.column_stack([sums[:, 3:-GROUPS], by_group.sum(axis=1), gains, by_group])
        return Outcome(hits, gains, exposure, accuracy.sum(axis=0), accuracy[self.task.pool.new])

    def _blocks(self) -> list[slice]:
        users, items = self.scores.shape
        return workers.blocks(users, min(USER_BLOCK, max(16, _TILE_CELLS // items)))
