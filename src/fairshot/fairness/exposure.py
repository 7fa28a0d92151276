"""`exposure`: as near to the targets of Silva et al.'s TWIX as the accuracy budget allows, on any scorer."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated

import numpy as np
from pydantic import Field

from fairshot.arrays import Floats, column_sizes
from fairshot.fairness.base import TOO_LITTLE_DATA, Figures, Method, Problem, Repair, Trial
from fairshot.fairness.budget import Budget
from fairshot.fairness.calibration import Calibrator, Standardised, calibrate
from fairshot.fairness.exchange import PRICE_COLUMNS, Exchange, Position, for_others, owners_and_basis
from fairshot.metrics.exposure import Targets, exposure_figures
from fairshot.metrics.hits import discount
from fairshot.metrics.holdout import relative_loss
from fairshot.progress import stage, track
from fairshot.ranking.scorer import Product

_WEAKEST, _STRONGEST, _GROWTH = 0.002, 300, 1.7
_STAGES_TO_SETTLE, _STAGES_BACK = 3, 2
_STRONG, _WORTHWHILE = 5, 0.05
_HALVINGS = 5
_LEAST_REALISM = 0.5


@dataclass(frozen=True)
class _Path:
    """Where raising the strength ended, and the positions on the way."""

    end: Position
    passed: list[Position]


class Exposure(Method, Targets):
    """Prices of either sign minimise the expected NDCG lost, plus `strength` times the squared distance from target."""

    knows_providers = works_on_a_sample = True

    strength: Annotated[float, Field(gt=0, le=10_000)] | None = None

    def repair(self, problem: Problem) -> Repair:
        memory = problem.earlier.memory if problem.earlier else {}
        rehearsal = None
        if problem.trial:
            with stage("Measuring the cost on held-out likes"):
                calibrator, budget, rehearsal = self._learn(problem.trial)
        elif memory:
            calibrator = Calibrator.recalled(memory)
            budget = Budget.recalled(problem.max_loss, memory)
        elif self.strength is None:
            return Repair(problem.base, [TOO_LITTLE_DATA])
        else:
            calibrator = Calibrator.untrained()
            budget = Budget(problem.max_loss)
        exchange = Exchange(Standardised.of(problem.base, problem), calibrator, problem, self)
        start = None
        if problem.earlier and problem.earlier.prices.any():
            start = exchange.position(
                exchange.owner_means(problem.earlier.prices), memory["strength"][0] / _GROWTH**_STAGES_BACK
            )
        path = self._climb(exchange, lambda position: budget.used(exchange.free.ndcg, position.ndcg) <= 1, start)

        def figures(position: Position) -> Figures:
            accuracy = exchange.free.ndcg.sum(axis=0) * (1 - budget.cost(exchange.free.ndcg, position.ndcg))
            shares = exposure_figures(position.exposure / exchange.sampled, self.defined_shares(*exchange.basis))
            prefix = "" if problem.providers is None else "provider_"
            return {f"ndcg@{cutoff}": float(value) for cutoff, value in zip(problem.cutoffs, accuracy, strict=True)} | {
                prefix + name: value for name, value in shares.items()
            }

        prices = exchange.item_prices(path.end.prices)
        return Repair(
            exchange.scorer(prices),
            _notes(exchange, path.end, problem),
            (figures(exchange.free), figures(path.end)),
            [figures(position) for position in path.passed],
            rehearsal,
            prices,
            calibrator.remembered() | budget.remembered() | {"strength": np.array([path.end.strength])},
            for_others=partial(for_others, exchange.scaling, prices),
        )

    def unpriced(self, scorer: Product) -> Product:
        return replace(scorer, users=scorer.users[:, :-PRICE_COLUMNS], items=scorer.items[:, :-PRICE_COLUMNS])

    def shortfall(self, problem: Problem, exposure: Floats) -> Floats:
        """How far each owner is below target, under lists that gave the pool's items this exposure."""
        owners, basis = owners_and_basis(problem)
        shortfall: Floats = self.shares(*basis) * exposure.sum() - owners @ exposure
        return shortfall

    def _learn(self, trial: Trial) -> tuple[Calibrator, Budget, Product]:
        """Go as far as the held-out likes allow, and take the ratio of measured to expected cost from there."""
        problem = trial.problem
        standard = Standardised.of(problem.base, problem)
        calibrator, _ = calibrate(standard, trial.matches, problem.excluded, problem.seed)
        exchange = Exchange(standard, calibrator, problem, self)
        budget = Budget(problem.max_loss)

        def realism(position: Position) -> Floats:
            loss, error = relative_loss(
                trial.base_ndcg, trial.holdout.by_user(exchange.scorer(exchange.item_prices(position.prices)))
            )
            return np.maximum(
                (loss + error) / np.maximum(budget.cost(exchange.free.ndcg, position.ndcg), 1e-4), _LEAST_REALISM
            )

        def allowed(position: Position) -> bool:
            return Budget(problem.max_loss, realism=realism(position)).used(exchange.free.ndcg, position.ndcg) <= 1

        end = self._climb(exchange, allowed).end
        return (
            calibrator,
            Budget(problem.max_loss, realism=realism(end)),
            exchange.scorer(exchange.item_prices(end.prices)),
        )

    def _climb(self, exchange: Exchange, allowed: Callable[[Position], bool], start: Position | None = None) -> _Path:
        """Raise the strength by stages until the budget says no, then find the limit within the last stage."""
        best = exchange.free
        latest = start or exchange.free
        top = self.strength or _STRONGEST
        first = min(max(latest.strength, _WEAKEST), top)
        rises = int(np.ceil(np.log(top / first) / np.log(_GROWTH)))
        strengths = np.minimum(first * _GROWTH ** np.arange(rises + _STAGES_TO_SETTLE), top)
        passed = [best]
        stages = exchange.stages(latest, strengths)
        for latest in track(stages, "Pricing", len(strengths)):
            passed.append(latest)
            if self.strength or allowed(latest):
                closer = 1 - exchange.distance(latest) / (exchange.distance(best) or 1)
                best = latest if closer >= 0 else best
                # The budget is a limit, not an amount to spend.
                if not self.strength and latest.strength > _STRONG and closer < _WORTHWHILE:
                    break
                continue
            for _ in range(_HALVINGS):
                middle = exchange.position((best.prices + latest.prices) / 2, (best.strength + latest.strength) / 2)
                best, latest = (middle, latest) if allowed(middle) else (best, middle)
            break
        return _Path(best, passed)


def _notes(exchange: Exchange, end: Position, problem: Problem) -> list[str]:
    """How far the lists stay from the targets, and why."""
    owners = "items" if problem.providers is None else "providers"
    targets = exchange.targets / exchange.sampled
    exposure = end.exposure / exchange.sampled
    missing = np.maximum(targets - exposure, 0).sum() / max(exposure.sum(), 1e-12)
    notes = [f"The lists fall short of the {owners}' targets by {missing:.1%} of all exposure."]
    if small := int(((targets > 0) & (targets < discount(problem.k))).sum()):
        notes.append(f"{small:,} {owners} have a target under one slot's worth, which one batch of lists cannot meet.")
    # No item can do better than first place in every list that it may be in.
    most = exchange.owners @ (problem.population * (1 - column_sizes(problem.excluded) / problem.excluded.shape[0]))
    if (beyond := np.maximum(targets - most, 0)).any():
        notes.append(
            f"{np.count_nonzero(beyond):,} {owners} have too few users left to reach their targets: "
            f"{beyond.sum():,.1f} short."
        )
    return notes
