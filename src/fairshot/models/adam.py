"""AdamW (Loshchilov and Hutter, 2019), for the few gradients that are simpler to write out than to need PyTorch for."""

from collections.abc import Sequence

import numpy as np

from fairshot.arrays import Floats

_FIRST, _SECOND = 0.9, 0.999


class AdamW:
    """Changes the parameters in place. The constants are PyTorch's defaults."""

    def __init__(self, parameters: Sequence[Floats], decay: float = 0.01) -> None:
        self._slots = [(values, np.zeros_like(values), np.zeros_like(values)) for values in parameters]
        self._decay = decay
        self._steps = 0

    def step(self, gradients: Sequence[Floats], rate: float) -> None:
        """Move each parameter against its gradient."""
        self._steps += 1
        for (values, mean, square), gradient in zip(self._slots, gradients, strict=True):
            mean += (1 - _FIRST) * (gradient - mean)
            square += (1 - _SECOND) * (gradient * gradient - square)
            values *= 1 - rate * self._decay
            values -= rate / (1 - _FIRST**self._steps) * mean / (np.sqrt(square / (1 - _SECOND**self._steps)) + 1e-8)
