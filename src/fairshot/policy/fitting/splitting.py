"""Holding likes out, so that the real job can be tried on matches that are known."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from fairshot.arrays import Flags, Ints, Sparse, column_sizes, entry_rows, kept_entries, row_sizes, sample, within
from fairshot.data.dataset import Dataset
from fairshot.policy.fitting.job import Job

_MOST_HELD_SHARE = 0.25  # Of the warm items.
_LEAST_HELD_SHARE = 0.05
_HELD_LIKES = 0.2
_MOST_HELD = 3000
_FEWEST_ITEMS = 20
FEWEST_MATCHES = 200


@dataclass(frozen=True)
class HeldOut:
    """The job on what is left to learn from, and the matches to measure it on, as all users × all items."""

    job: Job
    matches: Sparse
    given: bool  # Whether the matches are all the user's holdout's.
    forward: bool = False  # Whether they are the last horizon's.

    @property
    def is_enough(self) -> bool:
        pool = self.job.pool.rows
        matches = self.matches[np.flatnonzero(row_sizes(self.job.data.likes))] if self.forward else self.matches
        return min(len(pool), int(self.job.warm.sum())) >= _FEWEST_ITEMS and matches[:, pool].nnz >= FEWEST_MATCHES


def last_horizon(job: Job) -> HeldOut | None:
    """The job as of one horizon ago, and the likes that followed; if there are times, and enough of those likes."""
    data = job.data
    if data.timeline is None:
        return None
    timeline, seen, likes = data.timeline.before(data.timeline.now - data.timeline.horizon, data.seen, data.likes)
    # An item with no date that has still not sold may not have been there, and so is left out as a later one.
    listed = np.full(len(data.items), np.nan) if timeline.listed is None else timeline.listed
    later = np.where(np.isnan(listed), data.counts == 0, listed >= data.timeline.now)
    timeline = replace(timeline, listed=np.where(later, data.timeline.now, listed))
    earlier = replace(data, seen=seen, likes=likes, facts=data.facts.with_columns(retired=later), timeline=timeline)
    held = HeldOut(
        replace(job, data=earlier, record=None),
        kept_entries(data.likes, ~within(data.likes, likes)),
        False,
        forward=True,
    )
    return held if held.is_enough else None


def hold_out(job: Job, given: Sparse | None) -> HeldOut | None:
    """Use the holdout or, where that is absent or too small, hold likes out at random; if there are enough.

    Whole items are held out to play the new ones. Where old items are ranked too, so is a share of their likes.
    """
    warm_rows = np.flatnonzero(job.warm)
    new_only = job.options.pool == "new"
    new_share = np.clip(job.new.mean(), _LEAST_HELD_SHARE, _MOST_HELD_SHARE) * job.new.any()
    count = int((_MOST_HELD_SHARE if new_only else new_share) * len(warm_rows))
    choices: list[tuple[Ints, Sparse | None]] = [(sample(warm_rows, min(count, _MOST_HELD), job.options.seed), None)]
    if given is not None:
        whole = job.warm & (column_sizes(given) == column_sizes(job.data.seen))
        # Where it has clicks on items that are still new, there is no need for others to play them.
        choices.insert(0, (np.flatnonzero(~job.warm if job.data.launched.any() else whole), given))
    held = ((_new_only if new_only else _with_old)(job, cold_rows, pairs) for cold_rows, pairs in choices)
    return next((one for one in held if one.is_enough), None)


def _new_only(job: Job, cold_rows: Ints, given: Sparse | None) -> HeldOut:
    data = job.data
    cold = _flags(cold_rows, job)
    ranked = _flags(sample(cold_rows, _MOST_HELD, job.options.seed), job)
    smaller = _smaller(job, ~cold[data.seen.indices], ~cold[data.likes.indices], ranked)
    return HeldOut(smaller, kept_entries(data.likes, cold[data.likes.indices]), given is not None)


def _with_old(job: Job, cold_rows: Ints, given: Sparse | None) -> HeldOut:
    """A new item is credited with the same share of its audience as an old one, so that both are on one scale."""
    likes = job.data.likes
    cold = _flags(cold_rows, job)
    is_cold = cold[likes.indices]
    held = np.zeros(likes.nnz, bool) if given is None else within(likes, given)
    if not (is_given := bool((held & ~is_cold).sum() >= FEWEST_MATCHES)):
        held = (np.random.default_rng(job.options.seed).random(likes.nnz) < _HELD_LIKES) & job.warm[likes.indices]
        # A user needs a like to be scored by.
        users = entry_rows(likes)
        left = np.bincount(users[~held & ~is_cold], minlength=likes.shape[0])
        held &= is_cold | (left[users] > 0)
    matches = kept_entries(likes, held)
    seen = ~cold[job.data.seen.indices] & ~within(job.data.seen, matches)
    return HeldOut(_smaller(job, seen, ~held & ~is_cold, job.warm | cold), matches, is_given)


def _smaller(job: Job, seen: Flags, liked: Flags, ranked: Flags) -> Job:
    """The job on some entries of the data. Items whose matches are not known are retired from it."""
    data = job.data
    facts = data.facts.select(pl.exclude("^other_.*$")).with_columns(retired=~ranked)
    timeline = data.timeline and replace(data.timeline, times=data.timeline.times[seen], listed=None)
    pairs = kept_entries(data.seen, seen), kept_entries(data.likes, liked)
    return replace(job, data=Dataset(data.users, data.items, *pairs, facts, timeline), record=None)


def _flags(rows: Ints, job: Job) -> Flags:
    return np.bincount(rows, minlength=len(job.data.items)) > 0
