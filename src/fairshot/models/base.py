"""What a model is given, and what it gives."""

from abc import abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from fairshot.arrays import Floats, Ints, Sparse, column_sizes, placed, with_data
from fairshot.data.timeline import Timeline
from fairshot.errors import FairshotError
from fairshot.models.folding import Folding
from fairshot.ranking.scorer import Product
from fairshot.settings import Estimator
from fairshot.state import State

type ValidationScore = Callable[[Product], float]
# From visitors' rows, which are -1 for strangers, and all of their likes, to their scorer of a pool.
type VisitorScorer = Callable[[Ints, Sparse], Product]

_FEW_LIKES = 5  # That count for as much as an item's content.


@dataclass(frozen=True)
class TrainingSet:
    """What a model may learn from. Every matrix covers all users and all items.

    Attributes:
        likes: Users × items, with a 1 for each like.
        seen: Users × items, with the value of every interaction, liked or not.
        warm_rows: The items that have been there long enough to learn from.
        features: Items × features, from the catalogue, if there is one.
        quality: Each item's sum of values, or what the catalogue says that it is worth.
        ranks_warm: Whether warm items will be ranked too.
        k: The length of a list.
        seed: For every random draw.
        timeline: When each entry of `seen` happened, if time is in use.
    """

    likes: Sparse
    seen: Sparse
    warm_rows: Ints
    features: Sparse | None
    quality: Floats
    ranks_warm: bool
    k: int
    seed: int
    timeline: Timeline | None = None

    @cached_property
    def liked_or_warm_rows(self) -> Ints:
        """The items whose likes tell of a user's taste: the warm ones, and any new one that is liked."""
        return np.union1d(self.warm_rows, np.flatnonzero(column_sizes(self.likes)))

    @cached_property
    def trust(self) -> Floats:
        """By item, how far to go from its content towards its own likes: from 0 with none to 1 with many."""
        counts = placed(column_sizes(self.likes)[self.warm_rows], self.warm_rows, self.likes.shape[1])
        trust: Floats = (counts / (counts + _FEW_LIKES)).astype(np.float32)
        return trust

    def content(self, model: str) -> Sparse:
        """The features, for a model that cannot do without.

        Args:
            model: Its name, for the error if there are none.
        """
        if self.features is None:
            raise FairshotError(
                f"The {model} model needs a catalogue (--items) with a column in which items have something in "
                "common, such as a category, tags or a description."
            )
        return self.features

    def for_users(self, rows: Ints) -> TrainingSet:
        """The part that is about some users."""
        timeline = self.timeline and replace(self.timeline, times=with_data(self.seen, self.timeline.times)[rows].data)
        return replace(self, likes=self.likes[rows], seen=self.seen[rows], timeline=timeline)


@dataclass(frozen=True)
class Changes:
    """How the data of an update differs from the data before it.

    Attributes:
        user_rows: The row that each earlier user has now.
        item_rows: The row that each earlier item has now.
        likes: The earlier likes, in today's rows.
        described_rows: The items that have new content.
    """

    user_rows: Ints
    item_rows: Ints
    likes: Sparse
    described_rows: Ints


class Model(Estimator):
    """The base of every recommender. Its fields are its settings."""

    # Whether its scores pass smoothly from an item's content to its own likes. If not, an item that arrives stays out
    # of `warm_rows` until the next fit, and its likes are added to its scores afterwards.
    weighs_first_likes: ClassVar[bool] = False

    @abstractmethod
    def fit(self, training: TrainingSet, validation_score: ValidationScore | None = None) -> FittedModel:
        """Learn to score every item for every user.

        Args:
            training: What to learn from.
            validation_score: Gives a scorer's accuracy on held-out likes, to choose open settings by, if there are any.
        """


@dataclass(frozen=True)
class FittedModel(State):
    """What a model learned. A subclass adds fields for whatever its `update` needs.

    Attributes:
        settings: The model, with each open setting filled in.
        scorer: Every user × every item.
    """

    settings: Model
    scorer: Product

    def refit(self, training: TrainingSet) -> FittedModel:
        """The model of all the data, where this one was fitted without the held-out likes. By default it starts afresh.

        Args:
            training: All of it.
        """
        return self.settings.fit(training)

    def update(self, training: TrainingSet, changes: Changes) -> FittedModel:
        """The model for today's users, items and likes. By default it is fitted again under the same settings.

        Args:
            training: All of today's data.
            changes: How that differs from what this model has seen.
        """
        return self.settings.fit(training)

    def user_map(self, training: TrainingSet) -> Floats | None:
        """Items × width, for a model in which a user's vector is their likes times that, whoever else there is.

        Args:
            training: What the model was fitted on.
        """
        return None

    def visitor_scorer(self, training: TrainingSet, pool_rows: Ints) -> VisitorScorer | None:
        """What scores users on likes that the model has not seen, if anything can.

        By default that is `user_map` or, for dense vectors, a regression of the users' vectors on their likes.

        Args:
            training: What the model was fitted on.
            pool_rows: The items to score.
        """
        scorer = self.scorer
        pool = scorer.for_users(np.arange(0)).for_items(pool_rows)
        if (mapping := self.user_map(training)) is not None:
            rows = self.history_rows(training)
            return lambda _, likes: pool.with_users(likes @ mapping, likes[:, rows] if pool.terms else None)
        if not scorer.is_dense:
            return None
        folding = Folding.of(scorer.users, scorer.items, training.likes)

        def folded(user_rows: Ints, likes: Sparse) -> Product:
            vectors = folding(likes)
            if (known := (user_rows >= 0) & scorer.users[user_rows].any(axis=1)).any():
                vectors[known] += scorer.users[user_rows[known]] - folding(training.likes[user_rows[known]])
            return pool.with_users(vectors, None)

        return folded

    def history_rows(self, training: TrainingSet) -> Ints:
        """The items that the columns of the sparse terms' history stand for. By default they are the warm ones.

        Args:
            training: What the model was fitted on.
        """
        return training.warm_rows

    def newcomer(self, user_rows: Ints) -> Product:
        """The one-row scorer of a user with no history. By default it is the average user's.

        Args:
            user_rows: The users who have scores of their own.
        """
        return self.scorer.average_user(user_rows)

    def scored_users(self, training: TrainingSet) -> Ints:
        """The users who have scores of their own. By default they are those who like a warm item.

        Args:
            training: What the model was fitted on.
        """
        return np.flatnonzero(np.diff(training.likes[:, training.warm_rows].indptr))


def best_of[Fitted: FittedModel](candidates: Iterable[Fitted], validation_score: ValidationScore | None) -> Fitted:
    """The most accurate on the validation set or, with none, the first."""
    if validation_score is None:
        return next(iter(candidates))
    return max(candidates, key=lambda fitted: validation_score(fitted.scorer))
