"""One user's scores. The time goes on reading the items, and four streams of them come twice as fast as BLAS's one."""

import numpy as np

from fairshot.arrays import Floats
from fairshot.ranking.kernels.jit import loose_kernel

_LEAST_VALUES = 2**18  # Fewer stay in the cache.


@loose_kernel
def _fill(user: Floats, items: Floats, scores: Floats) -> None:
    quarter = (len(items) + 3) // 4
    last = len(items) - 1
    for first in range(quarter):
        second, third, fourth = (
            min(first + quarter, last),
            min(first + 2 * quarter, last),
            min(first + 3 * quarter, last),
        )
        a = b = c = d = np.float32(0)
        for at in range(len(user)):
            a += user[at] * items[first, at]
            b += user[at] * items[second, at]
            c += user[at] * items[third, at]
            d += user[at] * items[fourth, at]
        scores[first], scores[second], scores[third], scores[fourth] = a, b, c, d


def products(users: Floats, items: Floats) -> Floats:
    """`users @ items.T`, in float32."""
    if len(users) != 1 or items.size < _LEAST_VALUES or not (items.flags.carray and users.flags.carray):
        return users @ items.T
    scores = np.empty((1, len(items)), np.float32)
    _fill(users[0], items, scores[0])
    return scores
