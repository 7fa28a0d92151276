"""Holding likes out, so that the real job can be tried on matches that are known."""

from dataclasses import dataclass

import numpy as np

from fairshot.arrays import Flags, Ints, Sparse, column_sizes, entry_rows, kept_entries, pattern, sample, within
from fairshot.data.dataset import Dataset

_HELD_ITEMS, _FEWEST_HELD_ITEMS, _HELD_LIKES = 0.25, 0.05, 0.2  # Shares.
_MOST_HELD = 3000
_FEWEST_HELD, _FEWEST_MATCHES = 20, 200


@dataclass(frozen=True)
class Split:
    """What is left to learn from, and the matches to measure on. Each matrix covers all users and all items."""

    seen: Sparse
    likes: Sparse
    matches: Sparse
    warm_rows: Ints
    pool_rows: Ints
    given: bool  # Whether the matches are all the user's holdout's.


def split(data: Dataset, warm: Flags, given: Sparse | None, new_only: bool, seed: int) -> Split | None:
    """Use the holdout or, where that is absent or too small, hold likes out at random; if there are enough.

    Whole items are held out to play the new ones. Where old items are ranked too, so is a share of their likes.
    """
    warm_rows = np.flatnonzero(warm)
    share = _HELD_ITEMS if new_only else min(_HELD_ITEMS, max(_FEWEST_HELD_ITEMS, 1 - warm.mean())) * (not warm.all())
    random_rows = sample(warm_rows, min(int(share * len(warm_rows)), _MOST_HELD), seed)
    choices: list[tuple[Ints, Sparse | None]] = [(random_rows, None)]
    if given is not None:
        own_rows = np.flatnonzero(warm & (column_sizes(given) == column_sizes(data.seen)))
        choices.insert(0, (own_rows, given))
    for cold_rows, pairs in choices:
        held = (_new_only if new_only else _with_old)(data, warm_rows, cold_rows, pairs, seed)
        if (
            min(len(held.pool_rows), len(held.warm_rows)) >= _FEWEST_HELD
            and held.matches[:, held.pool_rows].nnz >= _FEWEST_MATCHES
        ):
            return held
    return None


def _new_only(data: Dataset, warm_rows: Ints, cold_rows: Ints, given: Sparse | None, seed: int) -> Split:
    cold = _flags(cold_rows, data)
    seen = kept_entries(data.seen, ~cold[data.seen.indices])
    likes = pattern(seen) if data.likes.nnz == data.seen.nnz else kept_entries(data.likes, ~cold[data.likes.indices])
    matches = kept_entries(data.likes, cold[data.likes.indices])
    return Split(
        seen, likes, matches, np.setdiff1d(warm_rows, cold_rows), sample(cold_rows, _MOST_HELD, seed), given is not None
    )


def _with_old(data: Dataset, warm_rows: Ints, cold_rows: Ints, given: Sparse | None, seed: int) -> Split:
    """A new item is credited with the same share of its audience as an old one, so that both are on one scale."""
    likes = data.likes
    cold = _flags(cold_rows, data)
    is_cold = cold[likes.indices]
    users = entry_rows(likes)
    held = np.random.default_rng(seed).random(likes.nnz) < _HELD_LIKES
    own = np.zeros(likes.nnz, bool) if given is None else within(likes, given)
    if is_given := bool((own & ~is_cold).sum() >= _FEWEST_MATCHES):
        held = own
    else:
        held &= _flags(warm_rows, data)[likes.indices]
        # A user needs a like to be scored by.
        left = np.bincount(users[~held & ~is_cold], minlength=likes.shape[0])
        held &= is_cold | (left[users] > 0)
    matches = kept_entries(likes, held)
    seen = kept_entries(data.seen, ~cold[data.seen.indices] & ~within(data.seen, matches))
    return Split(
        seen, kept_entries(likes, ~held & ~is_cold), matches, np.setdiff1d(warm_rows, cold_rows), warm_rows, is_given
    )


def _flags(rows: Ints, data: Dataset) -> Flags:
    return np.bincount(rows, minlength=len(data.items)) > 0
