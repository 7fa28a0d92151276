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
from fairshot.pricing.queue import queue_rounds
from fairshot.pricing.solver import Objective
from fairshot.pricing.task import Task, Validation
from fairshot.ranking.scorer import Product

# The floor gives way a little as a price grows, so an item that nobody can be found for cannot drain the budget.
_GIVE = 0.25
# Slots are scarce where even the mean item's share of its audience would leave this many items reaching nobody.
_SCARCE = 0.25
_REACH_UNIT = 0.3
_OWED_POWER = 4


class Opportunity(PricedMethod):
    """Prices hold a floor under each new item's expected MDG, as high as the budget allows.

    Where slots are too scarce for any floor, they go to the new items that are likeliest to reach their first user.

    Args:
        sharpen: Whether to first win accuracy from users' histories, with the pool `new`, for the floor to spend.
        floor: As a multiple of the mean expected MDG, in the place of the budget's.
    """

    multiplied = prices_new_only = True
    usual = 0.6
    strongest = 2.4
    cost_power = 2.5

    sharpen: bool = True
    floor: Annotated[float, Field(ge=0, le=10)] | None = None

    @property
    def fixed_strength(self) -> float | None:
        return self.floor

    def idle(self, task: Task) -> str | None:
        if not task.pool.new.any():
            return "No item in the pool is new, so none is promoted."
        return None if task.pool.unjudged.any() else "Every new item has been judged, so none is promoted."

    def sharpened(
        self, task: Task, budget: Budget, validation: Validation
    ) -> tuple[Sharpening, Product, CostModel, str]:
        if self.sharpen:
            return choose_sharpening(task, budget, validation)
        return Sharpening(), validation.task.prior, CostModel(), "Not sharpened: sharpen is false."

    def objective(self, forecast: Forecast, budget: Budget, carried: Carried | None) -> Objective:
        floor = Floor(forecast)
        return Reach(forecast) if self.floor is None and floor.unreached_at_the_mean > _SCARCE else floor


class Floor(Objective):
    """An item's expected MDG is Σ p · d(rank) / Σ p over users. A price moves along log(floor / expected MDG)."""

    lowest_price = 0
    caveat = "The floor is an expectation, not a guarantee; very sparse data gains little."

    def __init__(self, forecast: Forecast) -> None:
        self._new = forecast.task.pool.unjudged
        self._trials = forecast.task.pool.trials
        self._free = forecast.free
        self.owners = forecast.task.pool.owners(self._new)
        self._audiences = forecast.audiences
        mdg = forecast.free.gains / self._audiences
        self._mean_mdg = max(mdg.mean(), self.owner_means(mdg).mean())
        recall = forecast.free.hits / self._audiences
        self.unreached_at_the_mean = self._unreached(max(recall.mean(), recall[self._new].mean()) * self._audiences)

    def gaps(self, strength: float, prices: Floats, outcome: Outcome) -> Floats:
        mdg = self.owner_means(outcome.gains / self._audiences)
        gaps: Floats = np.log((strength * self._mean_mdg + 1e-12) / (mdg + 1e-12)) - _GIVE * prices
        return gaps

    def unfairness(self, outcome: Outcome) -> float:
        return self._unreached(outcome.hits)

    def _unreached(self, hits: Floats) -> float:
        """Of the new items that will have a match, the share with none in a list. Matches come as a Poisson count."""
        reached, matched = (-np.expm1(-count[self._new]).sum() for count in (hits, self._audiences))
        return max(0.0, float(1 - reached / matched))

    def queue(self, outcome: Outcome) -> float | None:
        if self._trials is None:
            return None
        return queue_rounds(
            *(looks[self._new] for looks in (self._trials.looks_due, self._free.exposure, outcome.exposure))
        )

    def figures(self, outcome: Outcome) -> Figures:
        return summary((outcome.gains / self._audiences)[self._new]) | {"mdg_zero_share": self.unfairness(outcome)}

    def notes(self, outcome: Outcome, prices: Floats) -> list[str]:
        if not prices.any():
            return ["No promotion both fits the budget and helps, so no item is promoted."]
        promoted = np.count_nonzero((prices > 0) & (outcome.exposure > self._free.exposure))
        return [f"Promoted {promoted:,} of the {self._new.sum():,} new items. {self.caveat}"]


class Reach(Floor):
    """The most new items with a match in some list. An item's chances count 1 + λ × what one more hit adds to that.

    Audiences are only forecast, so hits are taken as a geometric count, and one more adds 1 / (1 + hits)².
    An item that has already found users is owed far less.
    """

    caveat = "Slots are too scarce for a floor under all, so they go where an item is likeliest to reach a first user."

    def __init__(self, forecast: Forecast) -> None:
        super().__init__(forecast)
        task = forecast.task
        self._owed = (1.0 + (task.pool.trials.found if task.pool.trials else task.pool.popularity)) ** -_OWED_POWER
        self._click_level = task.evidence and task.evidence.click_level
        # A price moves an item along a line through the user's chances, and so spans more than its own log ratio.
        drop = float(np.clip(np.median(forecast.users.weights * forecast.users.ends), 0.01, 0.99))
        self._unit = drop / -np.log1p(-drop)

    def gaps(self, strength: float, prices: Floats, outcome: Outcome) -> Floats:
        hits = self._click_level * outcome.gains if self._click_level else outcome.hits
        none_yet = (1 + hits) ** -2
        worth = np.log1p((strength / _REACH_UNIT) ** 3 * self._owed * none_yet)
        gaps: Floats = self.owner_means(worth) - prices / self._unit
        return gaps
