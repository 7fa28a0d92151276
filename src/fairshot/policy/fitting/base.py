"""The base scorer: a fitted model, with the evidence of first likes and of shown lists."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fairshot.arrays import Floats, Ints
from fairshot.errors import FairshotError
from fairshot.methods import Task
from fairshot.models import FittedModel, Model
from fairshot.policy.fitting.job import Job
from fairshot.policy.trials.clicks import from_clicks
from fairshot.policy.trials.first_likes import first_likes
from fairshot.pricing.calibration import Calibrator
from fairshot.pricing.evidence import Evidence
from fairshot.pricing.outliers import Tempering
from fairshot.ranking.scorer import Product, stacked


@dataclass(frozen=True)
class Base:
    """A job's fitted model, the users that it has scores for, and its scorer for everyone else."""

    job: Job
    model: FittedModel
    scored_rows: Ints
    newcomer: Product
    calibrator: Calibrator | None = None  # Needed once the job has a record.

    @classmethod
    def of(cls, job: Job, model: FittedModel, calibrator: Calibrator | None = None) -> Base:
        require_sound(model.scorer, job.data.seen.shape, f"{model.settings.label} model")
        if not len(rows := model.scored_users(job.training)):
            raise FairshotError("No user has scores: every user vector is zero, or nobody likes a warm item.")
        return cls(job, model, rows, model.newcomer(rows), calibrator)

    @cached_property
    def tempering(self) -> Tempering:
        return Tempering.of(self.model.scorer, self.scored_rows)

    def _task(self, users: Ints) -> Task:
        task = self.job.task(self.model.scorer, self.newcomer, users, self.scored_rows)
        return replace(task, scorer=self.tempering(task.scorer))

    @cached_property
    def learned(self) -> tuple[Evidence | None, Floats]:
        """What first likes and shown lists say for the scored users, and the multiplier of each item of the pool."""
        job = self.job
        evidence = None
        # A user's class that is not imported cannot be asked, and its policy must still serve.
        weighed = isinstance(self.model.settings, Model) and self.model.settings.weighs_first_likes
        if not weighed and job.data.counts[job.pool.rows][~job.warm[job.pool.rows]].any():
            evidence = first_likes(self._everyone, job.clicks[job.pool.rows])
        if job.record is None or not len(job.pool.rows):
            return evidence, np.ones(len(job.pool.rows))
        task = self._everyone.with_evidence(evidence)
        return from_clicks(
            task, self.scored_rows, job.record, job.data.likes, self.calibrator or Calibrator.untrained()
        )

    @cached_property
    def _everyone(self) -> Task:
        return self._task(self.scored_rows)

    def task(self, users: Ints) -> Task:
        """Of some of the scored users."""
        evidence = self.learned[0]
        if len(users) == len(self.scored_rows):
            return self._everyone.with_evidence(evidence)
        return self._task(users).with_evidence(
            evidence and evidence.for_users(np.searchsorted(self.scored_rows, users))
        )

    def scorer(self) -> Product:
        """Of the pool: the scored users, then the newcomer."""
        scorer = stacked([self.model.scorer.for_users(self.scored_rows), self.newcomer]).for_items(self.job.pool.rows)
        evidence = self.learned[0]
        return replace(evidence.with_newcomer()(scorer) if evidence else scorer, cap=self.job.pool.cap)


def require_sound(scorer: Product, shape: tuple[int, int], maker: str) -> None:
    if scorer.shape != shape:
        raise FairshotError(f"The {maker} gave a scorer of {scorer.shape} users and items, where {shape} are needed.")
    if not scorer.is_finite:
        raise FairshotError(
            f"The {maker} diverged: its scores overflow or are not numbers. Lower any rate or strength that you set, "
            "and check the ratings for huge values."
        )
