"""The temporal model: learn on earlier windows, and apply as of now."""

from dataclasses import dataclass, field, replace
from typing import Annotated

import numpy as np
from pydantic import Field, PositiveInt
from scipy import sparse
from scipy.special import logsumexp

from fairshot.arrays import Floats, Ints, Sparse, column_sizes, entry_rows, row_sizes, with_data
from fairshot.models.base import Changes, FittedModel, Model, TrainingSet, ValidationScore, VisitorScorer
from fairshot.models.temporal.logit import Choices, fit_logit
from fairshot.models.temporal.past import Past
from fairshot.models.temporal.snapshot import Snapshot, Weights
from fairshot.models.temporal.windows import TRENDING, Window
from fairshot.ranking.scorer import Product

_WINDOW_DECAY = 0.8
# In horizons. Windows a whole one apart would all see a shop that launches once a horizon at the same point.
_STRIDE = 2 / 3
_RECENT_WINDOWS = [1, 1.5]  # Those of validation begin two horizons ago, and earlier.
_FEWEST_TO_RELEARN = 100  # Likes in the last horizon.
_PENALTY = 3
_NEWCOMER_PENALTY = 30
_SILENCE_LEFT_BY_A_LIKE = 0.25
# What a log too thin to learn from falls back on.
_PRIOR = TRENDING | {"long taste": 0.5, "long content": 0.5, "long next": 0.1}


class Temporal(Model):
    """A multinomial logit of each user's likes in the next horizon, on their taste and on items' trends and ages.

    Its scores are logits: a softmax over a user's unseen items gives each one's share of that user's next likes.

    Args:
        factors: The width of the taste vectors.
        windows: How many earlier windows, each one horizon long, to learn the terms' weights on.
    """

    weighs_first_likes = True

    factors: Annotated[PositiveInt, Field(le=1024)] = 64
    windows: Annotated[PositiveInt, Field(le=24)] = 4

    def fit(self, training: TrainingSet, validation_score: ValidationScore | None = None) -> FittedTemporal:
        return _fitted(self, training, [], [1 + _STRIDE * at for at in range(self.windows)])


@dataclass(frozen=True)
class _Drawn:
    """What is kept of a window. Its snapshot is far larger, so one is made at a time."""

    start: float  # In days.
    returning: Choices | None
    newcomers: Choices
    launches: int


def _fitted(settings: Temporal, training: TrainingSet, earlier: list[_Drawn], agos: list[float]) -> FittedTemporal:
    """From windows that have been drawn already, and from those that began so many horizons ago."""
    now = Past.of(training, 0)
    timeline = training.timeline
    assert timeline
    drawn = [
        _Drawn(
            timeline.now - ago * timeline.horizon,
            window.returning_choices(),
            window.newcomer_choices(),
            window.undated_launches,
        )
        for ago in agos
        if (window := Window.of(training, ago, settings.factors))
    ] + earlier

    def aged(choices: Choices, start: float) -> Choices:
        weight = _WINDOW_DECAY ** ((timeline.now - start) / timeline.horizon - 1)
        return replace(choices, chosen=choices.chosen * np.float32(weight))

    weights = fit_logit([aged(one.returning, one.start) for one in drawn if one.returning], _PRIOR, _PENALTY)
    newcomer_weights = fit_logit([aged(one.newcomers, one.start) for one in drawn], _PRIOR, _NEWCOMER_PENALTY)
    launches = max([1, *(one.launches for one in drawn)])
    scorer = _scorer(Snapshot.of(now, settings.factors), weights, newcomer_weights, launches)
    fitted = FittedTemporal(settings, scorer, weights, newcomer_weights, launches, timeline.now)
    fitted.drawn.extend(drawn)
    return fitted


@dataclass(frozen=True)
class FittedTemporal(FittedModel):
    """The scorer's last column is the bias for users with no history, and is all that they get.

    Attributes:
        weights: The weight of each term, by name.
        newcomer_weights: Those of the terms of a user with no history.
        launches: How many items with no listing date were first met in a window, at most.
        learned: The moment at which the weights were learned, in days.
    """

    settings: Temporal
    weights: Weights
    newcomer_weights: Weights
    launches: int
    learned: float
    drawn: list[_Drawn] = field(default_factory=list, init=False, repr=False)  # For `refit` alone, and never saved.

    def refit(self, training: TrainingSet) -> FittedTemporal:
        """After forward validation, the older windows need not be drawn again."""
        timeline = training.timeline
        if not (timeline and self.drawn and self.drawn[0].start < timeline.now - 1.5 * timeline.horizon):
            return self.settings.fit(training)
        recent = _RECENT_WINDOWS[: self.settings.windows]
        fitted = _fitted(self.settings, training, self.drawn[: self.settings.windows - len(recent)], recent)
        fitted.drawn.clear()
        return fitted

    def update(self, training: TrainingSet, changes: Changes) -> FittedTemporal:
        """The terms as of the new now. Seasons move the weights, so they are learned again once a horizon."""
        now = Past.of(training, 0)
        timeline = training.timeline
        assert timeline
        recent = np.count_nonzero(now.like_ages <= 1)
        if timeline.now >= self.learned + timeline.horizon and recent >= _FEWEST_TO_RELEARN:
            return replace(self.settings.fit(training))  # A copy has no windows, which only `refit` needs.
        snapshot = Snapshot.of(now, self.settings.factors)
        return replace(self, scorer=_scorer(snapshot, self.weights, self.newcomer_weights, self.launches))

    def visitor_scorer(self, training: TrainingSet, pool_rows: Ints) -> VisitorScorer:
        """The likes that the model has not seen are taken to be of this moment."""
        snapshot = Snapshot.of(Past.of(training, 0), self.settings.factors)
        ages = with_data(snapshot.past.likes, snapshot.past.like_ages)
        pool = self.scorer.for_users(np.arange(0)).for_items(pool_rows)

        def scorer(user_rows: Ints, likes: Sparse) -> Product:
            like_ages = np.zeros(likes.nnz, np.float32)
            owners = user_rows[entry_rows(likes)]
            if (known := owners >= 0).any():
                like_ages[known] = ages[owners[known], likes.indices[known]]
            past = replace(snapshot.past, likes=likes, like_ages=like_ages)
            users, history = replace(snapshot, past=past).user_side(self.weights)
            return pool.with_users(np.column_stack([users, np.zeros(len(users))]), history)

        return scorer

    def newcomer(self, user_rows: Ints) -> Product:
        """What those who come with no history are about to like."""
        users = np.zeros((1, self.scorer.users.shape[1]), np.float32)
        users[0, -1] = 1
        terms = self.scorer.terms
        assert terms
        history = sparse.csr_array((1, terms.history.shape[1]), dtype=np.float32)
        return Product(users, self.scorer.items, replace(terms, history=history))

    def scored_users(self, training: TrainingSet) -> Ints:
        """The users who like anything, as a new item's likes tell of taste too."""
        return np.flatnonzero(row_sizes(training.likes))


def _scorer(snapshot: Snapshot, weights: Weights, newcomer_weights: Weights, launches: int) -> Product:
    offsets = _dilution(snapshot.past, launches) + _silence(snapshot)
    returning = (snapshot.past.user_counts > 0).astype(np.float32)
    newcomer_bias = snapshot.bias(newcomer_weights) + offsets
    scorer = snapshot.scorer(weights, offsets - logsumexp(snapshot.bias(weights) + offsets))
    return scorer.scaled(users=returning).plus(1 - returning, newcomer_bias - logsumexp(newcomer_bias))


def _silence(snapshot: Snapshot) -> Floats:
    """What to add to the logits of dead stock: a Gamma-Poisson rate falls with the likes that were due and never came.

    It is not learned, as a mass of dead stock would drag down the weights that true launches depend on.
    """
    past = snapshot.past
    overdue = past.dated * snapshot.usual_launch * past.item_ages * (1 - np.exp(-past.item_ages))
    silence: Floats = -np.log1p(overdue) * _SILENCE_LEFT_BY_A_LIKE**past.item_counts
    return silence


def _dilution(past: Past, launches: int) -> Floats:
    """What to add to the logits so that undated, unsold items together get no more than one window's launches did.

    Earlier windows show only those of them that went on to sell, and a catalogue also holds those that never will.
    """
    unsold = int((~past.dated & (column_sizes(past.seen) == 0)).sum())
    doubt = ~past.dated * np.exp2(-past.item_counts) * np.exp(-past.item_ages)
    dilution: Floats = doubt * np.log(launches / max(unsold, launches))
    return dilution
