"""The screen: exact lists from a dense product in less time than the product itself takes.

Vectors are rounded to 8 bits, which AVX2 multiplies twice as fast as floats. With a and b the rounded vectors and e
their rounding errors, a rough score is off by at most ‖e_a‖‖b‖ + ‖a − e_a‖‖e_b‖ (Cauchy and Schwarz). Adding that
gives an upper bound. Only the items whose bound reaches a list's end are scored exactly, so no list changes.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numba.core.registry import cpu_target

from fairshot.arrays import Floats, Ints
from fairshot.ranking.screen_kernels import FLOATS, PANEL_ITEMS, PANEL_USERS

# Codes this small cannot saturate the instruction's sum of two products. Users' are shifted to be positive.
_USER_MOST, _USER_SHIFT, _ITEM_MOST = 63, 64, 127
_SUM_MOST = 2**15 - 2
_TINY = 1e-30


@cache
def processor_features() -> frozenset[str]:
    """What Numba may use of this processor."""
    return frozenset(cpu_target.target_context.codegen().magic_tuple()[2].split(","))


def _padded(values: Floats, rows: int, columns: int) -> Floats:
    padded = np.zeros((-(-len(values) // rows) * rows, -(-values.shape[1] // columns) * columns), np.float32)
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
    def of(cls, vectors: Floats) -> "Screen":
        padded, width = _padded(vectors, PANEL_ITEMS, FLOATS), vectors.shape[1] + vectors.shape[1] % 2
        peak = max(float(np.abs(padded).max()), _TINY)
        exact = padded[:, :width] / np.float32(peak)
        # A whole product must fit 16 bits, and the two sides share that range equally.
        units = np.maximum(np.abs(exact).max(axis=1) / _ITEM_MOST, _norms(exact) / _SUM_MOST**0.5)
        # Each item has a unit of its own, a whole number of 2^-15ths of a common one, by which its sums are weighted.
        step = max(float(units.max()), 1 / _ITEM_MOST) / (_SUM_MOST - 1)
        weights = np.floor(units / step) + 1
        exact /= (weights * step)[:, None]
        codes = np.rint(exact)
        panels = codes.astype(np.int8).reshape(-1, PANEL_ITEMS, width // 2, 2).transpose(0, 2, 1, 3)
        # These undo the users' shift. Sums may wrap on the way, as the end result fits.
        starts = -_USER_SHIFT * codes.sum(axis=1)
        terms = (
            np.hstack([term.reshape(-1, PANEL_ITEMS) for term in (starts, weights)]).astype(np.int64).astype(np.int16)
        )
        longest = max(float(_norms(codes).max()), _SUM_MOST**0.5)
        return cls(
            (padded, np.ascontiguousarray(panels), terms),
            1 / (peak * step * 2**15),
            longest,
            float(_norms(codes - exact).max()),
        )

    def users(self, vectors: Floats) -> tuple[Floats, Ints, Floats, Ints]:
        """Users' vectors, codes, the factors from exact scores to rough ones, and the most that those are off by."""
        padded, width = _padded(vectors, PANEL_USERS, FLOATS), 2 * self.items[1].shape[1]
        peaks = np.maximum(np.abs(padded).max(axis=1), np.float32(_TINY))
        exact = padded[:, :width] / peaks[:, None]
        lengths = np.maximum(_norms(exact), 1)
        # Rounding lengthens a vector by at most half the root of its width.
        factors = np.minimum(_USER_MOST, (_SUM_MOST / self.longest - width**0.5 / 2) / lengths)
        exact *= factors[:, None]
        codes = np.rint(exact)
        # The last terms cover float32's own rounding, here and in the exact scores.
        errors = _norms(codes - exact) * self.longest + factors * lengths * self.worst_error + 2 + width / 100
        pairs = (codes + _USER_SHIFT).astype(np.uint8).view(np.uint16).astype(np.uint32) * np.uint32(0x10001)
        return padded, pairs, factors.astype(np.float64) / peaks * self.scale, np.ceil(errors).astype(np.int16)
