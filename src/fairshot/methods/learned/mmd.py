"""Maximum mean discrepancy with the kernel exp(−(a − b)²), for samples of one dimension.

Each value is shared between the two nearest of a few evenly spaced bins, so no pairwise matrix is needed.
"""

from dataclasses import dataclass

import numpy as np

from fairshot.arrays import Floats, Ints

BINS = 64


@dataclass(frozen=True)
class Samples:
    """Several samples on the same bins: each value's sample, its lower bin, and each sample's share in each bin."""

    cells: Ints
    shares: Floats
    sizes: Ints


class Bins:
    """A value outside their range counts as its nearer end."""

    def __init__(self, low: float, high: float) -> None:
        self._low = low
        self._width = (high - low) / (BINS - 1)
        centres = np.linspace(low, high, BINS)
        self.kernel = np.exp(-np.square(centres[:, None] - centres))

    def samples(self, values: Floats, owners: Ints, sizes: Ints) -> Samples:
        """`owners` says which sample each value is in, and `sizes` how many each has."""
        places = np.clip((values - np.float32(self._low)) / np.float32(self._width), 0, BINS - 1.001)
        lower = places.astype(np.int32)
        cells = owners * BINS + lower
        length = len(sizes) * BINS
        upper = np.bincount(cells, places - lower, length)
        counts = np.bincount(cells, minlength=length) - upper + np.roll(upper, 1)
        return Samples(cells, counts.reshape(-1, BINS) / sizes[:, None], sizes)

    def gradient(self, samples: Samples, target: Floats, weights: Floats | float = 1.0) -> Floats:
        """The slope in each value of the samples' weighted squared discrepancies from the target's shares."""
        heights = 2 * (samples.shares - target) @ self.kernel * (weights / samples.sizes)[:, None]
        slopes = np.diff(heights, append=0) / self._width
        return slopes.astype(np.float32).take(samples.cells)
