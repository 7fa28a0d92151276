"""A training set as it was at one moment. The model's terms read nothing else, so no later like can leak into them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fairshot.arrays import Flags, Floats, Ints, Sparse, column_sizes, entry_rows, row_sizes, with_data
from fairshot.errors import FairshotError
from fairshot.models.base import TrainingSet
from fairshot.models.temporal.kernels import sums_by


def decayed(ages: Floats, half_life: float) -> Floats:
    """A weight for each age. The floor keeps float32 clear of subnormal numbers, which are slow."""
    weights: Floats = np.exp(np.maximum(ages * np.float32(-np.log(2) / half_life), -60))
    return weights


@dataclass(frozen=True)
class Past:
    """Ages are in horizons, so that one set of half-lives suits a news site and a book shop."""

    likes: Sparse
    seen: Sparse
    like_ages: Floats
    item_ages: Floats  # 0 for an item that has yet to be listed or met.
    starts: Floats  # How long after the moment each item is listed or first met; infinite where that is unknown.
    dated: Flags  # The items that have a listing date.
    features: Sparse | None
    seed: int

    @classmethod
    def of(cls, training: TrainingSet, horizons_ago: float) -> Past:
        if (timeline := training.timeline) is None:
            raise FairshotError(
                "The temporal model needs interactions with times that cover a few horizons, and no --ignore-time. "
                "Name their column with --time-column, or choose another --model."
            )
        moment = timeline.now - horizons_ago * timeline.horizon
        earlier, seen, likes = timeline.before(moment, training.seen, training.likes)
        listed = np.full(seen.shape[1], np.nan) if timeline.listed is None else timeline.listed
        starts = (np.fmin(listed, timeline.first_interactions(training.seen)) - moment) / timeline.horizon
        like_ages = ((moment - earlier.like_times(seen, likes)) / timeline.horizon).astype(np.float32)
        return cls(
            likes, seen, like_ages, np.maximum(-starts, 0), starts, ~np.isnan(listed), training.features, training.seed
        )

    @cached_property
    def user_rows(self) -> Ints:
        """The user of each like."""
        return entry_rows(self.likes)

    @property
    def item_rows(self) -> Ints:
        """The item of each like."""
        return self.likes.indices

    @cached_property
    def user_counts(self) -> Ints:
        return row_sizes(self.likes)

    @cached_property
    def item_counts(self) -> Ints:
        return column_sizes(self.likes)

    @cached_property
    def item_ages_when_liked(self) -> Floats:
        """For each like, how old its item was then."""
        ages: Floats = np.maximum(self.item_ages.astype(np.float32)[self.item_rows] - self.like_ages, 0)
        return ages

    def decay(self, half_life: float) -> Floats:
        """A weight for each like that halves every so many horizons."""
        if half_life not in self._decays:
            self._decays[half_life] = decayed(self.like_ages, half_life)
        return self._decays[half_life]

    @cached_property
    def _decays(self) -> dict[float, Floats]:
        return {}

    def by_item(self, weights: Floats | Flags) -> Floats:
        """The sum over each item's likes."""
        return sums_by(self.item_rows, weights.astype(np.float32, copy=False), self.likes.shape[1])

    def by_user(self, weights: Floats | Flags) -> Floats:
        """The sum over each user's likes."""
        return sums_by(self.user_rows, weights.astype(np.float32, copy=False), self.likes.shape[0])

    def of_users(self, values: Floats) -> Floats:
        """For each like, its user's value."""
        return np.repeat(values.astype(np.float32), self.user_counts)

    def age_by_user(self, extreme: np.ufunc, none: float) -> Floats:
        """The least or the greatest age of each user's likes."""
        ages = np.full(self.likes.shape[0], none, np.float32)
        rows = np.flatnonzero(self.user_counts)
        ages[rows] = extreme.reduceat(self.like_ages, self.likes.indptr[rows])
        return ages

    def for_users(self, rows: Ints) -> Past:
        """The likes of some users alone. It says nothing true of items."""
        return replace(self, likes=self.likes[rows], like_ages=with_data(self.likes, self.like_ages)[rows].data)
