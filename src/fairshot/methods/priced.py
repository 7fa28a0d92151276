"""What `opportunity` and `exposure` share: calibrate, measure the cost on validation data, and price the pool."""

from abc import abstractmethod
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from fairshot.arrays import Floats, Ints
from fairshot.methods.base import Carried, Diagnostics, Figures, FittedMethod, Method
from fairshot.methods.sharpening.blend import Sharpening
from fairshot.metrics.validation import GROUPS, relative_loss
from fairshot.pricing.budget import Budget, CostModel
from fairshot.pricing.calibration import Calibrator, calibrate
from fairshot.pricing.forecast import Forecast, Outcome
from fairshot.pricing.prices import CommonScale, Prices, Scaled
from fairshot.pricing.queue import halving_budget, queue_note
from fairshot.pricing.search import Attempt, strongest_allowed
from fairshot.pricing.solver import DualSolver, Objective, Solution
from fairshot.pricing.task import Task, Validation
from fairshot.progress import stage
from fairshot.ranking.scorer import Product

# How much of the budget is enough to use. Validation needs only the right region, and an update must be quick.
_NEARLY = 0.96
_ROUGHLY = 0.9
TOO_LITTLE_DATA = "There is too little data to calibrate the scores, so the lists keep the base order."

type Priced = Attempt[tuple[Solution, CostModel]]
type Attempts = Callable[[float], Priced]


class PricedMethod(Method):
    """A method that gives the dual solver an objective. Its strength is looked for from `usual` up to `strongest`."""

    knows_providers = works_on_a_sample = True
    multiplied: ClassVar[bool]  # See `pricing.prices`.
    prices_new_only: ClassVar[bool] = False
    usual: ClassVar[float]
    strongest: ClassVar[float]
    cost_power: ClassVar[float]

    @property
    @abstractmethod
    def fixed_strength(self) -> float | None:
        """The strength, if the user has set it in the place of the budget."""

    @abstractmethod
    def objective(self, forecast: Forecast, budget: Budget, carried: Carried | None) -> Objective:
        """What the prices should do."""

    def idle(self, task: Task) -> str | None:
        """Why there is nothing to price in this pool, if there is not."""
        return None

    def sharpened(
        self, task: Task, budget: Budget, validation: Validation
    ) -> tuple[Sharpening, Product, CostModel, str]:
        """How to sharpen the task's scorer, the validation's sharpened one, the gain, and a note on it."""
        return Sharpening(), validation.task.prior, CostModel(), ""

    def fit(self, task: Task, budget: Budget, validation: Validation | None = None) -> FittedMethod:
        if validation is None and self.fixed_strength is None:
            return FittedMethod(self, task.base, diagnostics=Diagnostics([self.idle(task) or TOO_LITTLE_DATA]))
        fitted = FittedPrices(self, task.base, Calibrator.untrained(), CostModel(), Sharpening())
        if validation is None:
            return fitted.priced(task, budget)
        with stage("Sharpening"):
            sharpening, scorer, costs, note = self.sharpened(task, budget, validation)
        with stage("Calibrating"):
            calibrator, item_error = calibrate(scorer, validation)
            fitted = FittedPrices(self, task.base, calibrator, replace(costs, item_error=item_error), sharpening)
        lists: Product | Ints = validation.task.evidence(scorer) if validation.task.evidence else scorer
        if not self.idle(validation.task):
            with stage("Measuring the cost on held-out likes"):
                fitted, lists = fitted.validated(scorer, budget, validation)
        fitted = fitted.priced(task, budget)
        notes = [*filter(None, [note]), *fitted.diagnostics.notes]
        return replace(
            fitted, diagnostics=replace(fitted.diagnostics, notes=notes, validated=validation.figures(lists))
        )


@dataclass(frozen=True)
class FittedPrices(FittedMethod):
    """All that validation taught, and the item side of the prices."""

    settings: PricedMethod
    calibrator: Calibrator
    costs: CostModel
    sharpening: Sharpening
    strength: float = 0.0
    scale: CommonScale | None = None
    terms: Prices | None = None
    unpriced_width: int = 0
    exposure: Floats | None = None  # The looks that each item of the pool is expected to get.

    def update(self, task: Task, budget: Budget, carried: Carried) -> FittedPrices:
        sharpening = self.sharpening if self.settings.idle(task) else self.sharpening.refreshed(task)
        return replace(self, sharpening=sharpening).priced(task, budget, carried)

    def transform(self, task: Task) -> Product:
        if self.scale is None or self.terms is None:
            return task.base
        return self.scaled_users(task)[1].priced(self.terms)

    def scaled_users(self, task: Task) -> tuple[Sharpening, Scaled]:
        """The sharpening, and other users of the same pool on the common scale. Format 1 saved neither in full."""
        sharpening = self.sharpening if self.sharpening.refinement else self.sharpening.refreshed(task)
        if self.scale is None:
            return sharpening, self._scaled(sharpening.scorer(task), task, Budget(0, "mean"))[1]
        return sharpening, self.scale.apply(sharpening.scorer(task), task)[1]

    def unpriced(self, scorer: Product) -> Product | None:
        if self.terms is None:
            return None
        width = self.unpriced_width
        narrow = replace(scorer, users=scorer.users[:, :width], items=scorer.items[:, :width])
        return narrow.scaled(items=1 / self.terms.terms()[0])

    def validated(self, scorer: Product, budget: Budget, validation: Validation) -> tuple[FittedPrices, Ints]:
        """Price the validation pool as far as its true lists allow, and learn from them what prices really cost."""
        scale, users = self._scaled(scorer, validation.task, budget)
        forecast = Forecast(users, validation.task, new_only=self.settings.prices_new_only, everyone=True)
        before = validation.holdout.by_user(forecast.free_lists.columns)
        costs = self.costs
        if validation.task.training.timeline and not validation.in_sample:
            costs = replace(costs, ndcg=before[:, : len(validation.task.cutoffs)].mean(axis=0))

        def measured(solution: Solution) -> CostModel:
            after = validation.holdout.by_user(solution.lists)
            return costs.corrected(forecast.free, solution.outcome, *relative_loss(before, after), validation.in_sample)

        objective = self.settings.objective(forecast, budget, None)
        attempt = self._attempts(forecast, objective, scale.no_prices(), budget, measured)
        best, made = self._search(attempt, forecast, objective, scale.no_prices(), _ROUGHLY)
        # With nothing allowed, the weakest attempt is the one that shows why.
        telling = best if best.strength else min(made, key=lambda attempt: attempt.strength)
        fitted = replace(self, costs=telling.result[1], strength=best.strength)
        return fitted, best.result[0].lists

    def priced(self, task: Task, budget: Budget, carried: Carried | None = None) -> FittedPrices:
        """Price the real pool. A strength does not carry over between pools, so it is looked for again."""
        if reason := self.settings.idle(task):
            return replace(
                self, scorer=task.base, diagnostics=Diagnostics([reason]), prices=None, terms=None, exposure=None
            )
        with stage("Pricing"):
            scale, users = self._scaled(self.sharpening.scorer(task), task, budget)
            forecast = Forecast(users, task, new_only=self.settings.prices_new_only)
            objective = self.settings.objective(forecast, budget, carried)
            start = scale.no_prices()
            if carried and self.terms:
                start = replace(self.terms, items=carried.prices)
            attempt = self._attempts(forecast, objective, start, budget, lambda _: self.costs)
            best, made = self._search(attempt, forecast, objective, start, _ROUGHLY if carried else _NEARLY)
            queue = self._queue(forecast, objective, best, budget, None if carried else attempt)
        solution = best.result[0]
        free = forecast.free
        ndcg = free.accuracy if self.costs.ndcg is None else self.costs.ndcg

        def figures(outcome: Outcome, prices: Floats, kept: Floats | float | None = None) -> Figures:
            objective.observe(prices)
            kept = 1 - self.costs.cost(free, outcome) if kept is None else kept
            by_cutoff = zip(task.cutoffs, ndcg, np.broadcast_to(kept, len(free.accuracy)), strict=False)
            return {f"ndcg@{cutoff}": float(value * share) for cutoff, value, share in by_cutoff} | objective.figures(
                outcome
            )

        unpriced = scale.no_prices().items
        # The model would overrate its own reordering, so the base's accuracy comes from the measured gain.
        base = forecast.of_scorer(task.base) if self.sharpening.recipe and task.pool.new.all() else free
        before = figures(base, unpriced, 1 / (1 + self.costs.gain))
        tried = [attempt.result[0] for attempt in made]
        frontier = [figures(free, unpriced), *(figures(one.outcome, one.prices.items) for one in tried)]
        after = figures(solution.outcome, solution.prices.items)
        return replace(
            self,
            scorer=users.priced(solution.prices),
            diagnostics=Diagnostics(
                objective.notes(solution.outcome, solution.prices.items) + queue, [before, after], frontier
            ),
            prices=solution.prices.items,
            strength=best.strength,
            scale=scale,
            terms=solution.prices,
            unpriced_width=users.scorer.users.shape[1],
            exposure=solution.outcome.exposure,
        )

    def _queue(
        self, forecast: Forecast, objective: Objective, best: Priced, budget: Budget, attempt: Attempts | None
    ) -> list[str]:
        """A note on how long the trials will take and, given `attempt`, on what would halve that."""
        task = forecast.task
        if (rounds := objective.queue(best.result[0].outcome)) is None or task.pool.trials is None:
            return []

        def tried(strength: float) -> tuple[float, float]:
            assert attempt
            outcome = attempt(strength).result[0].outcome
            return objective.queue(outcome) or np.inf, self.costs.needed(budget, forecast.free, outcome)

        halving = None
        if attempt and self.settings.fixed_strength is None:
            halving = halving_budget(tried, best.strength, self.settings.strongest, rounds, budget.max_loss)
        waiting = int(task.pool.unjudged.sum())
        return [queue_note(waiting, task.pool.trials.length, float(task.traffic.visits.sum()), rounds, halving)]

    def _scaled(self, scorer: Product, task: Task, budget: Budget) -> tuple[CommonScale, Scaled]:
        multiplied = self.settings.multiplied
        return CommonScale.of(scorer, task, self.calibrator, multiplied, multiplied and budget.protect == "mean")

    def _attempts(
        self,
        forecast: Forecast,
        objective: Objective,
        start: Prices,
        budget: Budget,
        costs_of: Callable[[Solution], CostModel],
    ) -> Attempts:
        """What solves for a strength. Each attempt goes on from the last."""
        solver = DualSolver(forecast, objective, start)
        fixed = self.settings.fixed_strength
        free = forecast.free
        costs = self.costs

        def group_use(outcome: Outcome) -> Floats:
            return costs.used(budget, free, outcome)[-GROUPS:] * (fixed is None)

        def attempt(strength: float) -> Priced:
            nonlocal costs, solver
            before = copy(solver)
            solution = solver.solve(strength, group_use)
            costs = costs_of(solution)
            used = costs.used(budget, free, solution.outcome)
            # The solver holds each fifth just under its limit, so that is no sign that the budget is spent.
            tightest = used.max() if used[-GROUPS:].max() > 1 else used[:-GROUPS].max()
            if tightest > 1 and fixed is None and objective.settles_slowly:
                solver = before
            return Attempt(strength, (solution, costs), float(tightest), objective.unfairness(solution.outcome))

        return attempt

    def _search(
        self, attempt: Attempts, forecast: Forecast, objective: Objective, start: Prices, near_enough: float
    ) -> tuple[Priced, list[Priced]]:
        method = self.settings
        free = forecast.free
        if (fixed := method.fixed_strength) is not None:
            # The solver needs a run-up to reach a high strength.
            made = [attempt(strength) for strength in np.geomspace(min(method.usual, fixed), fixed, 4)] if fixed else []
            made = made or [attempt(0)]
            return made[-1], made[-1:]
        no_prices = Solution(
            replace(start, items=0 * start.items, spared=0 * start.spared), forecast.free_lists.columns, free
        )
        objective.observe(no_prices.prices.items)
        unchanged = Attempt(0, (no_prices, self.costs), 0, objective.unfairness(free))
        first = self.strength or method.usual
        return strongest_allowed(attempt, unchanged, first, method.strongest, method.cost_power, near_enough)
