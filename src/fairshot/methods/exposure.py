"""`exposure`: as near to the targets of Silva et al.'s TWIX as the accuracy budget allows, on any scorer."""

from typing import Annotated

import numpy as np
from pydantic import Field

from fairshot.arrays import Floats, Sparse, column_sizes
from fairshot.methods.base import Carried, Figures
from fairshot.methods.priced import PricedMethod
from fairshot.metrics.exposure import Targets, exposure_figures, exposure_of
from fairshot.metrics.hits import discount
from fairshot.pricing.budget import Budget
from fairshot.pricing.forecast import Forecast, Outcome
from fairshot.pricing.newcomers import newcomer_scorer
from fairshot.pricing.solver import Objective
from fairshot.pricing.task import Pool
from fairshot.ranking.engine import rank


class Exposure(PricedMethod, Targets):
    """Prices of either sign bring exposure near its targets. It also takes the settings of `Targets`.

    Args:
        strength: The weight of the squared distance from the targets against the NDCG lost, in the place of the
            budget's. About 0.01 is gentle, and 10 all but meets the targets.
    """

    multiplied = False
    usual = 0.01
    strongest = 50
    cost_power = 1

    strength: Annotated[float, Field(gt=0, le=10_000)] | None = None

    @property
    def fixed_strength(self) -> float | None:
        return self.strength

    def objective(self, forecast: Forecast, budget: Budget, carried: Carried | None) -> Objective:
        return Distance(self, forecast, budget, carried.owed if carried else 0)

    def shortfall(self, pool: Pool, quality: Floats, exposure: Floats) -> Floats:
        """How far each owner is below target, under lists that gave the pool's items this exposure."""
        owners = pool.owners()
        shortfall: Floats = _shares(self, owners, pool, quality) * exposure.sum() - owners @ exposure
        return shortfall


def _basis(owners: Sparse, pool: Pool, quality: Floats) -> tuple[Floats, Floats]:
    return owners @ quality[pool.rows], owners @ pool.popularity


def _shares(targets: Targets, owners: Sparse, pool: Pool, quality: Floats) -> Floats:
    """An owner of nothing but dead stock is owed nothing."""
    shares = targets.shares(*_basis(owners, pool, quality))
    if pool.dead_stock is not None and not pool.dead_stock.all():
        shares = shares * (owners @ ~pool.dead_stock > 0)
    return shares / (float(shares.sum()) or 1)


class Distance(Objective):
    """At the optimum a price is the strength times its owner's shortfall, counted in mean targets."""

    lowest_price = -np.inf
    settles_slowly = True

    def __init__(self, targets: Targets, forecast: Forecast, budget: Budget, owed: Floats | float) -> None:
        self._task = task = forecast.task
        self._budget = budget
        self.owners = task.pool.owners()
        basis = _basis(self.owners, task.pool, task.training.quality)
        self._defined_shares = targets.defined_shares(*basis)
        self._of_newcomers = np.zeros(len(task.pool.rows))
        self.observe(np.zeros(len(task.pool.rows)))
        self._targets = (
            _shares(targets, self.owners, task.pool, task.training.quality) * self._exposure(forecast.free).sum() + owed
        )

    def observe(self, prices: Floats) -> None:
        """The lists of users with no history give exposure too."""
        task = self._task
        if task.traffic.newcomers:
            lists = rank(newcomer_scorer(task, prices, self._budget.max_loss), task.k).columns
            self._of_newcomers = exposure_of(lists, len(prices)) * task.traffic.newcomers / len(lists)

    def _exposure(self, outcome: Outcome) -> Floats:
        exposure: Floats = self.owners @ (outcome.exposure + self._of_newcomers)
        return exposure

    def gaps(self, strength: float, prices: Floats, outcome: Outcome) -> Floats:
        exposure = self._exposure(outcome)
        give = (float(self._targets.mean()) or 1) / strength
        sizes = (np.abs(self._targets) + exposure) / 2 + (give + 1) / 4
        return (self._targets - exposure - give * prices) / sizes

    def unfairness(self, outcome: Outcome) -> float:
        return float(np.linalg.norm(self._exposure(outcome) - self._targets) / (np.linalg.norm(self._targets) or 1))

    def figures(self, outcome: Outcome) -> Figures:
        prefix = "" if self._task.pool.providers is None else "provider_"
        figures = exposure_figures(self._exposure(outcome), self._defined_shares)
        return {prefix + name: value for name, value in figures.items()}

    def notes(self, outcome: Outcome, prices: Floats) -> list[str]:
        task = self._task
        targets = self._targets
        owners = "items" if task.pool.providers is None else "providers"
        exposure = self._exposure(outcome)
        missing = np.maximum(targets - exposure, 0).sum() / max(exposure.sum(), 1e-12)
        notes = [f"The lists fall short of the {owners}' targets by {missing:.1%} of all exposure."]
        if small := int(((targets > 0) & (targets < discount(task.k))).sum()):
            notes.append(f"{small:,} {owners} have a target under one slot's worth, which one batch cannot meet.")
        # No item can do better than first place in every list that it may be in.
        open_lists = task.traffic.visits.sum() * (1 - column_sizes(task.excluded) / task.excluded.shape[0])
        if (beyond := np.maximum(targets - self.owners @ (open_lists + task.traffic.newcomers), 0)).any():
            notes.append(
                f"{np.count_nonzero(beyond):,} {owners} have too few users left to reach their targets: "
                f"{beyond.sum():,.1f} short."
            )
        return notes
