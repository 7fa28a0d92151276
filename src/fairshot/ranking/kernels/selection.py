"""Kernels that select each row's best k from a tile of scores.

Strided maxima give a threshold that at least k scores pass, the survivors are gathered by bit mask, and each is
placed by counting those above it, or by buckets where they are many.
NaN marks an item that may not be listed: it passes no comparison.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fairshot.arrays import Floats, Ints, Keys
from fairshot.ranking.kernels.jit import as_index, helper, kernel
from fairshot.ranking.kernels.simd import LANES, bit_count, count_above, lowest_bit, passing, raise_maxima

# Counting is quadratic. Past this many survivors, buckets are quicker.
_MOST_COUNTED = 256
_MOST_CROWDED = 64  # The mean size of a survivor's bucket. A mass of ties exceeds it, and is left to a heap.
SLACK = 2 * LANES
_ONE = np.uint64(1)
_FINITE = float(np.finfo(np.float32).max)


@helper
def _lot(user_key: np.uint64, item_key: np.uint64) -> np.uint64:
    """The number that orders equal scores: SplitMix64's mix of the two keys."""
    mixed = user_key + item_key
    mixed = (mixed ^ (mixed >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return mixed ^ (mixed >> np.uint64(31))


@helper
def _behind(score: float, column: int, other_score: float, other: int, user_key: np.uint64, item_keys: Keys) -> bool:
    if score != other_score:
        return score < other_score
    return bool(_lot(user_key, item_keys[column]) < _lot(user_key, item_keys[other]))


@helper
def bisect(values: NDArray[Any], count: int, k: int, low: float, high: float) -> float:
    """A threshold from `low` to `high` that at least k of the first `count` values reach, and few more; else -inf.

    The values past `count`, up to a multiple of `LANES`, must be NaN.
    """
    found = -np.inf
    for _ in range(24):
        middle = 0.5 * (low + high)
        reached = 0
        for start in range(0, count, LANES):
            reached += bit_count(passing(values, start, middle))
        if reached < k:
            high = middle
        else:
            found = low = middle
            if reached <= k + 1 + k // 16:
                break
    return found


@helper
def threshold(row: NDArray[Any], k: int, maxima: NDArray[Any], lowest: float) -> float:
    """A score that at least k of the row's scores reach, or -inf."""
    whole = len(row) // LANES * LANES
    groups = min((4 * k // LANES + 1) * LANES, whole)
    if groups < k:
        return -np.inf
    for group in range(groups):
        maxima[group] = lowest
    at = 0
    for start in range(0, whole, LANES):
        raise_maxima(maxima, at, row, start)
        at = at + LANES if at + LANES < groups else 0
    # The span of a few maxima nearly always holds the answer, and costs little to find.
    low = _FINITE
    high = -_FINITE
    for step in range(LANES):
        value = maxima[step * (groups // LANES)]
        if lowest < value <= _FINITE:
            low = min(low, value)
            high = max(high, value)
    return bisect(maxima, groups, k, low, high) if low <= high else -np.inf


@helper
def gather(row: NDArray[Any], least: float, columns: Ints, count: int) -> int:
    """Append the positions of the scores that reach `least` to the first `count` columns; return the new count."""
    # `passing` compares in the row's type. In a wider one, the last few scores could miss what their ties reach.
    bound = row.dtype.type(least)
    whole = len(row) // (2 * LANES) * (2 * LANES)
    for start in range(0, whole, 2 * LANES):
        bits = passing(row, start, bound) | passing(row, start + LANES, bound) << np.uint64(LANES)
        at = np.uint64(count)
        count += bit_count(bits)
        while bits:
            # Writing four at a time, spare ones included, makes the loop's branch predictable.
            for _ in range(4):
                columns[at] = start + lowest_bit(bits)
                bits &= bits - _ONE
                at += _ONE
    for position in range(whole, len(row)):
        columns[np.uint64(count)] = position
        count += row[np.uint64(position)] >= bound
    return count


@helper
def _sift(scores: Floats, columns: Ints, at: int, size: int, user_key: np.uint64, item_keys: Keys) -> None:
    """Restore a heap that has its worst entry on top."""
    score = scores[at]
    column = columns[at]
    while 2 * at + 1 < size:
        child = 2 * at + 1
        right = 2 * at + 2
        if right < size and _behind(scores[right], columns[right], scores[child], columns[child], user_key, item_keys):
            child = right
        if not _behind(scores[child], columns[child], score, column, user_key, item_keys):
            break
        scores[at], columns[at] = scores[child], columns[child]
        at = child
    scores[at], columns[at] = score, column


@helper
def _heap_sort(scores: Floats, columns: Ints, count: int, k: int, user_key: np.uint64, item_keys: Keys) -> None:
    """Bring the best k of the first `count` entries to the front, in order."""
    top = as_index(0)
    for at in range(k // 2, -1, -1):
        _sift(scores, columns, at, k, user_key, item_keys)
    for at in range(k, count):
        if _behind(scores[0], columns[0], scores[at], columns[at], user_key, item_keys):
            scores[0], columns[0] = scores[at], columns[at]
            _sift(scores, columns, top, k, user_key, item_keys)
    for last in range(k - 1, 0, -1):
        scores[0], scores[last] = scores[last], scores[0]
        columns[0], columns[last] = columns[last], columns[0]
        _sift(scores, columns, top, last, user_key, item_keys)


@helper
def _bucket_order(scores: Floats, count: int, places: Ints) -> bool:
    """Begin `places` with the first `count` positions, roughly by falling score; False where buckets cannot do that."""
    low = np.inf
    high = -np.inf
    for at in range(count):
        low = min(low, scores[at])
        high = max(high, scores[at])
    if not 0 < high - low < np.inf:
        return False
    starts = places[count : 3 * count]
    scale = (2 * count - 1) / (high - low)
    for bucket in range(len(starts)):
        starts[bucket] = 0
    for at in range(count):
        starts[np.uint32((high - scores[at]) * scale)] += 1
    total = crowding = 0
    for bucket in range(len(starts)):
        size, starts[bucket] = starts[bucket], total
        total = total + size
        crowding = crowding + size * size
    for at in range(count):
        own = np.uint32((high - scores[at]) * scale)
        places[np.uint32(starts[own])] = at
        starts[own] += 1
    return crowding <= _MOST_CROWDED * count


@helper
def place(
    scores: Floats,
    columns: Ints,
    count: int,
    places: Ints,
    user_key: np.uint64,
    item_keys: Keys,
    best_scores: Floats,
    best_columns: Ints,
) -> int:
    """Write the best of the first `count` survivors to a list, in order; return its length.

    `places` is scratch, for three times as many.
    """
    k = min(len(best_columns), count)
    if count <= _MOST_COUNTED:
        total = 0
        for start in range(0, count, LANES):
            count_above(scores, count, start, places)
        for at in range(count):
            total += min(places[at], k)
        # Equal scores share a place, which lowers the sum. Without any, the places are the order.
        if total == k * (k - 1) // 2 + k * (count - k):
            for at in range(count):
                rank = np.uint64(places[at])
                if rank < np.uint64(k):
                    best_scores[rank], best_columns[rank] = scores[at], columns[at]
            return k
    if _bucket_order(scores, count, places):
        for taken in range(count):
            score = scores[np.uint32(places[taken])]
            column = columns[np.uint32(places[taken])]
            at = min(taken, k)
            while at and _behind(best_scores[at - 1], best_columns[at - 1], score, column, user_key, item_keys):
                if at < k:
                    best_scores[at], best_columns[at] = best_scores[at - 1], best_columns[at - 1]
                at -= 1
            if at < k:
                best_scores[at], best_columns[at] = score, column
        return k
    _heap_sort(scores, columns, count, k, user_key, item_keys)
    for at in range(k):
        best_scores[at], best_columns[at] = scores[at], columns[at]
    return k


@helper
def mark_excluded(row: NDArray[Any], first: int, excluded: Ints, mark: float) -> None:
    """Mark the excluded columns in a row that starts at column `first`."""
    for column in excluded:
        if first <= column < first + len(row):
            row[column - first] = mark


@kernel
def merge_tile(
    tile: Floats,
    first: int,
    excluded_starts: Ints,
    excluded: Ints,
    user_keys: Keys,
    item_keys: Keys,
    best_scores: Floats,
    best_columns: Ints,
    lengths: Ints,
) -> None:
    """Merge a tile, whose first column is `first`, into each row's list so far. The tile is overwritten."""
    k = best_columns.shape[1]
    room = tile.shape[1] + k + SLACK
    scores = np.empty(room, np.float32)
    maxima = np.empty(room, np.float32)
    columns = np.empty(room, np.int32)
    places = np.empty(3 * room, np.int32)
    for user in range(len(tile)):
        row = tile[user]
        listed_scores = best_scores[user]
        listed = best_columns[user]
        mark_excluded(row, first, excluded[excluded_starts[user] : excluded_starts[user + 1]], np.nan)
        held = as_index(lengths[user])
        least = listed_scores[k - 1] if held == k else threshold(row, k, maxima, -np.inf)
        count = gather(row, least, columns, held)
        if count == held:
            continue
        for at in range(held):
            scores[at], columns[at] = listed_scores[at], listed[at]
        for at in range(np.uint64(held), np.uint64(count)):
            scores[at] = row[np.uint32(columns[at])]
            columns[at] += first
        lengths[user] = place(scores, columns, count, places, user_keys[user], item_keys, listed_scores, listed)


@kernel
def select_rows(
    offers: tuple[Ints, Ints, Floats],
    excluded_starts: Ints,
    excluded: Ints,
    user_keys: Keys,
    item_keys: Keys,
    best_scores: Floats,
    best_columns: Ints,
    lengths: Ints,
) -> None:
    """Each row's list, from its own run of items and their scores."""
    starts, offered, offered_scores = offers
    room = SLACK + (np.max(starts[1:] - starts[:-1]) if len(lengths) else 0)
    scores = np.empty(room, np.float32)
    columns = np.empty(room, np.int32)
    places = np.empty(3 * room, np.int32)
    closed = np.zeros(len(item_keys), np.bool_)
    for user in range(len(lengths)):
        own = excluded[excluded_starts[user] : excluded_starts[user + 1]]
        for column in own:
            closed[column] = True
        count = as_index(0)
        for at in range(starts[user], starts[user + 1]):
            scores[count], columns[count] = offered_scores[at], offered[at]
            count += not (closed[offered[at]] or np.isnan(offered_scores[at]))
        for column in own:
            closed[column] = False
        if count:
            lengths[user] = place(
                scores, columns, count, places, user_keys[user], item_keys, best_scores[user], best_columns[user]
            )


@kernel
def merge_lists(
    left_scores: Floats,
    left_columns: Ints,
    right_scores: Floats,
    right_columns: Ints,
    scores: Floats,
    columns: Ints,
    lengths: Ints,
) -> None:
    """Merge each row's two sorted lists. The left may have entries of -inf anywhere, and the right only at its end."""
    for user in range(len(lengths)):
        left = right = count = 0
        while count < scores.shape[1]:
            while left < left_scores.shape[1] and left_scores[user, left] == -np.inf:
                left += 1
            ours = left_scores[user, left] if left < left_scores.shape[1] else -np.inf
            theirs = right_scores[user, right] if right < right_scores.shape[1] else -np.inf
            if theirs > ours:
                scores[user, count], columns[user, count] = theirs, right_columns[user, right]
                right += 1
            elif ours > -np.inf:
                scores[user, count], columns[user, count] = ours, left_columns[user, left]
                left += 1
            else:
                break
            count += 1
        lengths[user] = count
