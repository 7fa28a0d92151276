"""The screen: exact lists from a dense product in less time than the product itself takes.

Vectors are rounded to 8 bits, which multiply two to four times as fast as floats. With a and b the rounded vectors and
e their rounding errors, a rough score is off by at most ‖e_a‖‖b‖ + ‖a − e_a‖‖e_b‖ (Cauchy and Schwarz). Adding that
gives an upper bound. Only the items whose bound reaches a list's end are scored exactly, so no list changes.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from fairshot.arrays import Floats, Ints
from fairshot.ranking.kernels.jit import helper, loose_kernel
from fairshot.ranking.kernels.screen import FLOATS, ITEMS_A_BYTE, PANEL_USERS

# Codes this small cannot saturate the instruction's sum of two products. Users' are shifted to be positive.
_USER_MOST = 63
_USER_SHIFT = 64
_ITEM_MOST = 127
_SUM_MOST = 2**15 - 2
_TINY = 1e-30
_CACHE_LINE = 64


def _zeros(shape: tuple[int, ...], kind: DTypeLike) -> NDArray[Any]:
    """An array that starts on a cache line, as a load that spans two costs double."""
    size = math.prod(shape) * np.dtype(kind).itemsize
    room = np.zeros(size + _CACHE_LINE, np.uint8)
    return room[-room.ctypes.data % _CACHE_LINE :][:size].view(kind).reshape(shape)


def _padded(values: Floats, rows: int, columns: int) -> Floats:
    if not (len(values) % rows or values.shape[1] % columns) and values.flags.carray:
        return values
    padded = _zeros((-(-len(values) // rows) * rows, -(-values.shape[1] // columns) * columns), np.float32)
    padded[: len(values), : values.shape[1]] = values
    return padded


@dataclass(frozen=True)
class Screen:
    """The item side, rounded and laid out for the kernel."""

    # The vectors; their codes as panels × steps × items, with a step's codes in one number; each panel's starting sums
    # and weights; and the bits by which a sum is shifted down to fit 16.
    items: tuple[Floats, Ints, Ints, int]
    scale: float
    longest: float
    worst_error: float

    @classmethod
    def of(cls, vectors: Floats, depth: int) -> Screen:
        """`depth` is the codes in a step: 2 for sums of 16 bits, or 4 for sums of 32."""
        size = ITEMS_A_BYTE * depth
        kind = np.dtype(f"i{depth}")
        padded = _padded(vectors, size, FLOATS)
        width = -(-vectors.shape[1] // depth) * depth
        peaks, lengths = np.empty((2, len(padded)), np.float32)
        _measure(padded, peaks, lengths)
        peak = max(float(peaks.max()), _TINY)
        # The longest code, with each vector's largest entry at the most. A user's is half as long.
        full = float(np.max(lengths / np.maximum(peaks, _TINY))) * _ITEM_MOST
        shift = 0 if depth == 2 else max(0, math.ceil(math.log2(max(full, 1) ** 2 / 2 / _SUM_MOST)))
        # A whole product must fit the sum, and the two sides share that range.
        most = (_SUM_MOST * 2.0**shift * (1 if depth == 2 else 2)) ** 0.5
        units = np.maximum(peaks / _ITEM_MOST, lengths / most).astype(np.float64) / peak
        # Each item has a unit of its own, a whole number of 2^-15ths of a common one, by which its sums are weighted.
        step = max(float(units.max()), 1 / _ITEM_MOST) / (_SUM_MOST - 1)
        weights = np.floor(units / step) + 1
        codes = np.empty((len(padded), width), np.int8)
        sums, code_lengths, errors = np.empty((3, len(padded)))
        _round_items(padded, (1 / (weights * step * peak)).astype(np.float32), codes, sums, code_lengths, errors)
        panels = _zeros((len(codes) // size, width // depth, size), kind)
        panels[:] = codes.view(kind).reshape(len(panels), size, -1).mT
        # These undo the users' shift. Sums may wrap on the way, as the end result fits.
        terms = np.hstack([term.reshape(-1, size) for term in (-_USER_SHIFT * sums, weights)]).astype(np.int64)
        longest = max(float(code_lengths.max()), most)
        return cls((padded, panels, terms.astype(kind), shift), 1 / (peak * step * 2**15), longest, float(errors.max()))

    def users(self, vectors: Floats) -> tuple[Floats, Ints, Floats, Ints]:
        """Users' vectors, codes, the factors from exact scores to rough ones, and the most that those are off by."""
        _, panels, _, shift = self.items
        padded = _padded(vectors, PANEL_USERS, FLOATS)
        codes = np.empty((len(padded), panels.itemsize * panels.shape[1]), np.uint8)
        factors = np.empty(len(padded))
        errors = np.empty(len(padded), np.int16)
        _round_users(padded, self.longest, self.worst_error, 2.0**shift, codes, factors, errors)
        steps = codes.view(np.uint16) * np.uint32(0x10001) if panels.itemsize == 2 else codes.view(np.uint32)
        return padded, steps, factors * self.scale, errors


@helper
def _peak(vector: Floats) -> float:
    bits = vector.view(np.int32)
    most = np.int32(0)
    for at in range(len(bits)):
        # A float's bits order as its size does, and unlike floats their maximum vectorises.
        most = max(most, np.int32(bits[at] & 0x7FFFFFFF))
    return float(np.int32(most).view(np.float32))


@loose_kernel
def _measure(vectors: Floats, peaks: Floats, lengths: Floats) -> None:
    for row in range(len(vectors)):
        squares = 0.0
        for at in range(vectors.shape[1]):
            squares += np.float64(vectors[row, at]) ** 2
        peaks[row], lengths[row] = _peak(vectors[row]), np.sqrt(squares)


@loose_kernel
def _round_items(vectors: Floats, factors: Floats, codes: Ints, sums: Floats, lengths: Floats, errors: Floats) -> None:
    for row in range(len(vectors)):
        total = squares = missed = np.float32(0)
        for at in range(codes.shape[1]):
            exact = vectors[row, at] * factors[row]
            code = np.rint(exact)
            codes[row, at] = np.int32(code)
            total += code
            squares += code * code
            missed += (code - exact) * (code - exact)
        sums[row], lengths[row], errors[row] = total, np.sqrt(squares), np.sqrt(missed)


@loose_kernel
def _round_users(
    vectors: Floats, longest: float, worst_error: float, unit: float, codes: Ints, factors: Floats, errors: Ints
) -> None:
    """A rough score counts in sums of this `unit`."""
    width = codes.shape[1]
    for user in range(len(vectors)):
        vector = vectors[user]
        own = codes[user]
        squares = 0.0
        missed = 0.0
        for at in range(width):
            squares = squares + np.float64(vector[at]) ** 2
        peak = max(_peak(vector), _TINY)
        length = max(np.sqrt(squares), peak)
        # Rounding lengthens a vector by at most half the root of its width.
        factor = min(_USER_MOST / peak, (_SUM_MOST * unit / longest - np.sqrt(width) / 2) / length)
        for at in range(width):
            code = np.rint(vector[at] * factor)
            own[at] = np.int32(code) + _USER_SHIFT
            missed += (code - vector[at] * factor) ** 2
        factors[user] = factor / unit
        # The last terms cover the shift, and float32's own rounding in the items' codes and in the exact scores.
        errors[user] = np.ceil((np.sqrt(missed) * longest + factor * length * worst_error) / unit + 3 + width / 100)
