"""A data set under a fit's options, as a model's training set and a method's task."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from fairshot.arrays import Flags, Ints, Keys, Sparse, row_sizes
from fairshot.data.dataset import Dataset
from fairshot.methods import Pool, Task, Traffic
from fairshot.metrics.validation import budget_cutoffs
from fairshot.models import TrainingSet
from fairshot.policy.fitting.visits import Visits
from fairshot.policy.options import Options
from fairshot.policy.trials.record import Record
from fairshot.pricing.task import Progress
from fairshot.ranking.caps import Cap
from fairshot.ranking.scorer import Product
from fairshot.ranking.ties import id_keys


@dataclass(frozen=True)
class Job:
    """What `fit`, its validation and `update` have in common."""

    data: Dataset
    features: Sparse | None
    options: Options
    record: Record | None = None

    @cached_property
    def warm(self) -> Flags:
        """The items to learn from. One that was new at the fit, or has come since, is left to the evidence."""
        return (self.data.counts >= (self.options.warm_after or 1)) & ~self.data.launched

    @cached_property
    def new(self) -> Flags:
        """The items that may be promoted. A sale does not end that, unless `warm_after` says so."""
        data = self.data
        young = ~self.warm if data.timeline is None else data.timeline.new_items(data.seen)
        return young & (data.counts < self.options.warm_after) if self.options.warm_after else young

    @cached_property
    def clicks(self) -> Ints:
        """By item, on the lists that are on record."""
        return self.record.clicks(self.data.likes) if self.record else np.zeros(len(self.data.items), np.int64)

    @cached_property
    def progress(self) -> Progress:
        """Of every item. With no times, only a click shows that an item has found a user."""
        data = self.data
        record = self.record or Record.empty(*data.seen.shape)
        length = record.trial_length(self.clicks, self.new)
        due = np.maximum(length - record.looks, 1) * ~record.judged
        return Progress(due, data.counts if data.timeline else self.clicks, length)

    @cached_property
    def pool(self) -> Pool:
        data = self.data
        ranked = ~data.facts["retired"].to_numpy()
        rows = np.flatnonzero(ranked & self.new if self.options.pool == "new" else ranked)
        dead_stock = data.timeline.dead_stock(data.seen)[rows] if data.timeline else None
        providers = data.providers.shares[:, rows] if data.providers else None
        trials = replace(self.progress, looks_due=self.progress.looks_due[rows], found=self.progress.found[rows])
        most = self.options.max_per_provider
        cap = Cap(providers.T.tocsr(), most) if most and providers is not None else None
        return Pool(rows, self.new[rows], data.counts[rows], dead_stock, providers, trials, cap)

    @cached_property
    def training(self) -> TrainingSet:
        data = self.data
        return TrainingSet(
            likes=data.likes,
            seen=data.seen,
            warm_rows=np.flatnonzero(self.warm),
            features=self.features,
            quality=data.summed if data.stated_quality is None else data.stated_quality,
            ranks_warm=self.options.pool == "all" or bool((self.new & self.warm).any()),
            k=self.options.k,
            seed=self.options.seed,
            timeline=data.timeline,
        )

    @cached_property
    def user_keys(self) -> Keys:
        return id_keys(self.data.users.ids, "user", self.options.seed)

    @cached_property
    def history_lengths(self) -> Ints:
        return row_sizes(self.data.likes[:, self.training.warm_rows])

    @cached_property
    def visits(self) -> Visits | None:
        data = self.data
        return Visits.expected(data.timeline, data.seen, data.likes) if data.timeline else None

    @cached_property
    def owner_ids(self) -> pl.Series:
        """The pool's providers or, with none, its items, in the order of `Pool.owners`."""
        if self.data.providers and self.pool.providers is not None:
            return self.data.providers.keys.filter(row_sizes(self.pool.providers) > 0)
        return self.data.items.ids.gather(self.pool.rows)

    def traffic(self, users: Ints, scored: Ints) -> Traffic:
        """Of some of the scored users, who stand for all. With no times, every known user asks for one list."""
        keys = self.user_keys[users]
        if (visits := self.visits) is None:
            lists = np.full(len(users), len(scored) / max(len(users), 1))
            return Traffic(keys, self.history_lengths[users], lists, len(self.data.users) - len(scored))
        chances = visits.chances
        lists = chances[users] * chances[scored].sum() / (chances[users].sum() or 1)
        return Traffic(
            keys, visits.activity[users], lists, visits.newcomers + float(chances.sum() - chances[scored].sum())
        )

    def task(self, scorer: Product, newcomer: Product, users: Ints, scored: Ints) -> Task:
        """The task of some of the users who have scores of their own."""
        everyone = len(users) == scorer.shape[0]
        return Task(
            scorer if everyone else scorer.for_users(users),
            newcomer,
            self.training if everyone else self.training.for_users(users),
            self.pool,
            self.traffic(users, scored),
            budget_cutoffs(self.options.k),
        )
