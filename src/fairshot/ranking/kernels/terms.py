"""Kernels for a scorer's sparse terms. They work on `GROUP` users at once, so that each feature fills a cache line."""

import numpy as np

from fairshot.arrays import Floats, Ints
from fairshot.ranking.kernels.jit import kernel
from fairshot.ranking.kernels.simd import ACROSS, GROUP, add_transposed, weighted_rows

Rows = tuple[Ints, Ints, Floats]  # A CSR matrix: indptr, indices, data.
_ONE = np.uint64(1)


@kernel
def profiles_of(user_rows: Ints, history: Rows, features: Rows, width: int) -> tuple[Ints, Floats]:
    """`history[user_rows] @ features`, which is `width` wide, with a row of `GROUP` values for each feature in use.

    Also gives each group's row for each feature. Row 0 is zeros. A row for every feature would not fit in the cache.
    """
    starts, items, weights = history
    feature_starts, columns, values = features
    groups = (len(user_rows) + GROUP - 1) // GROUP
    sizes = np.zeros(groups, np.int64)
    for user in range(len(user_rows)):
        for entry in range(starts[user_rows[user]], starts[user_rows[user] + 1]):
            sizes[user // GROUP] += feature_starts[items[entry] + 1] - feature_starts[items[entry]]
    slots = np.zeros((groups, width), np.int32)
    profiles = np.empty((1 + np.minimum(sizes, width).sum(), GROUP), np.float32)
    profiles[0] = 0
    used = 1
    for user in range(len(user_rows)):
        own = slots[user // GROUP]
        lane = np.uint64(user % GROUP)
        row = user_rows[user]
        for entry in range(starts[row], starts[row + 1]):
            item = items[entry]
            weight = weights[entry]
            for at in range(np.uint64(feature_starts[item]), np.uint64(feature_starts[item + 1])):
                feature = np.uint32(columns[at])
                if not own[feature]:
                    own[feature] = used
                    for other in range(GROUP):
                        profiles[used, other] = 0
                    used += 1
                profiles[np.uint32(own[feature]), lane] += weight * values[at]
    return slots, profiles


@kernel
def add_terms(slots: Ints, profiles: Floats, items: Rows, first: int, tile: Floats) -> None:
    """Add the profiles' products with the items from `first` on to the tile."""
    starts, columns, values = items
    sums = np.empty(ACROSS * GROUP, np.float32)
    width = tile.shape[1]
    for group in range(len(slots)):
        own = slots[group]
        users = min(GROUP, len(tile) - group * GROUP)
        for start in range(0, width, ACROSS):
            count = min(ACROSS, width - start)
            for place in range(count):
                item = np.uint64(first + start + place)
                weighted_rows(profiles, own, columns, values, starts[item], starts[item + _ONE], sums, place * GROUP)
            if count == ACROSS and users == GROUP:
                add_transposed(sums, tile, group * GROUP * width + start)
            else:
                for lane in range(users):
                    for place in range(count):
                        tile[group * GROUP + lane, start + place] += sums[place * GROUP + lane]


@kernel
def pair_terms(
    first: int,
    stop: int,
    starts: Ints,
    columns: Ints,
    history: Rows,
    features: Rows,
    items: Rows,
    profile: Floats,
    values: Floats,
) -> None:
    """Fill in the values of some users' pairs. `profile` has a zero for each feature, before and after."""
    history_starts, past_items, weights = history
    feature_starts, feature_columns, feature_values = features
    item_starts, item_columns, item_values = items
    for user in range(first, stop):
        if starts[user] == starts[user + 1]:
            continue
        for entry in range(history_starts[user], history_starts[user + 1]):
            for at in range(feature_starts[past_items[entry]], feature_starts[past_items[entry] + 1]):
                profile[feature_columns[at]] += weights[entry] * feature_values[at]
        for pair in range(starts[user], starts[user + 1]):
            for at in range(item_starts[columns[pair]], item_starts[columns[pair] + 1]):
                values[pair] += profile[item_columns[at]] * item_values[at]
        for entry in range(history_starts[user], history_starts[user + 1]):
            for at in range(feature_starts[past_items[entry]], feature_starts[past_items[entry] + 1]):
                profile[feature_columns[at]] = 0
