"""What Noise, Scale and Gen share: one strength, which the budget chooses on the trial unless it is set."""

from abc import abstractmethod
from collections.abc import Callable
from typing import ClassVar

import numpy as np

from fairshot.fairness.base import Figures, Method, Problem, Repair, Trial
from fairshot.metrics.holdout import relative_loss
from fairshot.progress import track
from fairshot.ranking.scorer import Product

Adjust = Callable[[float], Product]

_TRIES = 7
_NEAR_ENOUGH = 0.9  # Of the budget.


class StrengthMethod(Method):
    """`strength_name` is the setting that holds the strength, which is looked for from `usual` up to `strongest`."""

    strength_name: ClassVar[str]
    usual: ClassVar[float]
    strongest: ClassVar[float]
    cost_power: ClassVar[float]  # The loss grows about as this power of the strength.

    @abstractmethod
    def adjuster(self, problem: Problem) -> Adjust:
        """A function from a strength to a scorer of the pool."""

    def alternative(self) -> dict[str, float]:
        """Another value for a setting that is open, to take if the trial finds it fairer."""
        return {}

    def repair(self, problem: Problem) -> Repair:
        name = self.strength_name
        trial = problem.trial
        strength = getattr(self, name)
        chosen = dict[str, float]()
        notes = []
        rehearsal = None
        tried = list[Figures]()
        if strength is None:
            if trial is None:
                note = (
                    f"There is too little data to choose {name}, so the lists keep the base order. Use --set {name}=."
                )
                return Repair(problem.base, [note])
            strength, rehearsal, tried = self._strongest_allowed(trial)
            notes.append(f"The budget allows {name} = {strength:g}.")
            if strength and (other := self.alternative()):
                rival = self.changed(**other).adjuster(trial.problem)(strength)
                ours, theirs = (
                    trial.holdout.figures(one, trial.problem.new)["mdg_min20"] for one in (rehearsal, rival)
                )
                if theirs > ours and _used(trial, rival) <= 1:
                    chosen = other
                    rehearsal = rival
        scorer = self.changed(**chosen).adjuster(problem)(strength) if strength else problem.base
        return Repair(scorer, notes, frontier=tried, rehearsal=rehearsal, settings=chosen | {name: strength})

    def _strongest_allowed(self, trial: Trial) -> tuple[float, Product, list[Figures]]:
        adjust = self.adjuster(trial.problem)
        strength = self.usual
        low = 0.0
        high = self.strongest
        best = trial.problem.base
        tried = list[Figures]()
        for attempt in track(range(_TRIES), f"Choosing {self.strength_name}", _TRIES):
            scorer = adjust(strength)
            tried.append(trial.holdout.figures(scorer, trial.problem.new))
            if (used := _used(trial, scorer)) > 1:
                high = strength
            else:
                low = strength
                best = scorer
                if used >= _NEAR_ENOUGH:
                    break
            # Where the loss falls more slowly than is usual, a fixed goal would be neared from above and never met.
            goal = 0.96 if low else 0.96 * 0.85**attempt
            aim = strength * float(np.clip(goal / max(used, 1e-9), 0.04, 4)) ** (1 / self.cost_power)
            strength = float(f"{aim if low < aim < high else (low + high) / 2:.3g}")
        return low, best, tried


def _used(trial: Trial, scorer: Product) -> float:
    """The share of the budget that the measured loss, plus a standard error over users, takes at the worst cutoff."""
    loss, error = relative_loss(trial.base_ndcg, trial.holdout.by_user(scorer))
    return float(np.max(loss + error)) / max(trial.problem.max_loss, 1e-12)
