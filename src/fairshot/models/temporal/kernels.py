"""Sums over every like, which the model's terms take many of."""

import numpy as np

from fairshot.arrays import Floats, Ints
from fairshot.ranking.kernels.jit import kernel


@kernel
def sums_by(rows: Ints, values: Floats, count: int) -> Floats:
    """As `np.bincount`, which first copies both arrays to 64 bits."""
    sums = np.zeros(count)
    for at in range(len(rows)):
        sums[np.uint32(rows[at])] += values[at]
    return sums


@kernel
def damped_sums(starts: Ints, periods: Ints, weights: Floats) -> Floats:
    """For each run of likes, the root of its count in each period, summed under each column of periods' `weights`."""
    sums = np.zeros((len(starts) - 1, weights.shape[1]))
    counts = np.zeros(len(weights), np.int32)
    for item in range(len(sums)):
        own = periods[starts[item] : starts[item + 1]]
        for period in own:
            counts[period] += 1
        for period in own:
            if counts[period]:
                for column in range(weights.shape[1]):
                    sums[item, column] += np.sqrt(counts[period]) * weights[period, column]
                counts[period] = 0
    return sums


@kernel
def neighbours(
    places: tuple[Ints, Ints], likes: tuple[Ints, Ints, Floats], by_step: Floats, prior: float, most: int
) -> tuple[Floats, Ints, Ints]:
    """Items × items, as CSR: the ratio of how often two are liked a few steps apart to how often chance would have it.

    `likes` are users, items and weights, in order of user and time, and `places` gives each item's among them, as CSR.
    A pair counts by its later like's weight, times `by_step`, whose middle entry stands for no step. A row keeps its
    highest ratios above 1.
    """
    starts, positions = places
    users, items, weights = likes
    reach = len(by_step) // 2
    count = len(starts) - 1
    by_row = np.zeros(count)
    by_column = np.zeros(count)
    for later in range(len(users)):
        for step in range(1, min(reach, later) + 1):
            if users[later - step] != users[later]:
                break
            forward, backward = weights[later] * by_step[reach + step], weights[later] * by_step[reach - step]
            by_row[items[later - step]] += forward
            by_column[items[later]] += forward
            by_row[items[later]] += backward
            by_column[items[later - step]] += backward
    by_column /= max(by_row.sum(), 1e-9)
    row_starts = np.zeros(count + 1, np.int64)
    columns = np.empty(np.minimum(2 * reach * (starts[1:] - starts[:-1]), most).sum(), np.int32)
    ratios = np.empty(len(columns), np.float32)
    sums = np.zeros(count, np.float32)
    met = np.empty(count + 1, np.int32)
    found = np.empty(count, np.float32)
    used = 0
    for item in range(count):
        size = 0
        for place in positions[starts[item] : starts[item + 1]]:
            for near in range(max(place - reach, 0), min(place + reach + 1, len(users))):
                if users[near] == users[place] and near != place:
                    other = np.uint32(items[near])
                    met[size] = other
                    size += sums[other] == 0
                    sums[other] += weights[max(place, near)] * by_step[near - place + reach]
        for at in range(size):
            found[at] = (sums[met[at]] + prior) / (by_row[item] * by_column[met[at]] + prior)
            sums[met[at]] = 0
        least = max(np.partition(found[:size], size - most - 1)[size - most - 1], 1) if size > most else 1
        for at in range(size):
            if found[at] > least:
                columns[used], ratios[used] = met[at], found[at]
                used += 1
        row_starts[item + 1] = used
    return ratios[:used], columns[:used], row_starts
