"""What a policy holds."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fairshot.arrays import Arrays, Floats, Ints, Keys, Sparse
from fairshot.data.dataset import Dataset
from fairshot.data.ids import Vocabulary
from fairshot.fairness.base import Method
from fairshot.io.frames import FrameKind
from fairshot.models.base import Model
from fairshot.models.features.encoders import Features
from fairshot.policy.job import Job
from fairshot.policy.options import choose_method, choose_model
from fairshot.policy.summary import Summary
from fairshot.ranking.scorer import Product
from fairshot.ranking.ties import id_keys


@dataclass(frozen=True, eq=False, repr=False)
class Contents:
    """`scorer` is all that serving needs, with the ids and who has met what. The rest is for updates."""

    summary: Summary
    data: Dataset
    features: Features
    model_scorer: Product  # Every user × every item.
    weights: Arrays  # The model's.
    scored_rows: Ints  # The users who have scores of their own.
    scorer: Product  # Those users, then the average one, who is the fallback, × the pool.
    memory: Arrays  # The method's.
    prices: Floats  # By item.
    owed: Floats  # Exposure, by owner in the pool.
    frame_kind: FrameKind = "polars"  # Of the caller who fitted it; not saved.
    version: str = ""  # Of the saved policy that it was loaded from.

    @cached_property
    def job(self) -> Job:
        return Job(self.data, self.features.matrix, self.summary)

    @cached_property
    def parts(self) -> tuple[Model | None, Method]:
        """The model and the method, with their settings."""
        model = self.summary.model
        settings = self.summary.settings
        return choose_model(model, settings), choose_method(self.summary.method, model, settings, None)

    @property
    def users(self) -> Vocabulary:
        return self.data.users

    @cached_property
    def items(self) -> Vocabulary:
        """The pool."""
        return Vocabulary(self.data.items.ids.gather(self.job.pool_rows))

    @cached_property
    def seen(self) -> Sparse:
        """Users × pool: the pairs never to list."""
        return self.data.seen[:, self.job.pool_rows]

    @cached_property
    def scorer_rows(self) -> Ints:
        """Each user's row in the scorers."""
        rows = np.full(len(self.users), len(self.scored_rows), np.int32)
        rows[self.scored_rows] = np.arange(len(self.scored_rows))
        return rows

    @cached_property
    def base_scorer(self) -> Product:
        """As `scorer`, before the method."""
        return self.model_scorer.for_users(self.scored_rows).for_items(self.job.pool_rows).with_average_user()

    @cached_property
    def item_keys(self) -> Keys:
        """The items' part in the order of equal scores."""
        return id_keys(self.items.ids, "item", self.summary.seed)
