"""What a policy holds."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fairshot.arrays import Floats, Ints, placed
from fairshot.data.dataset import Dataset
from fairshot.data.ids import Vocabulary
from fairshot.methods import FittedMethod, Unchanged
from fairshot.models import FittedModel
from fairshot.models.features.encoders import Features
from fairshot.policy.fitting.base import Base
from fairshot.policy.fitting.job import Job
from fairshot.policy.serving.ranker import Ranker
from fairshot.policy.serving.visitors import Visitors
from fairshot.policy.summary import Summary
from fairshot.policy.trials.record import Record
from fairshot.pricing.calibration import Calibrator
from fairshot.ranking.scorer import Product


@dataclass(frozen=True, eq=False, repr=False)
class PolicyState:
    """The data, the model that was fitted on it, and the method that was fitted on that."""

    summary: Summary
    data: Dataset
    features: Features
    model: FittedModel
    newcomer: Product  # The model's scorer of a user with no history.
    scored_rows: Ints  # The users who have scores of their own.
    method: FittedMethod  # Its scorer has those users, then one or more rows for newcomers.
    owed: Floats  # Exposure, by owner in the pool.
    record: Record | None = None  # Of what was shown.
    calibrator: Calibrator | None = None  # What clicks are expected by.
    part_of: tuple[PolicyState, Ints] | None = None  # The whole policy, and this pool's columns in that one's.

    @classmethod
    def of(
        cls,
        summary: Summary,
        base: Base,
        features: Features,
        method: FittedMethod,
        owed: Floats,
    ) -> PolicyState:
        job = base.job
        record = job.record and replace(
            job.record, log_multipliers=placed(np.log(base.learned[1]), job.pool.rows, len(job.data.items))
        )
        scored = base.model, base.newcomer, base.scored_rows
        return cls(summary, job.data, features, *scored, method, owed, record, base.calibrator)

    @cached_property
    def job(self) -> Job:
        return Job(self.data, self.features.matrix, self.summary, self.record)

    @cached_property
    def pool(self) -> Vocabulary:
        return Vocabulary(self.data.items.ids.gather(self.job.pool.rows))

    @cached_property
    def ranker(self) -> Ranker:
        rows = placed(np.arange(1, len(self.scored_rows) + 1), self.scored_rows, len(self.data.users)) - 1
        seen = self.data.seen[:, self.job.pool.rows]
        return Ranker.of(self.pool, self.method.scorer, rows, seen, self.summary.seed)

    @cached_property
    def visitors(self) -> Visitors | None:
        """What scores histories that come with a request, if the model can."""
        return Visitors.of(self.model_base, self.method)

    @cached_property
    def parts(self) -> dict[bytes, PolicyState]:
        """The parts of the pool that have been priced, with the latest used last."""
        return {}

    @cached_property
    def model_base(self) -> Base:
        """What the method started from."""
        return Base(self.job, self.model, self.scored_rows, self.newcomer, self.calibrator)

    @property
    def prices(self) -> Floats:
        """Of every item, in the pool or not."""
        prices = np.zeros(len(self.pool)) if self.method.prices is None else self.method.prices
        return placed(prices, self.job.pool.rows, len(self.data.items))

    @cached_property
    def base(self) -> PolicyState:
        """The same with the model's own lists."""
        summary = self.summary.changed(
            method="none",
            settings=self.model.settings.model_dump(mode="json"),
            notes=[],
            repaired=False,
            expected=None,
            holdout=None,
            frontier=[],
        )
        scorer = (
            self.part_of[0].base.method.scorer.for_items(self.part_of[1]) if self.part_of else self.model_base.scorer()
        )
        return replace(self, summary=summary, method=FittedMethod(Unchanged(), scorer))
