"""A data set under a fit's options, as a model's training set and a method's task."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from fairshot.arrays import Flags, Ints, Keys, Sparse, row_sizes
from fairshot.data.dataset import Dataset
from fairshot.methods import Pool, Task, Traffic
from fairshot.metrics.validation import budget_cutoffs
from fairshot.models import TrainingSet
from fairshot.policy.options import Options
from fairshot.ranking.scorer import Product
from fairshot.ranking.ties import id_keys


@dataclass(frozen=True)
class Job:
    """What `fit`, its validation and `update` have in common."""

    data: Dataset
    features: Sparse | None
    options: Options

    @cached_property
    def warm(self) -> Flags:
        return self.data.counts >= self.options.warm_after

    @cached_property
    def pool(self) -> Pool:
        ranked = ~self.data.facts["retired"].to_numpy()
        rows = np.flatnonzero(ranked & ~self.warm if self.options.pool == "new" else ranked)
        providers = self.data.providers.shares[:, rows] if self.data.providers else None
        return Pool(rows, ~self.warm[rows], self.data.counts[rows], providers)

    @cached_property
    def training(self) -> TrainingSet:
        data = self.data
        options = self.options
        quality = data.summed if data.stated_quality is None else data.stated_quality
        warm_rows = np.flatnonzero(self.warm)
        return TrainingSet(
            data.likes, data.seen, warm_rows, self.features, quality, options.pool == "all", options.k, options.seed
        )

    @cached_property
    def user_keys(self) -> Keys:
        return id_keys(self.data.users.ids, "user", self.options.seed)

    @cached_property
    def activity(self) -> Ints:
        return row_sizes(self.data.likes[:, self.training.warm_rows])

    @cached_property
    def owner_ids(self) -> pl.Series:
        """The pool's providers or, with none, its items, in the order of `Pool.owners`."""
        if self.data.providers and self.pool.providers is not None:
            return self.data.providers.keys.filter(row_sizes(self.pool.providers) > 0)
        return self.data.items.ids.gather(self.pool.rows)

    def task(self, scorer: Product, newcomer: Product, users: Ints, population: int) -> Task:
        """The task of some of the `population` of users who have scores of their own."""
        everyone = len(users) == scorer.shape[0]
        return Task(
            scorer if everyone else scorer.for_users(users),
            newcomer,
            self.training if everyone else self.training.for_users(users),
            self.pool,
            Traffic(self.user_keys[users], self.activity[users], population, len(self.data.users) - population),
            budget_cutoffs(self.options.k),
        )
