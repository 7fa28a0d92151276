"""Slow, obvious versions of what the product does quickly."""

from math import log2

import numpy as np


def lot(user_key, item_key):
    mixed = (int(user_key) + int(item_key)) % 2**64
    mixed = (mixed ^ mixed >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    mixed = (mixed ^ mixed >> 27) * 0x94D049BB133111EB % 2**64
    return mixed ^ mixed >> 31


def sorted_lists(scores, k, ties, excluded):
    """Sort every row in full."""
    lists = []
    for user, row in enumerate(scores):
        open_ = [item for item, score in enumerate(row) if not excluded[user, item] and not np.isnan(score)]
        lists.append(sorted(open_, key=lambda item: (-row[item], -lot(ties.users[user], ties.items[item])))[:k])
    return lists


def best_scores(scores, k):
    """Each row's k highest scores, by `argpartition`."""
    return -np.sort(-np.take_along_axis(scores, np.argpartition(-scores, k - 1, axis=1)[:, :k], axis=1), axis=1)


def ndcg(lists, truth, cutoff):
    values = []
    for user, liked in truth.items():
        gain = sum(1 / log2(rank + 1) for rank, item in enumerate(lists.get(user, [])[:cutoff], 1) if item in liked)
        values.append(gain / sum(1 / log2(rank + 1) for rank in range(1, min(cutoff, len(liked)) + 1)))
    return np.mean(values)


def mdg(lists, truth, cutoff):
    gains = {}
    for user, liked in truth.items():
        listed = lists.get(user, [])[:cutoff]
        for item in liked:
            gains.setdefault(item, []).append(1 / log2(listed.index(item) + 2) if item in listed else 0)
    return sorted(np.mean(values) for values in gains.values())


def as_dict(lists):
    """A table of lists as {user: [items]}."""
    grouped = lists.sort("rank").group_by("user_id", maintain_order=True).agg("item_id")
    return dict(grouped.iter_rows())


def assert_same_lists(found, expected, near=1e-4):
    """Equal entries, but for swaps among scores that are `near` one another."""
    found, expected = (lists.sort("user_id", "rank") for lists in (found, expected))
    assert found.select("user_id", "rank").rows() == expected.select("user_id", "rank").rows()
    assert np.allclose(found["score"], expected["score"], rtol=near, atol=near)
    assert (found["item_id"] == expected["item_id"]).mean() > 0.99


def slopes(function, values, step=1e-6):
    """Central differences of `function()` in each entry of `values`."""
    found = np.zeros(values.shape)
    for at in np.ndindex(values.shape):
        values[at] += step
        high = function()
        values[at] -= 2 * step
        found[at] = (high - function()) / (2 * step)
        values[at] += step
    return found
