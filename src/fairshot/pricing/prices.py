"""How prices on items change their scores. The result is still a product of vectors.

A user's standardised scores z go on a common scale, s = weight × (z − the z at the end of their list). Then

    priced score = factor × s + shift × draw + pull × lean

where the item's price gives its factor, shift and pull. The draw is 1, give or take a little for each pair: without
that, items which the scorer cannot tell apart would all enter the same lists at the same price. A user's lean makes
prices count for more or for less in their list.

The most accurate lists that hold a floor rank by chance × (1 + price × lean), so for a floor the price *multiplies* a
line through the user's chances. Exposure is worth the same whoever sees it, so there the price is *added*, and the
weight is what a unit of z is worth in the user's NDCG.
"""

from dataclasses import dataclass, replace

import numpy as np

from fairshot.arrays import Floats, Ints, Keys, entry_rows, row_sizes, sample
from fairshot.metrics.ndcg import ideal_dcg
from fairshot.metrics.validation import GROUPS, group_edges
from fairshot.pricing.calibration import Calibrator, Chances, Standardised, Standardiser
from fairshot.pricing.task import Task
from fairshot.ranking import workers
from fairshot.ranking.engine import Ranked, rank
from fairshot.ranking.scorer import USER_BLOCK, Product
from fairshot.state import State

_DRAW_WIDTH = 8
_JITTER = 0.15
_USER_DRAWS = 2**16
_USERS_AT_ONCE = 768
_ITEMS_FOR_MATCHES = 512
_HEAD = 1024
_SAVING = 4  # Times the head.
_FEW_CELLS = 2**26
# A chance of zero lies at −1 on the common scale, but chances curve, and reach zero far below where their line does.
PIVOT = 3
# The cheapest users would otherwise be given nothing but promoted items.
_WIDEST_WEIGHT = 4


def draws(keys: Keys, items: int, seed: int, jitter: float = _JITTER) -> tuple[Floats, Floats]:
    """Vectors for users, by their keys alone, and for items. Their products are 1, give or take the jitter."""
    directions = np.random.default_rng(seed).standard_normal((_USER_DRAWS + items, _DRAW_WIDTH - 1), np.float32)

    def vectors(rows: Floats) -> Floats:
        return np.insert(rows * np.float32(jitter**0.5) / np.linalg.norm(rows, axis=1, keepdims=True), 0, 1, axis=1)

    return vectors(directions[keys % _USER_DRAWS]), vectors(directions[_USER_DRAWS:])


@dataclass(frozen=True)
class Prices(State):
    """A price for each item of the pool, and how much each fifth of the users is spared."""

    items: Floats
    spared: Floats  # From 0 to 1. It lowers their lean.
    multiplied: bool

    def terms(self) -> Floats:
        """Each item's factor, shift and pull, as rows."""
        if not self.multiplied:
            return np.array([np.ones(len(self.items)), self.items, self.items], np.float32)
        factors = np.exp(self.items / PIVOT)
        return np.array([factors, PIVOT * (factors - 1), -np.expm1(-self.items)], np.float32)


@dataclass(frozen=True)
class Scaled:
    """Some users on the common scale, with all that pricing knows of each."""

    scorer: Product
    chances: Chances
    weights: Floats
    ends: Floats
    matches: Floats  # How many each is expected to have in the pool.
    leans: Floats
    groups: Ints
    draws: tuple[Floats, Floats]

    def for_users(self, rows: Ints) -> Scaled:
        names = "weights", "ends", "matches", "leans", "groups"
        some = replace(self, scorer=self.scorer.for_users(rows), chances=self.chances.for_users(rows))
        return replace(
            some, draws=(self.draws[0][rows], self.draws[1]), **{name: getattr(self, name)[rows] for name in names}
        )

    def chances_of(self, scores: Floats, users: Ints, items: Ints) -> Floats:
        """As `Chances`, for scores on the common scale."""
        return self.chances(scores / self.weights[users] + self.ends[users], users, items)

    def leans_under(self, prices: Prices) -> Floats:
        return (self.leans - prices.spared[self.groups]).astype(np.float32)

    def price_columns(self, prices: Prices) -> tuple[Floats, Floats]:
        """The users' side and the items' of the shift and the pull."""
        _, shifts, pulls = prices.terms()
        users = np.column_stack([self.draws[0], self.leans_under(prices)])
        return users, np.column_stack([self.draws[1] * shifts[:, None], pulls])

    def priced(self, prices: Prices) -> Product:
        """These users' scorer under the prices. With none, each user's order is as it was."""
        return self.scorer.scaled(items=prices.terms()[0]).plus(*self.price_columns(prices))


@dataclass(frozen=True)
class CommonScale(State):
    """What puts any users of one pool on the common scale."""

    standardiser: Standardiser
    calibrator: Calibrator
    multiplied: bool
    leaning: bool  # Whether prices lean to users with many matches, where a lost hit costs the least NDCG.
    group_edges: Floats
    mean_ideal: float = 0.0
    median_worth: float = 0.0
    # Where a pass over the pool is slow: the items that are listed most, and a true end over the end among those.
    head: Ints | None = None
    stretch: float = 1.0

    @classmethod
    def of(
        cls, scorer: Product, task: Task, calibrator: Calibrator, multiplied: bool, leaning: bool
    ) -> tuple[CommonScale, Scaled]:
        """The scale that suits the task's users, and those users on it."""
        edges = group_edges(row_sizes(task.training.seen), task.traffic.visits)
        standardiser = Standardiser.of(scorer, task)
        standard = standardiser(scorer, task)
        if calibrator.new_share < 1 and not task.pool.new.all():
            calibrator = calibrator.capped(standard, task.traffic.visits)
        head, stretch = _head(standard.scorer, task)
        return cls(standardiser, calibrator, multiplied, leaning, edges, head=head, stretch=stretch)._of(standard, task)

    def apply(self, scorer: Product, task: Task) -> tuple[CommonScale, Scaled]:
        """The first users that it is applied to set its units."""
        return self._of(self.standardiser(scorer, task), task)

    def _of(self, standard: Standardised, task: Task) -> tuple[CommonScale, Scaled]:
        chances = self.calibrator.chances(standard)
        slopes, ends, end_chances, matches = _lines(standard, chances, task, self.head, self.stretch)
        # A hit is scored against the ideal list of a user who has that match, and so one more than expected.
        ideal = ideal_dcg(matches + 1, task.cutoffs[-1])
        worth = slopes * end_chances / ideal
        scale = (
            self if self.mean_ideal else replace(self, mean_ideal=float(ideal.mean()), median_worth=np.median(worth))
        )
        relative_worth = np.clip(worth / scale.median_worth, 1 / _WIDEST_WEIGHT, _WIDEST_WEIGHT)
        weights = (slopes if self.multiplied else relative_worth).astype(np.float32)
        common = standard.scorer.scaled(users=weights)
        common.users[:, -1] -= weights * ends  # A standardised scorer's last column is its offset.
        leans = np.minimum(ideal / scale.mean_ideal - 1, 1) * self.leaning
        groups = np.searchsorted(self.group_edges, row_sizes(task.training.seen))
        sides = draws(task.traffic.keys, common.shape[1], task.seed)
        return scale, Scaled(common, chances, weights, ends, matches, leans, groups, sides)

    def no_prices(self) -> Prices:
        return Prices(np.zeros(len(self.standardiser.item_features)), np.zeros(GROUPS), self.multiplied)


def _head(scorer: Product, task: Task) -> tuple[Ints | None, float]:
    """A user's end only says where their line is drawn, so in a large job a part of the pool can tell it."""
    users, items = scorer.shape
    if scorer.offers is not None or items < _SAVING * max(_HEAD, 4 * task.k) or users * items < _FEW_CELLS:
        return None, 1.0
    rows = sample(np.arange(users), 2 * USER_BLOCK, task.seed)
    choosing, measuring = rows[::2], rows[1::2]
    listed = rank(scorer, task.k, user_rows=choosing, excluded=task.excluded[choosing]).columns
    # Where few items are ever listed, the rest are drawn at random.
    counts = np.bincount(listed[listed >= 0], minlength=items) + np.random.default_rng(task.seed).random(items)
    head = np.sort(np.argsort(-counts)[: max(_HEAD, 4 * task.k)])
    some, excluded = scorer.for_users(measuring), task.excluded[measuring]
    true = _ends(rank(some, task.k, excluded=excluded))
    among_head = _ends(rank(some.for_items(head), task.k, excluded=excluded[:, head]))
    return head, float(np.median(np.maximum(true, 0.3) / np.maximum(among_head, 0.3)))


def _ends(lists: Ranked) -> Floats:
    return np.where(lists.lengths > 0, lists.scores[np.arange(len(lists.lengths)), lists.lengths - 1], 0)


def _lines(standard: Standardised, chances: Chances, task: Task, head: Ints | None, stretch: float) -> Floats:
    """As rows: the slope of each user's relative chance, their list's end, the chance there, and their matches.

    The line runs through the list's end and the user's mean score, the stretch that promoted items come from.
    """
    users, items = standard.scorer.shape
    probed = sample(np.arange(items), _ITEMS_FOR_MATCHES, task.seed)
    probe = standard.scorer.for_items(probed)
    probe_excluded = task.excluded[:, probed]
    ranked = standard.scorer if head is None else standard.scorer.for_items(head)
    excluded = task.excluded if head is None else task.excluded[:, head]

    def of_block(block: slice) -> Floats:
        rows = np.arange(block.start, block.stop)
        lists = rank(ranked, task.k, user_rows=rows, excluded=excluded[block])
        end = _ends(lists) * np.float32(stretch)
        columns = lists.columns if head is None else head[lists.columns]
        start = np.minimum(end - 0.3, 0)
        low, high = chances(np.column_stack([start, end]), rows[:, None]).T
        filled = lists.columns >= 0
        listed = chances(np.where(filled, lists.scores, 0), rows[:, None], columns).sum(axis=1, where=filled)
        probed_chances = chances(probe.table(rows), rows[:, None], probed)
        probed_chances[entry_rows(probe_excluded[block]), probe_excluded[block].indices] = 0
        # A probe can miss the few items that hold most of a user's chances.
        matches = np.maximum(probed_chances.mean(axis=1) * items, listed)
        return np.array([np.maximum(1 - low / high, 0.01) / (end - start), end, high, matches])

    return np.hstack(workers.each(of_block, workers.blocks(users, _USERS_AT_ONCE)), dtype=np.float32)
