"""The accuracy budget: what prices are expected to cost, and whether that is allowed."""

from dataclasses import dataclass, replace

import numpy as np

from fairshot.arrays import Floats
from fairshot.fairness.market import Outcome

_STANDARD_ERRORS = 2
# Before any is measured, a true cost is taken to lie within about this share of the expected one.
_TRUST = 0.5
_REALISM = 2 / 3, 4


@dataclass(frozen=True)
class Budget:
    """All amounts are shares of NDCG, with one value for each cutoff."""

    max_loss: float
    gain: Floats  # From sharpening, as measured.
    doubt: Floats  # The part of that gain which may be noise.
    item_error: float  # The relative error of one item's expected matches.
    realism: Floats | float = 1.0  # True cost over expected cost.

    def cost(self, free: Outcome, priced: Outcome) -> Floats:
        """What the prices are expected to lose, against the lists with none."""
        loss: Floats = 1 - priced.ndcg.sum(axis=0) / free.ndcg.sum(axis=0)
        return self.realism * loss

    def noise(self, free: Outcome, priced: Outcome) -> Floats:
        """The standard error of that cost. Items' errors are independent, so it grows as fewer carry the change."""
        spread: Floats = np.sqrt(np.square(priced.ndcg - free.ndcg).sum(axis=0)) / free.ndcg.sum(axis=0)
        return self.item_error * spread

    def allows(self, free: Outcome, priced: Outcome) -> bool:
        """Whether the gain, less the cost and a margin for the noise in both, stays within the limit."""
        margin = np.hypot(self.doubt, _STANDARD_ERRORS * self.noise(free, priced))
        return bool(np.all((1 + self.gain) * (1 - self.cost(free, priced)) - margin >= 1 - self.max_loss))

    def corrected(self, free: Outcome, priced: Outcome, before: Floats, after: Floats) -> "Budget":
        """This budget with its costs drawn towards a measured one, as far as the noise in items and users permits.

        `before` and `after` are each user's true NDCG without and with these prices.
        """
        losses = (before - after) / np.maximum(before.mean(axis=0), 1e-9)
        expected, variance = self.cost(free, priced), self.noise(free, priced) ** 2 + losses.var(axis=0) / len(losses)
        weight = _TRUST**2 * np.maximum(expected, 0) / ((_TRUST * expected) ** 2 + variance + 1e-12)
        return replace(self, realism=np.clip(1 + weight * (losses.mean(axis=0) - expected), *_REALISM))
