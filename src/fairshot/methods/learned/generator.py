"""Gen's distribution generator: a perceptron with two hidden tanh layers of 50, from normal seeds to scores."""

from itertools import pairwise

import numpy as np

from fairshot.arrays import Floats
from fairshot.methods.learned.mmd import Bins, Samples
from fairshot.models.adam import AdamW

_WIDTHS = 1, 50, 50, 1
_SAMPLES = 400
_RATE = 0.01


class Generator:
    """It learns the distribution with the least summed discrepancy from all items' matched scores."""

    def __init__(self, bins: Bins, start: float, seed: int) -> None:
        self._bins = bins
        self._draws = np.random.default_rng(seed)
        self.weights = [
            self._draws.standard_normal((inputs, outputs), np.float32) / inputs**0.5
            for inputs, outputs in pairwise(_WIDTHS)
        ]
        self.biases = [np.zeros(width, np.float32) for width in _WIDTHS[1:]]
        self.biases[-1] += start
        self._optimiser = AdamW([*self.weights, *self.biases], decay=0)

    def _layers(self, count: int) -> list[Floats]:
        layers: list[Floats] = [self._draws.standard_normal((count, 1), np.float32)]
        for weights, biases in zip(self.weights, self.biases, strict=True):
            sums = layers[-1] @ weights + biases
            layers.append(sums if weights is self.weights[-1] else np.tanh(sums))
        return layers

    def _binned(self, values: Floats) -> Samples:
        return self._bins.samples(values.ravel(), np.zeros(len(values), np.int32), np.array([len(values)]))

    def target(self) -> Floats:
        """The shares of its samples in each bin."""
        shares: Floats = self._binned(self._layers(8 * _SAMPLES)[-1]).shares[0]
        return shares

    def learn(self, items: Samples, steps: int) -> None:
        """The sum over items has the gradient of the discrepancy from their mean, which is far cheaper."""
        mean = items.shares.mean(axis=0)
        for _ in range(steps):
            layers = self._layers(_SAMPLES)
            slopes = self._bins.gradient(self._binned(layers[-1]), mean)[:, None]
            by_weights = list[Floats]()
            by_biases = list[Floats]()
            for inputs, weights in zip(layers[-2::-1], self.weights[::-1], strict=True):
                by_weights.insert(0, inputs.T @ slopes)
                by_biases.insert(0, slopes.sum(axis=0))
                slopes = slopes @ weights.T * (1 - inputs**2)
            self._optimiser.step([*by_weights, *by_biases], _RATE)
