"""Kernels for a scorer's sparse terms. They work on `GROUP` users at once, so that each feature fills a cache line."""

import numpy as np

from fairshot.arrays import Floats, Ints
from fairshot.ranking.kernels.jit import kernel
from fairshot.ranking.kernels.simd import GROUP, weighted_rows

Rows = tuple[Ints, Ints, Floats]  # A CSR matrix: indptr, indices, data.


@kernel
def fill_profiles(user_rows: Ints, history: Rows, features: Rows, profiles: Floats) -> None:
    """Add `history[user_rows] @ features` to `profiles`, which is groups × features × `GROUP`."""
    starts, items, weights = history
    feature_starts, columns, values = features
    for user in range(len(user_rows)):
        profile = profiles[user // GROUP]
        lane = np.uint64(user % GROUP)
        row = user_rows[user]
        for entry in range(starts[row], starts[row + 1]):
            item = items[entry]
            weight = weights[entry]
            for at in range(np.uint64(feature_starts[item]), np.uint64(feature_starts[item + 1])):
                profile[np.uint64(columns[at]), lane] += weight * values[at]


@kernel
def add_terms(profiles: Floats, items: Rows, first: int, tile: Floats) -> None:
    """Add the profiles' products with the items from `first` on to the tile."""
    starts, columns, values = items
    sums = np.empty(GROUP, np.float32)
    for group in range(len(profiles)):
        profile = profiles[group]
        rows = tile[group * GROUP : (group + 1) * GROUP]
        for item in range(tile.shape[1]):
            weighted_rows(profile, columns, values, starts[first + item], starts[first + item + 1], sums)
            for lane in range(len(rows)):
                rows[lane, np.uint64(item)] += sums[lane]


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
