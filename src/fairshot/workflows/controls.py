"""The simple learners that `simulate` compares with.

They are given more than a shop has: chances that are calibrated on the true likes, and the true chance that a slot is
looked at. They learn a multiplier for each item and pass over ignored pairs, but never update a user's taste.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from fairshot.arrays import Flags, Floats, Ints, Sparse, entry_rows, pairs_matrix, placed, row_sizes
from fairshot.metrics.hits import discount
from fairshot.metrics.validation import Holdout
from fairshot.policy.fitting.base import Base
from fairshot.pricing.calibration import Chances, Standardiser, calibrate
from fairshot.pricing.task import Validation
from fairshot.ranking import workers
from fairshot.ranking.engine import rank
from fairshot.ranking.scorer import USER_BLOCK, Product, stacked
from fairshot.ranking.tables import ScoreTable
from fairshot.workflows.replay import World

CONTROLS = "greedy", "random slots", "thompson"
_PRIOR = 2  # Clicks.
_RANDOM_SLOTS = 2


@dataclass(frozen=True)
class FirstChances:
    """A model's first scores for every item that will arrive, calibrated on the truth."""

    scorer: Product  # Its last row is for users who have no known like.
    chances: Chances
    own_rows: Ints  # By user of the world.
    item_rows: Ints  # By column.

    @classmethod
    def of(cls, base: Base, world: World) -> FirstChances:
        task = base.task(base.scored_rows)
        users = world.data.users.rows(base.job.data.users.ids)[base.scored_rows]
        items = world.data.items.rows(base.job.data.items.ids)[task.pool.rows]
        matches = sparse.csr_array(world.data.likes - world.known)[users][:, items]
        holdout = Holdout.of(matches, task.excluded, row_sizes(task.history), task.k, len(items), task.seed)
        calibrator, _ = calibrate(task.prior, Validation(task, matches, holdout, in_sample=False))
        standard = Standardiser.of(task.prior, task)(task.prior, task)
        chances = calibrator.chances(standard)
        by_user = np.column_stack([chances.by_user, chances.by_user.mean(axis=1)])
        scorer = stacked([standard.scorer, standard.scorer.average_user(np.arange(len(users)))])
        own_rows = placed(np.arange(1, len(users) + 1), users, len(world.data.users)) - 1
        return cls(scorer, replace(chances, by_user=by_user), own_rows % scorer.shape[0], items)

    def table(self, users: Ints) -> Floats:
        rows = self.own_rows[users]
        return self.chances(self.scorer.table(rows), rows[:, None], np.arange(len(self.item_rows)))


class Control:
    """Ranks by chance × (2 + clicks) / (2 + expected clicks), by a draw around that, or with two random new items."""

    def __init__(self, name: str, first: FirstChances, world: World, k: int) -> None:
        self._name = name
        self._first = first
        self._world = world
        self._k = k
        self._generator = np.random.default_rng([world.seed, 2])
        self._seen: Sparse = world.known[:, first.item_rows]
        self._ignored: Sparse = sparse.csr_array(self._seen.shape)  # −log of the chance that no slot was looked at.
        self._clicks = np.zeros(len(first.item_rows))
        self._expected = np.zeros(len(first.item_rows))

    @cached_property
    def _columns(self) -> Ints:
        return placed(np.arange(len(self._clicks)), self._first.item_rows, len(self._world.data.items))

    def lists(self, visitors: Ints, round_: int) -> Ints:
        lists = np.full((len(visitors), self._k), -1)
        expected = np.zeros(len(self._expected))
        for block in workers.blocks(len(visitors), USER_BLOCK):
            chances = self._chances(visitors[block])
            columns = rank(self._scores(chances, visitors[block], round_), self._k).columns
            if self._name == "random slots":
                self._fill_at_random(columns, visitors[block], round_)
            users, places = np.nonzero(columns >= 0)
            listed = columns[users, places]
            expected += np.bincount(listed, chances[users, listed] * discount(places + 1), len(expected))
            lists[block, : columns.shape[1]] = np.r_[self._first.item_rows, -1][columns]
        self._expected += expected
        return lists

    def _chances(self, users: Ints) -> Floats:
        chances = self._first.table(users)
        ignored = self._ignored[users]
        cells = entry_rows(ignored), ignored.indices
        looked = -np.expm1(-ignored.data)
        chances[cells] *= (1 - looked) / (1 - chances[cells] * looked + 1e-9)
        return chances

    def _scores(self, chances: Floats, users: Ints, round_: int) -> ScoreTable:
        shapes = (_PRIOR + self._clicks).astype(np.float32)
        if self._name == "thompson":
            shapes = self._generator.standard_gamma(shapes, chances.shape, np.float32)
        scores = chances * shapes / (_PRIOR + self._expected).astype(np.float32)
        return self._open(scores, users, self._world.arrivals <= round_)

    def _open(self, scores: Floats, users: Ints, items: Flags) -> ScoreTable:
        seen = self._seen[users]
        scores[entry_rows(seen), seen.indices] = np.nan
        scores[:, ~items[self._first.item_rows]] = np.nan
        return ScoreTable(scores)

    def _fill_at_random(self, columns: Ints, users: Ints, round_: int) -> None:
        slots = min(_RANDOM_SLOTS, columns.shape[1])
        draws = self._generator.random((len(users), len(self._clicks)), np.float32)
        kept = columns[:, :-slots]
        draws[np.nonzero(kept >= 0)[0], kept[kept >= 0]] = np.nan
        arrivals = self._world.arrivals
        columns[:, -slots:] = rank(self._open(draws, users, (arrivals >= 0) & (arrivals <= round_)), slots).columns

    def learn(self, visitors: Ints, lists: Ints, clicked: Flags, round_: int) -> None:
        users, places = np.nonzero(lists >= 0)
        cells = visitors[users], self._columns[lists[users, places]]
        self._ignored = self._ignored + sparse.csr_array(
            (-np.log(1 + 1e-9 - discount(places + 1)), cells), self._seen.shape
        )
        liked = [side[clicked[users, places]] for side in cells]
        self._seen = self._seen + pairs_matrix(liked[0], liked[1], self._seen.shape)
        self._clicks += np.bincount(liked[1], minlength=len(self._clicks))
