"""A pool, the real one or the trial's, priced for a floor, and checked against the lists that will really be served."""

from dataclasses import replace

import numpy as np

from fairshot.arrays import Floats
from fairshot.fairness.base import Problem
from fairshot.fairness.budget import Budget
from fairshot.fairness.calibration import Calibrator, Standardised
from fairshot.fairness.candidates import Runs
from fairshot.fairness.floors import Solution, choose_floor, hold_floor
from fairshot.fairness.market import open_market
from fairshot.fairness.pricing import Scale, Scaling, price_terms
from fairshot.ranking.engine import rank
from fairshot.ranking.scorer import Product

_WIDENINGS = 3
_RETREAT = 0.7
_TOLERANCE = 0.02  # Of the budget.


class Shelf:
    """Prices are solved on candidates, and a high price can bring an item into lists that they do not cover."""

    def __init__(self, standard: Standardised, calibrator: Calibrator, problem: Problem) -> None:
        self._standard = standard
        self._calibrator = calibrator
        self._problem = problem
        self.scale = Scale.of(standard, calibrator, problem)
        self.market = open_market(standard, self.scale, calibrator, problem)
        self.scaling = Scaling.of(standard, calibrator, self.scale)
        self.free = Solution.at(self.market)

    def scorer(self, solution: Solution) -> Product:
        return self.scale.priced(self._standard, self.market.item_prices(solution.prices), self.market.pivots)

    def solve(
        self, floor: float | None, budget: Budget, tries: int, start: Solution | None = None
    ) -> tuple[Solution, list[Solution]]:
        """Hold this floor, or the highest that the budget allows. The outcome is that of the true lists."""
        tried = list[Solution]()
        for attempt in range(_WIDENINGS + 1):
            if floor is None:
                solution, tried = choose_floor(self.market, self.free, budget, tries, start)
            else:
                solution = hold_floor(
                    self.market, floor, self.free, hold_floor(self.market, floor, self.free, start or self.free)
                )
            lists = self._true_lists(solution.prices)
            start = replace(solution, outcome=self.market.outcome_of(lists))
            foreseen, true = (budget.used(self.free.outcome.ndcg, one.outcome.ndcg) for one in (solution, start))
            if solution is self.free or true <= (1 + _TOLERANCE) * (foreseen if floor else max(foreseen, 0.98)):
                return start if solution.prices.any() else solution, tried
            if attempt < _WIDENINGS:
                self.market = replace(self.market, candidates=self.market.candidates.union(lists))
        assert start
        while floor is None and start.prices.any() and budget.used(self.free.outcome.ndcg, start.outcome.ndcg) > 1:
            prices = np.where(start.prices > 0.01, _RETREAT * start.prices, 0)
            start = Solution(_RETREAT * start.floor, prices, self.market.outcome_of(self._true_lists(prices)))
        return start, tried

    def _true_lists(self, prices: Floats) -> Runs:
        """The sampled users' lists, with each entry's unpriced score and its chance."""
        market = self.market
        standard = self._standard
        scale = self.scale
        rows = self.market.user_rows
        item_prices = market.item_prices(prices)
        scorer = scale.priced(standard, item_prices, market.pivots)
        ranked = rank(scorer, self._problem.k, user_rows=rows, excluded=self._problem.excluded[rows])
        factors, shifts, pulls = (terms.take(ranked.columns) for terms in price_terms(item_prices, market.pivots))
        listed = ranked.columns >= 0
        scores = np.where(listed, ranked.scores - shifts - pulls * market.leans[:, None], 0) / factors
        standardised = scores / scale.slopes[rows, None] + scale.ends[rows, None]
        chances = self._calibrator.chances(
            standardised, standard.traits[rows], standard.standings.take(ranked.columns, axis=0)
        )
        return Runs(
            np.r_[0, np.cumsum(ranked.lengths, dtype=np.int64)], ranked.columns[listed], scores[listed], chances[listed]
        )
