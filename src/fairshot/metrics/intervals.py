"""Percentile bootstrap intervals."""

from collections.abc import Callable

import numpy as np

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
