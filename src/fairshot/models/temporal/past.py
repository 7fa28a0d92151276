"""A training set as it was at one moment. The model's terms read nothing else, so no later like can leak into them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fairshot.arrays import Flags, Floats, Ints, Sparse, column_sizes, entry_rows, row_sizes
from fairshot.errors import FairshotError
from fairshot.models.base import TrainingSet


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
        like_ages = (moment - earlier.like_times(seen, likes)) / timeline.horizon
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
        ages: Floats = np.maximum(self.item_ages[self.item_rows] - self.like_ages, 0)
        return ages

    def decay(self, half_life: float) -> Floats:
        """A weight for each like that halves every so many horizons."""
        return np.exp2(-self.like_ages / half_life)

    def by_item(self, weights: Floats | Flags) -> Floats:
        """The sum over each item's likes."""
        return np.bincount(self.item_rows, weights, self.likes.shape[1]).astype(np.float64)

    def by_user(self, weights: Floats | Flags) -> Floats:
        """The sum over each user's likes."""
        return np.bincount(self.user_rows, weights, self.likes.shape[0]).astype(np.float64)
