"""The one price solver, behind both floors and targets."""

import numpy as np

from fairshot.arrays import Floats


class Solver:
    """Moves each price along its gap, the shortfall from what it aims at.

    Undamped, prices oscillate. So a price's step halves when its gap changes sign, and grows while it does not.
    """

    def __init__(self, prices: Floats, step: float, longest_step: float, lowest: float = -np.inf) -> None:
        self.prices: Floats = prices
        self._longest_step = longest_step
        self._lowest = lowest
        self._steps: Floats = np.full(len(prices), step)
        self._gaps: Floats = np.zeros(len(prices))

    def move(self, gaps: Floats) -> Floats:
        """The next prices. A gap counts as 1 at most, either way."""
        gaps = np.clip(gaps, -1, 1)
        self._steps = np.where(
            gaps * self._gaps < 0, 0.5 * self._steps, np.minimum(1.3 * self._steps, self._longest_step)
        )
        self.prices = np.maximum(self.prices + self._steps * gaps, self._lowest)
        self._gaps = gaps
        return self.prices
