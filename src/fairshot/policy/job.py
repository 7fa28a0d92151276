"""A data set under a fit's options, as a model's lesson and a method's problem."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from fairshot.arrays import Flags, Floats, Ints, Keys, Sparse, column_sizes, row_sizes, sample
from fairshot.data.dataset import Dataset, summed_values
from fairshot.errors import FairshotError
from fairshot.fairness.base import Earlier, Problem, Trial
from fairshot.metrics.holdout import Holdout, budget_cutoffs
from fairshot.models.base import Lesson
from fairshot.policy.options import Options
from fairshot.policy.splitting import Split
from fairshot.ranking.scorer import Product
from fairshot.ranking.ties import id_keys

_MOST_TRIAL_USERS = 2**14


@dataclass(frozen=True)
class Job:
    """What `fit` and `update` have in common."""

    data: Dataset
    features: Sparse | None
    options: Options

    @cached_property
    def warm(self) -> Flags:
        return self.data.counts >= self.options.warm_after

    @cached_property
    def pool_rows(self) -> Ints:
        ranked = ~self.data.facts["retired"].to_numpy()
        return np.flatnonzero(ranked & ~self.warm if self.options.pool == "new" else ranked)

    @cached_property
    def user_keys(self) -> Keys:
        return id_keys(self.data.users.ids, "user", self.options.seed)

    @cached_property
    def owner_ids(self) -> pl.Series:
        """The pool's providers or, with none, its items, in the order of `Problem.owners`."""
        if providers := self.data.providers:
            return providers.keys.filter(row_sizes(providers.shares[:, self.pool_rows]) > 0)
        return self.data.items.ids.gather(self.pool_rows)

    def scored_users(self, scorer: Product | None) -> Ints:
        """Those whom the user's own scorer, or else a model, knows something of. The rest get the average list."""
        if scorer is None:
            rows = np.flatnonzero(row_sizes(self.data.likes[:, np.flatnonzero(self.warm)]))
            problem = (
                "No user likes a warm item, so there is nothing to learn from. Lower --warm-after or --min-rating."
            )
        else:
            rows = np.flatnonzero(scorer.users.any(axis=1) if scorer.offers is None else row_sizes(scorer.offers))
            problem = "Every user vector is zero."
        if not len(rows):
            raise FairshotError(problem)
        return rows

    def _known(self, split: Split | None) -> tuple[Sparse, Sparse, Ints, Floats]:
        seen, likes = (split.seen, split.likes) if split else (self.data.seen, self.data.likes)
        stated = self.data.stated_quality
        return (
            seen,
            likes,
            split.warm_rows if split else np.flatnonzero(self.warm),
            (summed_values(seen) if split else self.data.summed) if stated is None else stated,
        )

    def lesson(self, split: Split | None = None) -> Lesson:
        """All that is known, or all that a split leaves."""
        seen, likes, warm_rows, quality = self._known(split)
        options = self.options
        return Lesson(likes, seen, warm_rows, self.features, quality, options.pool == "all", options.k, options.seed)

    def problem(
        self,
        scorer: Product,
        users: Ints,
        *,
        split: Split | None = None,
        cutoffs: tuple[int, ...] | None = None,
        trial: Trial | None = None,
        earlier: Earlier | None = None,
    ) -> Problem:
        """The problem of these users, for the real pool or for a split's."""
        seen, likes, warm_rows, quality = self._known(split)
        providers = self.data.providers
        everyone = len(users) == likes.shape[0]
        return Problem(
            scorer=scorer if everyone else scorer.for_users(users),
            likes=likes if everyone else likes[users],
            seen=seen if everyone else seen[users],
            features=self.features,
            quality=quality,
            popularity=column_sizes(seen) if split else self.data.counts,
            user_keys=self.user_keys[users],
            providers=providers.shares if providers else None,
            warm_rows=warm_rows,
            pool_rows=split.pool_rows if split else self.pool_rows,
            cutoffs=cutoffs or budget_cutoffs(self.options.k),
            max_loss=self.options.max_loss / 100,
            seed=self.options.seed,
            trial=trial,
            earlier=earlier,
        )

    def trial_users(self, split: Split, scored: Ints) -> tuple[Ints, Sparse, Holdout]:
        """A sample of users, their matches in the split's pool, and the holdout of those who have any."""
        users = sample(scored, _MOST_TRIAL_USERS, self.options.seed)
        options = self.options
        matches, excluded = (pairs[users][:, split.pool_rows] for pairs in (split.matches, split.seen))
        return users, matches, Holdout.of(matches, excluded, options.k, len(self.pool_rows), options.seed)
