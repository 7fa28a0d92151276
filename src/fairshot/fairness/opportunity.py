"""`opportunity`: the highest true positive rate for the worst-off new items that the accuracy budget allows."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from fairshot.arrays import Floats
from fairshot.fairness.base import Figures, Method, Problem, Repair, Unchanged
from fairshot.fairness.calibration import Standardised, calibrate
from fairshot.fairness.market import Outcome, open_market
from fairshot.fairness.prices import Solution, choose_floor, hold_floor
from fairshot.fairness.pricing import Scale
from fairshot.fairness.sharpen import sharpen, unsharpened
from fairshot.metrics.mdg import summary
from fairshot.progress import stage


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
            held = Standardised.of(sharpened.trial, sharpened.trial_before, problem.likes[:, trial.taught_rows], seed)
            calibrator, item_error = calibrate(held, problem.likes[:, trial.held_rows], seed)
            base = problem.scorer.for_items(problem.pool_rows)
            pool = Standardised.of(sharpened.pool, base, problem.likes[:, problem.warm_rows], seed)
            scale = Scale.of(pool, calibrator, problem.k, seed)
            cutoffs = trial.holdout.pool_cutoffs
            market = open_market(pool, base, scale, calibrator, problem.barred, cutoffs, seed)

        free = Solution.free(market)
        allowed = 1 - (1 - problem.max_loss) / (1 + sharpened.spendable)
        solution = choose_floor(market, free, allowed, item_error)
        # The model would overrate its own reordering, so the base's accuracy comes from the measured gain.
        before = _figures(market.base_outcome(), free.outcome.ndcg.sum(axis=0) / (1 + sharpened.gain), cutoffs)
        expected = before, _figures(solution.outcome, solution.outcome.ndcg.sum(axis=0), cutoffs)
        if not solution.prices.any():
            notes = [sharpened.note, "No floor both fits the budget and helps, so no item is promoted."]
            return Repair(sharpened.pool, notes, expected, (sharpened.trial_before, sharpened.trial))
        scorer = scale.priced(pool, solution.prices, market.pivots)

        with stage("Checking on the held-out items"):
            cutoffs, nothing = trial.holdout.cutoffs, sparse.csr_array(held.scorer.shape)
            scale = Scale.of(held, calibrator, cutoffs[-1], seed)
            market = open_market(held, sharpened.trial_before, scale, calibrator, nothing, cutoffs, seed)
            free = Solution.free(market)
            rehearsed = scale.priced(held, hold_floor(market, solution.floor, free, free).prices, market.pivots)
        note = (
            f"Promoted {np.count_nonzero(solution.prices):,} of the {len(solution.prices):,} new items. "
            "The floor is an expectation, not a guarantee; very sparse data gains little."
        )
        return Repair(scorer, [sharpened.note, note], expected, (sharpened.trial_before, rehearsed))


def _figures(outcome: Outcome, accuracy: Floats, cutoffs: tuple[int, ...]) -> Figures:
    figures = {f"ndcg@{cutoff}": float(value) for cutoff, value in zip(cutoffs, accuracy, strict=True)}
    return figures | summary(outcome.mdg) | {"mdg_zero_share": outcome.zero_share}
