"""Methods with one strength, which the budget chooses unless it is set."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from fairshot.methods.base import Carried, Diagnostics, FittedMethod, Method
from fairshot.metrics.validation import relative_loss
from fairshot.pricing.budget import Budget, CostModel
from fairshot.pricing.calibration import Calibrator, calibrate
from fairshot.pricing.forecast import Forecast
from fairshot.pricing.prices import CommonScale
from fairshot.pricing.search import Attempt, strongest_allowed
from fairshot.pricing.task import Task, Validation
from fairshot.ranking.scorer import Product

type Adjust = Callable[[float], Product]


class StrengthMethod(Method):
    """The base of a method that only says what each strength does. The budget search and updates come with it.

    A subclass has a setting that may be None, whose name is in the class variable `strength_name`. The search starts
    from `usual`, stops at `strongest`, and expects the loss to grow as the power `cost_power` of the strength.
    """

    strength_name: ClassVar[str] = "strength"
    usual: ClassVar[float] = 0.1
    strongest: ClassVar[float] = 100
    cost_power: ClassVar[float] = 2

    @abstractmethod
    def adjuster(self, task: Task) -> Adjust:
        """A function from a strength to a scorer of the task's users and pool.

        Args:
            task: The scorer, and what is known about it.
        """

    def alternative(self) -> Self | None:
        """This method with another value for an open setting, to take if validation finds it fairer."""
        return None

    def fit(self, task: Task, budget: Budget, validation: Validation | None = None) -> FittedMethod:
        name = self.strength_name
        if (strength := getattr(self, name)) is not None:
            return FittedMethod(self, self.adjuster(task)(strength) if strength else task.base)
        if validation is None:
            note = f"There is too little data to choose {name}, so the lists keep the base order. Use --set {name}=."
            return FittedMethod(self, task.base, diagnostics=Diagnostics([note]))
        held = validation.task
        adjust = self.adjuster(held)

        def measured(strength: float, scorer: Product) -> Attempt[Product]:
            loss, error = relative_loss(validation.base_by_user, validation.holdout.by_user(scorer))
            return Attempt(strength, scorer, float(np.max((loss + error) / budget.limits(len(loss)))))

        best, made = self.search(lambda strength: measured(strength, adjust(strength)), held.base, self.usual)
        method = self
        if best.strength and (other := self.alternative()):
            rival = measured(best.strength, other.adjuster(held)(best.strength))
            ours, theirs = (validation.figures(one.result)["mdg_min20"] for one in (best, rival))
            if theirs > ours and rival.used <= 1:
                method, best = other, rival
        calibrator, _ = calibrate(held.prior, validation)
        forecast = _forecast(held, calibrator)
        loss, _ = relative_loss(validation.base_by_user, validation.holdout.by_user(best.result))
        outcome = forecast.of_scorer(best.result)
        costs = CostModel(bias=(np.maximum(loss, 0) - outcome.loss(forecast.free)) / outcome.change(forecast.free))
        fitted = FittedStrength(method, task.base, best.strength, calibrator, costs).checked(task, budget)
        frontier = [validation.figures(attempt.result) for attempt in made]
        diagnostics = replace(fitted.diagnostics, frontier=frontier, validated=validation.figures(best.result))
        return replace(fitted, diagnostics=diagnostics)

    def search(
        self, attempt: Callable[[float], Attempt[Product]], base: Product, first: float, highest: float | None = None
    ) -> tuple[Attempt[Product], list[Attempt[Product]]]:
        return strongest_allowed(attempt, Attempt(0, base, 0), first, highest or self.strongest, self.cost_power)


@dataclass(frozen=True)
class FittedStrength(FittedMethod):
    """The strength that validation allowed, and what forecasts its cost on a pool whose matches are not known."""

    settings: StrengthMethod
    allowed: float
    calibrator: Calibrator
    costs: CostModel

    def update(self, task: Task, budget: Budget, carried: Carried) -> FittedStrength:
        return self.checked(task, budget)

    def checked(self, task: Task, budget: Budget) -> FittedStrength:
        """At the allowed strength, or a lower one if the true lists of this pool would pass the budget."""
        method = self.settings
        best = Attempt(0, task.base, 0)
        if self.allowed:
            adjust = method.adjuster(task)
            forecast = _forecast(task, self.calibrator)

            def attempt(strength: float) -> Attempt[Product]:
                scorer = adjust(strength)
                used = self.costs.used(budget, forecast.free, forecast.of_scorer(scorer))
                return Attempt(strength, scorer, float(used.max()))

            best, _ = method.search(attempt, task.base, self.allowed, self.allowed)
        note = f"The budget allows {method.strength_name} = {best.strength:.3g}."
        settings = method.changed(**{method.strength_name: best.strength})
        return replace(self, settings=settings, scorer=best.result, diagnostics=Diagnostics([note]))


def _forecast(task: Task, calibrator: Calibrator) -> Forecast:
    return Forecast(CommonScale.of(task.prior, task, calibrator, multiplied=True, leaning=False)[1], task)
