"""Intervals."""

from collections.abc import Callable

import numpy as np
from scipy import special

from fairshot.arrays import Floats, Ints
from fairshot.ranking import workers

LEVEL = 0.95
RESAMPLES = 500
_DRAWS_AT_ONCE = 2**20


def bootstrap(figures: Callable[[Ints], dict[str, Floats]], count: int, seed: int) -> dict[str, tuple[float, float]]:
    """An interval for each figure. `figures` takes resamples of `range(count)`, one a row, and gives a value a row."""

    def resample(block: slice) -> dict[str, Floats]:
        generator = np.random.default_rng([seed, block.start])
        return figures(generator.integers(count, size=(block.stop - block.start, count), dtype=np.int32))

    parts = workers.each(resample, workers.blocks(RESAMPLES, max(1, _DRAWS_AT_ONCE // count)))
    values = [np.concatenate([part[name] for part in parts]) for name in parts[0]]
    lows, highs = np.quantile(values, [(1 - LEVEL) / 2, (1 + LEVEL) / 2], axis=1)
    return {name: (float(low), float(high)) for name, low, high in zip(parts[0], lows, highs, strict=True)}


def resampled_means(values: Floats, draws: Ints) -> Floats:
    """Resamples × columns: the mean of each column of `values` in each resample of its rows."""
    counts = np.array([np.bincount(drawn, minlength=len(values)) for drawn in draws], np.float64)
    means: Floats = counts @ values / len(values)
    return means


def mean_interval(values: Floats) -> tuple[float, float]:
    """The mean of a few independent runs, and half the width of Student's interval for it."""
    if len(values) < 2:
        return float(np.mean(values)), float("nan")
    half = special.stdtrit(len(values) - 1, (1 + LEVEL) / 2) * np.std(values, ddof=1) / np.sqrt(len(values))
    return float(np.mean(values)), float(half)
