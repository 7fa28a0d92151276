"""Greedy choices under a limit for each provider, or for each user."""

import numpy as np

from fairshot.arrays import Flags, Ints
from fairshot.ranking.kernels.jit import kernel


@kernel
def keep_within_cap(items: Ints, starts: Ints, providers: Ints, most: int, counts: Ints, places: Ints) -> None:
    """Fill each row of `places` with those of its first items that keep every provider to `most`.

    An item's providers run from its entry of `starts`. `counts` has a zero for each provider, before and after.
    """
    for user in range(len(items)):
        filled = 0
        for place in range(items.shape[1]):
            item = items[user, place]
            if item < 0 or filled == places.shape[1]:
                break
            allowed = True
            for at in range(starts[item], starts[item + 1]):
                allowed &= counts[providers[at]] < most
            if allowed:
                for at in range(starts[item], starts[item + 1]):
                    counts[providers[at]] += 1
                places[user, filled] = place
                filled += 1
        for slot in range(filled):
            item = items[user, places[user, slot]]
            for at in range(starts[item], starts[item + 1]):
                counts[providers[at]] = 0


@kernel
def take_in_turn(users: Ints, k: int, left: Ints, taken: Flags) -> None:
    """Each row takes its next best user who has any `left`, one row after another, until each has k."""
    places = np.zeros(len(users), np.int64)
    for turn in range(k):
        for step in range(len(users)):
            row = step if turn % 2 == 0 else len(users) - 1 - step  # So that no row always picks first.
            while places[row] < users.shape[1] and users[row, places[row]] >= 0:
                place = places[row]
                places[row] += 1
                if left[users[row, place]] > 0:
                    left[users[row, place]] -= 1
                    taken[row, place] = True
                    break
