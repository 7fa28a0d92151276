"""The mean and the standard deviation of each user's scores, for less than a pass over all items."""

from collections.abc import Callable

import numpy as np

from fairshot.arrays import Floats, Ints, Sparse, entry_rows, sample
from fairshot.ranking import workers
from fairshot.ranking.kernels.pairs import pair_products

_ALL_ITEMS = 4096
_LONGEST = 512
_OTHERS = 1024
_BLOCK = 256
_DENSE_BLOCK = 4096


def stratified(items: Floats) -> tuple[Ints, Floats]:
    """Some rows, and the share of all that each stands for. The longest vectors, which swing furthest, are all in."""
    count = len(items)
    if count <= _ALL_ITEMS:
        return np.arange(count), np.full(count, 1 / max(count, 1), np.float32)
    order = np.argsort(-np.einsum("ij,ij->i", items, items, dtype=np.float64), kind="stable")
    rows = np.r_[np.sort(order[:_LONGEST]), sample(np.sort(order[_LONGEST:]), _OTHERS, 0)]
    return rows, np.repeat([1 / count, (1 - _LONGEST / count) / _OTHERS], [_LONGEST, _OTHERS]).astype(np.float32)


def sampled_moments(table: Callable[[Ints], Floats], users: int, weights: Floats) -> tuple[Floats, Floats]:
    """From each block of users' table of scores for the weighted items."""

    def of_block(block: slice) -> Floats:
        scores = table(np.arange(block.start, block.stop))
        mean = scores @ weights
        scores -= mean[:, None]
        return np.array([mean, np.square(scores, out=scores) @ weights], np.float64)

    mean, variance = np.hstack(workers.each(of_block, workers.blocks(users, _BLOCK)))
    return mean, np.sqrt(variance)


def exact_moments(users: Floats, items: Floats, added: Sparse | None) -> tuple[Floats, Floats]:
    """Of `users @ items.T + added`."""
    centre = items.mean(axis=0, dtype=np.float64)
    # In units of their largest entries, float32 can square the vectors whatever their size.
    unit = float(np.abs(items - centre).max()) or 1
    centred = ((items - centre) / unit).astype(np.float32)
    covariance = centred.T @ centred / np.float32(len(centred))

    def of_block(block: slice) -> Floats:
        peaks = np.abs(users[block]).max(axis=1) + np.float32(1e-37)
        scaled = users[block] / peaks[:, None]
        variance = np.vecdot(scaled @ covariance, scaled) * np.square(unit * peaks.astype(np.float64))
        return np.array([users[block] @ centre, variance])

    mean, variance = np.hstack(workers.each(of_block, workers.blocks(len(users), _DENSE_BLOCK)))
    if added is not None:
        rows = entry_rows(added)
        values = added.data.astype(np.float64)
        dense = pair_products(added, users, centred).astype(np.float64) * unit
        shift, change = (
            np.bincount(rows, one, len(users)) / len(items) for one in (values, values * (values + 2 * dense))
        )
        mean, variance = mean + shift, variance + change - shift**2
    return mean, np.sqrt(np.maximum(variance, 0))
