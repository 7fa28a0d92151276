"""The accuracy budget: what prices are expected to cost, and whether that is allowed.

`free` and `priced` are items × cutoffs: each item's expected part in the mean NDCG, without and with prices.
"""

from dataclasses import dataclass, replace

import numpy as np

from fairshot.arrays import Arrays, Floats
from fairshot.metrics.holdout import relative_loss

_STANDARD_ERRORS = 2
# Before any is measured, a true cost is taken to lie within about this share of the expected one.
_TRUST = 0.5
_REALISM = 0.5, 4


@dataclass(frozen=True)
class Budget:
    """All amounts are shares of NDCG, with one value for each cutoff."""

    max_loss: float
    gain: Floats | float = 0.0  # From sharpening, as measured.
    doubt: Floats | float = 0.0  # The part of that gain which may be noise.
    item_error: float = 0.0  # The relative error of one item's expected matches.
    realism: Floats | float = 1.0  # True cost over expected cost.

    @classmethod
    def recalled(cls, max_loss: float, memory: Arrays) -> Budget:
        gain, doubt, item_error, realism = memory["budget"]
        return cls(max_loss, gain, doubt, float(np.mean(item_error)), realism)

    def remembered(self) -> Arrays:
        return {"budget": np.array(np.broadcast_arrays(self.gain, self.doubt, self.item_error, self.realism))}

    def cost(self, free: Floats, priced: Floats) -> Floats:
        """What the prices are expected to lose, against the lists with none."""
        loss: Floats = (free - priced).sum(axis=0) / (free.sum(axis=0) + 1e-30)
        return self.realism * loss

    def noise(self, free: Floats, priced: Floats) -> Floats:
        """The standard error of that cost. Items' errors are independent, so it grows as fewer carry the change."""
        spread: Floats = np.sqrt(np.square(priced - free).sum(axis=0)) / (free.sum(axis=0) + 1e-30)
        return self.item_error * spread

    def used(self, free: Floats, priced: Floats) -> float:
        """The share of the budget spent at the tightest cutoff.

        It is at most 1 when the gain, less the cost and a margin for the noise in both, stays within the limit.
        """
        margin = np.hypot(self.doubt, _STANDARD_ERRORS * self.noise(free, priced))
        spent = (1 + self.gain) * self.cost(free, priced) + margin - self.doubt
        return float(np.max(spent / np.maximum(self.max_loss + self.gain - self.doubt, 1e-12)))

    def corrected(self, free: Floats, priced: Floats, before: Floats, after: Floats) -> Budget:
        """This budget with its costs drawn towards a measured one, as far as the noise in items and users permits.

        `before` and `after` are each user's true NDCG without and with these prices.
        """
        loss, error = relative_loss(before, after)
        expected = self.cost(free, priced)
        variance = self.noise(free, priced) ** 2 + error**2
        weight = _TRUST**2 * np.maximum(expected, 0) / ((_TRUST * expected) ** 2 + variance + 1e-12)
        return replace(self, realism=np.clip(1 + weight * (loss - expected), *_REALISM))
