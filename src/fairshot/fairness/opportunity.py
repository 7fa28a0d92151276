"""`opportunity`: the highest true positive rate for the worst-off new items that the accuracy budget allows."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from fairshot.arrays import Floats, Sparse
from fairshot.fairness.base import Figures, Method, Problem, Repair, Unchanged
from fairshot.fairness.budget import Budget
from fairshot.fairness.calibration import Calibrator, Standardised, calibrate
from fairshot.fairness.market import Market, Outcome, open_market
from fairshot.fairness.prices import Solution, choose_floor
from fairshot.fairness.pricing import Scale
from fairshot.fairness.sharpen import sharpen, unsharpened
from fairshot.metrics.mdg import summary
from fairshot.progress import stage
from fairshot.ranking.scorer import Product

_BISECTIONS, _REHEARSAL_BISECTIONS = 8, 6


class Opportunity(Method):
    """Sharpen, calibrate, price, and choose the floor."""

    sharpen: bool = True

    def repair(self, problem: Problem) -> Repair:
        trial, seed = problem.trial, problem.seed
        if trial is None:
            note = "There is too little data to calibrate the scores, so the lists keep the base order."
            return replace(Unchanged().repair(problem), notes=[note])
        sharpened = sharpen(problem, trial) if self.sharpen else unsharpened(problem, trial, "sharpen is false")

        with stage("Calibrating"):
            base = sharpened.trial_before
            standard = Standardised.of(sharpened.trial, base, problem.likes[:, trial.taught_rows], seed)
            calibrator, item_error = calibrate(standard, problem.likes[:, trial.held_rows], seed)
            held = _Shelf.of(standard, base, calibrator, sparse.csr_array(base.shape), trial.holdout.cutoffs, seed)
            budget = Budget(problem.max_loss, sharpened.gain, sharpened.doubt, item_error)
            rehearsal = choose_floor(held.market, held.free, budget, _REHEARSAL_BISECTIONS)
            # Promotion looks cheaper than it is among items whose matches the scorer remembers.
            if not trial.in_sample:
                scores = (held.scorer(one).table(trial.holdout.user_rows) for one in (held.free, rehearsal))
                budget = budget.corrected(held.free.outcome, rehearsal.outcome, *map(trial.holdout.by_user, scores))

            base, cutoffs = problem.scorer.for_items(problem.pool_rows), trial.holdout.pool_cutoffs
            standard = Standardised.of(sharpened.pool, base, problem.likes[:, problem.warm_rows], seed)
            pool = _Shelf.of(standard, base, calibrator, problem.barred, cutoffs, seed)
        solution = choose_floor(pool.market, pool.free, budget, _BISECTIONS)

        # The model would overrate its own reordering, so the base's accuracy comes from the measured gain.
        accuracy = pool.free.outcome.ndcg.sum(axis=0)
        expected = (
            _figures(pool.market.base_outcome(), accuracy / (1 + budget.gain), cutoffs),
            _figures(solution.outcome, accuracy * (1 - budget.cost(pool.free.outcome, solution.outcome)), cutoffs),
        )
        scorers = sharpened.trial_before, held.scorer(rehearsal)
        if not solution.prices.any():
            note = "No floor both fits the budget and helps, so no item is promoted."
            return Repair(sharpened.pool, [sharpened.note, note], expected, scorers)
        note = (
            f"Promoted {np.count_nonzero(solution.prices):,} of the {len(solution.prices):,} new items. "
            "The floor is an expectation, not a guarantee; very sparse data gains little."
        )
        return Repair(pool.scorer(solution), [sharpened.note, note], expected, scorers)


@dataclass(frozen=True)
class _Shelf:
    """A set of items, the pool or the held-out ones, ready to be priced."""

    standard: Standardised
    scale: Scale
    market: Market
    free: Solution

    @classmethod
    def of(
        cls,
        standard: Standardised,
        base: Product,
        calibrator: Calibrator,
        barred: Sparse,
        cutoffs: tuple[int, ...],
        seed: int,
    ) -> "_Shelf":
        scale = Scale.of(standard, calibrator, cutoffs[-1], seed)
        market = open_market(standard, base, scale, calibrator, barred, cutoffs, seed)
        return cls(standard, scale, market, Solution.free(market))

    def scorer(self, solution: Solution) -> Product:
        return self.scale.priced(self.standard, solution.prices, self.market.pivots)


def _figures(outcome: Outcome, accuracy: Floats, cutoffs: tuple[int, ...]) -> Figures:
    figures = {f"ndcg@{cutoff}": float(value) for cutoff, value in zip(cutoffs, accuracy, strict=True)}
    return figures | summary(outcome.mdg) | {"mdg_zero_share": outcome.zero_share}
