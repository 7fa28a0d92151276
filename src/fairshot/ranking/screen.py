"""The screen: exact lists from a dense product in less time than the product itself takes.

Vectors are rounded to 8 bits, which AVX2 multiplies twice as fast as floats. With a and b the rounded vectors and e
their rounding errors, a rough score is off by at most ‖e_a‖‖b‖ + ‖a − e_a‖‖e_b‖ (Cauchy and Schwarz). Adding that
gives an upper bound. Only the items whose bound reaches a list's end are scored exactly, so no list changes.
"""

import math
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numba.core.registry import cpu_target
from numpy.typing import DTypeLike, NDArray

from fairshot.arrays import Floats, Ints
from fairshot.ranking.kernels.jit import loose_kernel
from fairshot.ranking.kernels.screen import FLOATS, PANEL_ITEMS, PANEL_USERS

# Codes this small cannot saturate the instruction's sum of two products. Users' are shifted to be positive.
_USER_MOST = 63
_USER_SHIFT = 64
_ITEM_MOST = 127
_SUM_MOST = 2**15 - 2
_TINY = 1e-30
_CACHE_LINE = 64


@cache
def processor_features() -> frozenset[str]:
    """What Numba may use of this processor."""
    return frozenset(cpu_target.target_context.codegen().magic_tuple()[2].split(","))


def _zeros(shape: tuple[int, ...], kind: DTypeLike) -> NDArray[Any]:
    """An array that starts on a cache line, as a load that spans two costs double."""
    size = math.prod(shape) * np.dtype(kind).itemsize
    room = np.zeros(size + _CACHE_LINE, np.uint8)
    return room[-room.ctypes.data % _CACHE_LINE :][:size].view(kind).reshape(shape)


def _padded(values: Floats, rows: int, columns: int) -> Floats:
    padded = _zeros((-(-len(values) // rows) * rows, -(-values.shape[1] // columns) * columns), np.float32)
    padded[: len(values), : values.shape[1]] = values
    return padded


def _norms(values: Floats) -> Floats:
    norms: Floats = np.sqrt(np.vecdot(values, values))
    return norms


@dataclass(frozen=True)
class Screen:
    """The item side, rounded and laid out for the kernel."""

    # The vectors; their codes as panels × pairs of dimensions × items × 2; each panel's starting sums and weights.
    items: tuple[Floats, Ints, Ints]
    scale: float
    longest: float
    worst_error: float

    @classmethod
    def of(cls, vectors: Floats) -> Screen:
        padded = _padded(vectors, PANEL_ITEMS, FLOATS)
        width = vectors.shape[1] + vectors.shape[1] % 2
        peak = max(float(np.abs(padded).max()), _TINY)
        exact = padded[:, :width] / np.float32(peak)
        # A whole product must fit 16 bits, and the two sides share that range equally.
        units = np.maximum(np.abs(exact).max(axis=1) / _ITEM_MOST, _norms(exact) / _SUM_MOST**0.5)
        # Each item has a unit of its own, a whole number of 2^-15ths of a common one, by which its sums are weighted.
        step = max(float(units.max()), 1 / _ITEM_MOST) / (_SUM_MOST - 1)
        weights = np.floor(units / step) + 1
        exact /= (weights * step)[:, None]
        codes = np.rint(exact)
        panels = _zeros((len(codes) // PANEL_ITEMS, width // 2, PANEL_ITEMS, 2), np.int8)
        panels.view(np.int16)[..., 0] = codes.astype(np.int8).view(np.int16).reshape(len(panels), PANEL_ITEMS, -1).mT
        # These undo the users' shift. Sums may wrap on the way, as the end result fits.
        starts = -_USER_SHIFT * codes.sum(axis=1)
        terms = np.hstack([term.reshape(-1, PANEL_ITEMS) for term in (starts, weights)]).astype(np.int64)
        longest = max(float(_norms(codes).max()), _SUM_MOST**0.5)
        worst_error = float(_norms(codes - exact).max())
        return cls((padded, panels, terms.astype(np.int16)), 1 / (peak * step * 2**15), longest, worst_error)

    def users(self, vectors: Floats) -> tuple[Floats, Ints, Floats, Ints]:
        """Users' vectors, codes, the factors from exact scores to rough ones, and the most that those are off by."""
        padded = _padded(vectors, PANEL_USERS, FLOATS)
        codes = np.empty((len(padded), 2 * self.items[1].shape[1]), np.uint8)
        factors = np.empty(len(padded))
        errors = np.empty(len(padded), np.int16)
        _round_users(padded, self.longest, self.worst_error, codes, factors, errors)
        return padded, codes.view(np.uint16) * np.uint32(0x10001), factors * self.scale, errors


@loose_kernel
def _round_users(
    vectors: Floats, longest: float, worst_error: float, codes: Ints, factors: Floats, errors: Ints
) -> None:
    width = codes.shape[1]
    for user in range(len(vectors)):
        vector = vectors[user]
        own = codes[user]
        bits = vectors[user].view(np.int32)
        most = np.int32(0)
        squares = 0.0
        missed = 0.0
        for at in range(width):
            # A float's bits order as its size does, and unlike floats their maximum vectorises.
            most = max(most, np.int32(bits[at] & 0x7FFFFFFF))
            squares = squares + np.float64(vector[at]) ** 2
        peak = max(float(np.int32(most).view(np.float32)), _TINY)
        length = max(np.sqrt(squares), peak)
        # Rounding lengthens a vector by at most half the root of its width.
        factors[user] = factor = min(_USER_MOST / peak, (_SUM_MOST / longest - np.sqrt(width) / 2) / length)
        for at in range(width):
            code = np.rint(vector[at] * factor)
            own[at] = np.int32(code) + _USER_SHIFT
            missed += (code - vector[at] * factor) ** 2
        # The last terms cover float32's own rounding, in the items' codes and in the exact scores.
        errors[user] = np.ceil(np.sqrt(missed) * longest + factor * length * worst_error + 2 + width / 100)
