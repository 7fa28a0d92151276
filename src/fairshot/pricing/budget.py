"""The accuracy budget, and what lists are expected to take of it.

Amounts are shares of the base's accuracy, with one value for each measure of `metrics.validation`.
"""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from fairshot.arrays import Floats
from fairshot.metrics.validation import GROUPS
from fairshot.pricing.forecast import Outcome
from fairshot.state import State

type Protect = Literal["everyone", "mean"]

_GROUP_ALLOWANCE = 3  # Times the budget.
STANDARD_ERRORS = 1.645  # One-sided, 95%.
# Before any is measured, a true cost is taken to lie within about this share of the expected one.
_PRIOR_SPREAD = 0.5


@dataclass(frozen=True)
class Budget:
    """The most accuracy to give up.

    Attributes:
        max_loss: As a share, so 0.01 is 1%.
        protect: `mean` holds the mean NDCG at each cutoff to it. `everyone` also holds all users' DCG together to it,
            and each fifth of the users to three times it.
    """

    max_loss: float
    protect: Protect = "everyone"

    def allowances(self, measures: int) -> Floats:
        """How many times the budget each measure may lose. It is infinite for one that is not protected."""
        others = np.r_[1.0, np.full(GROUPS, _GROUP_ALLOWANCE)] * (1 if self.protect == "everyone" else np.inf)
        return np.concatenate([np.ones(measures - len(others)), others])

    def limits(self, measures: int) -> Floats:
        """The share that each measure may lose.

        Args:
            measures: How many there are: the columns of `Validation.base_by_user`.
        """
        return self.allowances(measures) * max(self.max_loss, 1e-12)


@dataclass(frozen=True)
class CostModel(State):
    """What validation showed about the calibrated forecast, which compares `priced` lists with `free` ones."""

    gain: Floats | float = 0.0  # Of the free lists over the base's, as measured.
    gain_error: Floats | float = 0.0
    item_error: float = 0.0  # The relative error of one new item's expected matches.
    bias: Floats | float = 0.0  # The true loss less the forecast, in units of the size of the change.
    bias_error: Floats | float = 0.0
    ndcg: Floats | None = None  # By cutoff, of the free lists in the last horizon. It beats the forecast as a guide.

    def cost(self, free: Outcome, priced: Outcome) -> Floats:
        """What the priced lists are expected to lose."""
        return priced.loss(free) + self.bias * priced.change(free)

    def noise(self, free: Outcome, priced: Outcome) -> Floats:
        """The standard error of that. New items' errors are independent, so it grows as fewer carry the change."""
        spread: Floats = np.sqrt(np.square((priced.by_item - free.by_item)[free.new]).sum(axis=0))
        return self.item_error * spread / (free.accuracy + 1e-30)

    def used(self, budget: Budget, free: Outcome, priced: Outcome) -> Floats:
        """The share of each limit that is spent.

        It is at most 1 when the gain, less the cost and a margin for the noise in both, stays within the limit.
        """
        cost_error = np.hypot(STANDARD_ERRORS * self.noise(free, priced), self.bias_error * priced.change(free))
        spent = (1 + self.gain) * self.cost(free, priced) + np.hypot(self.gain_error, cost_error) - self.gain_error
        used: Floats = spent / np.maximum(budget.limits(len(spent)) + self.gain - self.gain_error, 1e-12)
        return used

    def needed(self, budget: Budget, free: Outcome, priced: Outcome) -> float:
        """The least `max_loss` that would allow the priced lists."""
        used = self.used(budget, free, priced)
        spare = self.gain - self.gain_error
        allowances = budget.allowances(len(used))
        protected = np.isfinite(allowances)
        spent = used * (np.where(protected, budget.limits(len(used)), 0) + spare) - spare
        return float(np.max(spent / allowances, where=protected, initial=0))

    def corrected(self, free: Outcome, priced: Outcome, loss: Floats, error: Floats, in_sample: bool) -> CostModel:
        """With its forecast drawn towards a measured loss, as far as the noise in items and in users permits."""
        forecast = priced.loss(free)
        size = priced.change(free)
        variance = (self.noise(free, priced) ** 2 + error**2) / size**2
        weight = _PRIOR_SPREAD**2 / (_PRIOR_SPREAD**2 + variance)
        excess = (loss - forecast) / size
        # However small the forecast, a loss that is clearly there counts.
        bias = np.maximum(weight * excess, excess - STANDARD_ERRORS * np.sqrt(variance))
        # Promotion looks cheaper than it is among new items whose matches the scorer remembers.
        least = 0 if in_sample and free.new.any() else -_PRIOR_SPREAD * np.maximum(forecast, 0) / size
        return replace(self, bias=np.maximum(bias, least), bias_error=weight * error / size)
