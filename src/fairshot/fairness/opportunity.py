"""`opportunity`: the highest true positive rate for the worst-off new items that the accuracy budget allows."""

from dataclasses import replace
from functools import partial
from typing import Annotated

import numpy as np
from pydantic import Field

from fairshot.arrays import Arrays, Floats
from fairshot.fairness.base import TOO_LITTLE_DATA, Figures, Method, Problem, Repair, Trial
from fairshot.fairness.budget import Budget
from fairshot.fairness.calibration import Calibrator, Standardised, calibrate
from fairshot.fairness.floors import Solution
from fairshot.fairness.market import Market, Outcome
from fairshot.fairness.pricing import Scaling, without_prices
from fairshot.fairness.sharpen import Sharpening, choose_sharpening
from fairshot.fairness.shelf import Shelf
from fairshot.metrics.mdg import summary
from fairshot.progress import stage
from fairshot.ranking.scorer import Product

_TRIES, _REHEARSAL_TRIES = 7, 4


class Opportunity(Method):
    """Sharpen, calibrate, price, and choose the floor, which is a multiple of the mean expected MDG."""

    knows_providers = works_on_a_sample = True

    sharpen: bool = True
    floor: Annotated[float, Field(ge=0, le=10)] | None = None

    def repair(self, problem: Problem) -> Repair:
        if not problem.new.any():
            return Repair(problem.base, ["No item in the pool is new, so none is promoted."], memory=_kept(problem))
        rehearsal = None
        memory = _kept(problem)
        trial = problem.trial
        if trial:
            with stage("Sharpening"):
                sharpening = choose_sharpening(problem, trial) if self.sharpen else Sharpening.none("sharpen is false")
            with stage("Calibrating"):
                calibrator, budget, rehearsal = self._learn(trial, sharpening)
        elif memory:
            calibrator = Calibrator.recalled(memory)
            budget = Budget.recalled(problem.max_loss, memory)
            sharpening = Sharpening.recalled(problem, memory)
        elif self.floor is None:
            return Repair(problem.base, [TOO_LITTLE_DATA])
        else:
            calibrator = Calibrator.untrained()
            budget = Budget(problem.max_loss)
            sharpening = Sharpening()

        notes = [sharpening.note] if sharpening.note else []
        with stage("Surveying the pool"):
            pool = Shelf(Standardised.of(sharpening.scorer(problem), problem), calibrator, problem)
        solution, tried = pool.solve(self.floor, budget, _TRIES, _start(problem, pool.market))
        prices = pool.market.item_prices(solution.prices)
        free = pool.free.outcome
        promoted = f"Promoted {np.count_nonzero(prices):,} of the {problem.new.sum():,} new items. "
        notes.append(
            promoted + "The floor is an expectation, not a guarantee; very sparse data gains little."
            if prices.any()
            else "No floor both fits the budget and helps, so no item is promoted."
        )

        def figures(outcome: Outcome, kept: Floats | float) -> Figures:
            accuracy = zip(problem.cutoffs, free.ndcg.sum(axis=0) * kept, strict=True)
            mdg = summary(outcome.item_mdg[problem.new]) | {"mdg_zero_share": outcome.zero_share}
            return {f"ndcg@{cutoff}": float(value) for cutoff, value in accuracy} | mdg

        # The model would overrate its own reordering, so the base's accuracy comes from the measured gain.
        before = figures(pool.market.outcome_of(pool.market.base_lists), 1 / (1 + budget.gain))
        after, *others = (
            figures(one.outcome, 1 - budget.cost(free.ndcg, one.outcome.ndcg)) for one in (solution, pool.free, *tried)
        )
        memory = (
            sharpening.remembered(problem)
            | calibrator.remembered()
            | budget.remembered()
            | {"floor": np.array([solution.floor])}
        )
        for_others = partial(_for_others, replace(sharpening, trial=None), pool.scaling, prices, pool.market.pivots)
        return Repair(
            pool.scorer(solution), notes, (before, after), others, rehearsal, prices, memory, for_others=for_others
        )

    def unpriced(self, scorer: Product) -> Product:
        return without_prices(scorer)

    def _learn(self, trial: Trial, sharpening: Sharpening) -> tuple[Calibrator, Budget, Product]:
        """Calibrate on the trial, and rehearse the job there to see what promotion really costs."""
        problem = trial.problem
        scorer = sharpening.trial or trial.problem.base
        standard = Standardised.of(scorer, problem)
        calibrator, item_error = calibrate(standard, trial.matches, problem.excluded, problem.seed)
        budget = Budget(problem.max_loss, sharpening.gain, sharpening.doubt, item_error)
        if not problem.new.any():
            return calibrator, budget, scorer
        held = Shelf(standard, calibrator, problem)
        solution, _ = held.solve(self.floor, budget, _REHEARSAL_TRIES)
        rehearsal = held.scorer(solution)
        # Promotion looks cheaper than it is among items whose matches the scorer remembers.
        if not trial.in_sample:
            measured = map(trial.holdout.by_user, (scorer, rehearsal))
            budget = budget.corrected(held.free.outcome.ndcg, solution.outcome.ndcg, *measured)
        return calibrator, budget, rehearsal


def _for_others(sharpening: Sharpening, scaling: Scaling, prices: Floats, pivots: Floats, problem: Problem) -> Product:
    standard, scale = scaling(sharpening.scorer(problem), problem)
    return scale.priced(standard, prices, pivots)


def _kept(problem: Problem) -> Arrays:
    return problem.earlier.memory if problem.earlier else {}


def _start(problem: Problem, market: Market) -> Solution | None:
    """The floor and the prices that an update goes on from."""
    if problem.earlier is None or not problem.earlier.prices.any():
        return None
    return Solution.at(market, float(problem.earlier.memory["floor"][0]), market.owner_means(problem.earlier.prices))
