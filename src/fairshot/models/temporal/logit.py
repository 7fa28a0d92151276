"""The multinomial logit, fitted by Newton's method. Its loss is convex, so there is no rate or schedule to tune."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from fairshot.arrays import Floats, Ints
from fairshot.ranking import workers

_MOST_STEPS = 25
_MOST_HALVINGS = 12
_LEAST_GAIN = 0.1  # In log-likelihood. The weights are then well within their standard errors.


@dataclass(frozen=True)
class Choices:
    """Choice sets, one after another. None is empty."""

    names: list[str]
    terms: Floats  # Names × alternatives.
    offsets: Floats  # Added to each alternative's logit.
    chosen: Floats  # How much each alternative was chosen.
    starts: Ints  # The first alternative of each set.

    def loss(self, weights: Floats) -> tuple[float, Floats, Floats]:
        """The negative log-likelihood, its gradient and its Hessian."""
        sizes = np.diff(self.starts, append=len(self.chosen))
        logits = (weights.astype(np.float32) @ self.terms + self.offsets).astype(np.float64)
        logits -= np.repeat(np.maximum.reduceat(logits, self.starts), sizes)
        logits -= np.repeat(np.log(np.add.reduceat(np.exp(logits), self.starts)), sizes)
        # The floor keeps float32 clear of subnormal numbers, which are slow.
        chances = np.exp(np.maximum(logits, -30)).astype(np.float32)
        expected = chances * np.repeat(np.add.reduceat(self.chosen, self.starts), sizes)
        spread = self.terms - np.repeat(np.add.reduceat(self.terms * chances, self.starts, axis=1), sizes, axis=1)
        gradient = -(spread @ self.chosen)
        spread *= np.sqrt(expected)
        return -float(self.chosen @ logits), gradient, spread @ spread.T


def fit_logit(windows: Sequence[Choices], prior: Mapping[str, float], penalty: float) -> dict[str, float]:
    """The most likely weights under a Gaussian prior, whose mean is 0 for the terms that `prior` does not name."""
    if not windows:
        return dict(prior)
    names = windows[0].names
    centre = np.array([prior.get(name, 0) for name in names], np.float64)

    def loss(weights: Floats) -> tuple[float, Floats, Floats]:
        values, gradients, hessians = zip(*workers.each(lambda window: window.loss(weights), windows), strict=True)
        away = weights - centre
        return (
            float(sum(values, penalty * away @ away / 2)),
            sum(gradients, penalty * away),
            sum(hessians, penalty * np.eye(len(names))),
        )

    weights = centre
    current = loss(weights)
    for _ in range(_MOST_STEPS):
        value, gradient, hessian = current
        step = np.linalg.lstsq(hessian, gradient)[0]
        if step @ gradient / 2 < _LEAST_GAIN:
            break
        for _ in range(_MOST_HALVINGS):
            if (current := loss(weights - step))[0] < value:
                break
            step /= 2
        else:
            break
        weights = weights - step
    return dict(zip(names, weights.tolist(), strict=True))
