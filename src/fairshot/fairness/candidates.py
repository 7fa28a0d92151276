"""The pairs that prices could bring into a list, for a sample of users. Their number grows with k, not the pool."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fairshot.arrays import Floats, Ints, entry_rows, pattern, sample
from fairshot.fairness.base import Problem
from fairshot.fairness.calibration import Calibrator, Standardised
from fairshot.fairness.pricing import Scale
from fairshot.ranking import workers
from fairshot.ranking.engine import rank
from fairshot.ranking.scorer import USER_BLOCK
from fairshot.ranking.tables import Table

# A user's candidates are their best 2k items, and those for which they are among three times a fair share of users.
_OWN_REACH, _ITEM_REACH = 2, 3
_NEW_SLOTS = 0.25
_USERS_FOR_A_BAR = 32
_SLOTS_AN_ITEM = 200
_FEWEST_USERS = 8192
_MOST_CANDIDATES = 2**24
_TILE_CELLS = 2**22


@dataclass(frozen=True)
class Runs:
    """A run of items for each user, with each one's score on the common scale and the chance that it is liked."""

    starts: Ints
    columns: Ints
    scores: Floats
    chances: Floats

    @classmethod
    def picked(cls, cells: Ints, scores: Floats, chances: Floats) -> Runs:
        """From positions in the flattened tables, which come user by user."""
        users, columns = np.divmod(cells, scores.shape[1])
        starts = np.searchsorted(users, np.arange(len(scores) + 1))
        return cls(starts, columns.astype(np.int32), scores.take(cells), chances.take(cells))

    @classmethod
    def joined(cls, parts: Sequence[Runs]) -> Runs:
        """One block of users after another."""
        sizes = np.concatenate([np.diff(part.starts) for part in parts])
        arrays = (np.concatenate([getattr(part, name) for part in parts]) for name in ("columns", "scores", "chances"))
        return cls(np.r_[0, np.cumsum(sizes)], *arrays)

    def union(self, other: Runs) -> Runs:
        """The pairs of both, for the same users."""
        users = np.concatenate(
            [np.repeat(np.arange(len(one.starts) - 1), np.diff(one.starts)) for one in (self, other)]
        )
        columns, scores, chances = (
            np.r_[getattr(self, name), getattr(other, name)] for name in ("columns", "scores", "chances")
        )
        kept = np.unique(users << 32 | columns, return_index=True)[1]
        return Runs(
            np.searchsorted(users[kept], np.arange(len(self.starts))), columns[kept], scores[kept], chances[kept]
        )


@dataclass(frozen=True)
class Survey:
    """The sampled users' candidates, and the lists that the base scorer gives them."""

    user_rows: Ints
    candidates: Runs
    base_lists: Runs
    audiences: Floats  # The matches that each item is expected to have in the sample.
    bars: Floats  # The readiness from which a user has the item as a candidate.


def enough_users(items: int, k: int) -> int:
    """For each item's exposure and expected MDG to be steady."""
    return min(max(_FEWEST_USERS, _SLOTS_AN_ITEM * items // k), _MOST_CANDIDATES // ((_OWN_REACH + _ITEM_REACH) * k))


def sampled_users(problem: Problem) -> Ints:
    """The users to solve prices on."""
    return sample(np.arange(problem.base.shape[0]), enough_users(len(problem.pool_rows), problem.k), problem.seed)


def survey(standard: Standardised, scale: Scale, calibrator: Calibrator, problem: Problem) -> Survey:
    """Sample users, and find their candidates."""
    base = problem.base
    excluded = problem.excluded
    k = problem.k
    seed = problem.seed
    rows = sampled_users(problem)
    items = base.shape[1]
    # Users with like numbers of candidates share a block, so that little of a tile is padding.
    rows = rows[np.argsort(scale.leans[rows], kind="stable")]
    block_size = min(USER_BLOCK, max(16, _TILE_CELLS // items))

    def scaled(block_rows: Ints) -> tuple[Floats, Floats, Floats]:
        """The standardised scores, the same on the common scale, and how readily a price would list each."""
        standardised = standard.scorer.table(block_rows)
        scores = scale.slopes[block_rows, None] * (standardised - scale.ends[block_rows, None])
        return standardised, scores, scores + 0.5 * scale.leans[block_rows, None]

    # Among old items, the new ones' fair share is of a part of the slots.
    share = min(1.0, _ITEM_REACH * k * max(1 / items, _NEW_SLOTS / problem.new.sum()))
    probes = sample(rows, int(_USERS_FOR_A_BAR / share), seed)
    depth = max(1, int(share * len(probes)))
    best = np.full((problem.new.sum(), depth), -np.inf, np.float32)
    for block in workers.blocks(len(probes), 4 * block_size):
        best = np.partition(np.hstack([best, scaled(probes[block])[2].T[problem.new]]), -depth, axis=1)[:, -depth:]
    bars = np.full(items, np.inf, np.float32)
    bars[problem.new] = best.min(axis=1)

    def of_block(block: slice) -> tuple[Runs, Runs, Floats]:
        block_rows = rows[block]
        closed = excluded[rows[block]]
        standardised, scores, readiness = scaled(block_rows)
        chances = calibrator.chances(standardised, standard.traits[block_rows], standard.standings)
        wanted = readiness >= bars
        wanted.put(_cells(rank(Table(scores), _OWN_REACH * k, excluded=closed).columns, items), True)
        if base.offers is not None:
            wanted &= pattern(base.offers[block_rows]).toarray() > 0
        shut = entry_rows(closed), closed.indices
        chances[shut], wanted[shut] = 0, False
        listed = _cells(rank(base, k, user_rows=block_rows, excluded=closed).columns, items)
        candidates, base_lists = (Runs.picked(cells, scores, chances) for cells in (np.flatnonzero(wanted), listed))
        return candidates, base_lists, chances.sum(axis=0, dtype=np.float64)

    candidates, base_lists, audiences = zip(*workers.each(of_block, workers.blocks(len(rows), block_size)), strict=True)
    return Survey(rows, Runs.joined(candidates), Runs.joined(base_lists), sum(audiences, np.full(items, 1e-12)), bars)


def _cells(columns: Ints, items: int) -> Ints:
    """The lists' positions in a flattened users × items table."""
    cells: Ints = (columns + items * np.arange(len(columns))[:, None])[columns >= 0]
    return cells
