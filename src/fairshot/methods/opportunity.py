"""`opportunity`: the highest true positive rate for the worst-off new items that the accuracy budget allows."""

from typing import Annotated

import numpy as np
from pydantic import Field

from fairshot.arrays import Floats
from fairshot.methods.base import Carried, Figures
from fairshot.methods.priced import PricedMethod
from fairshot.methods.sharpening.blend import Sharpening, choose_sharpening
from fairshot.metrics.mdg import summary
from fairshot.pricing.budget import Budget, CostModel
from fairshot.pricing.forecast import Forecast, Outcome
from fairshot.pricing.solver import Objective
from fairshot.pricing.task import Task, Validation
from fairshot.ranking.scorer import Product

# The floor gives way a little as a price grows, so an item that nobody can be found for cannot drain the budget.
_GIVE = 0.5


class Opportunity(PricedMethod):
    """Prices hold a floor under each new item's expected MDG, as high as the budget allows.

    Args:
        sharpen: Whether to first win accuracy from users' histories, with the pool `new`, for the floor to spend.
        floor: As a multiple of the mean expected MDG, in the place of the budget's.
    """

    multiplied = True
    usual = 0.6
    strongest = 2.4
    cost_power = 2.5

    sharpen: bool = True
    floor: Annotated[float, Field(ge=0, le=10)] | None = None

    @property
    def fixed_strength(self) -> float | None:
        return self.floor

    def idle(self, task: Task) -> str | None:
        return None if task.pool.new.any() else "No item in the pool is new, so none is promoted."

    def sharpened(
        self, task: Task, budget: Budget, validation: Validation
    ) -> tuple[Sharpening, Product, CostModel, str]:
        if self.sharpen:
            return choose_sharpening(task, budget, validation)
        return Sharpening(), validation.task.base, CostModel(), "Not sharpened: sharpen is false."

    def objective(self, forecast: Forecast, budget: Budget, carried: Carried | None) -> Objective:
        return Floor(forecast)


class Floor(Objective):
    """An item's expected MDG is Σ p · d(rank) / Σ p over users. A price moves along log(floor / expected MDG)."""

    lowest_price = 0

    def __init__(self, forecast: Forecast) -> None:
        self._new = forecast.task.pool.new
        self.owners = forecast.task.pool.owners(self._new)
        self._audiences = forecast.audiences
        mdg = forecast.free.gains / self._audiences
        self._mean_mdg = max(mdg.mean(), self.owner_means(mdg).mean())

    def gaps(self, strength: float, prices: Floats, outcome: Outcome) -> Floats:
        mdg = self.owner_means(outcome.gains / self._audiences)
        gaps: Floats = np.log((strength * self._mean_mdg + 1e-12) / (mdg + 1e-12)) - _GIVE * prices
        return gaps

    def unfairness(self, outcome: Outcome) -> float:
        """Of the new items that will have a match, the share with none in a list. Matches come as a Poisson count."""
        reached, matched = (-np.expm1(-count[self._new]).sum() for count in (outcome.hits, self._audiences))
        return max(0.0, float(1 - reached / matched))

    def figures(self, outcome: Outcome) -> Figures:
        return summary((outcome.gains / self._audiences)[self._new]) | {"mdg_zero_share": self.unfairness(outcome)}

    def notes(self, outcome: Outcome, prices: Floats) -> list[str]:
        if not prices.any():
            return ["No floor both fits the budget and helps, so no item is promoted."]
        promoted = f"Promoted {np.count_nonzero(prices):,} of the {self._new.sum():,} new items."
        return [f"{promoted} The floor is an expectation, not a guarantee; very sparse data gains little."]
