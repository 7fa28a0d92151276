"""The temporal model: learn on earlier windows, and apply as of now."""

from dataclasses import dataclass, replace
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
        def choices(horizons_ago: float) -> tuple[Choices | None, Choices | None, int]:
            window = Window.of(training, horizons_ago, self.factors, _WINDOW_DECAY ** (horizons_ago - 1))
            if window is None:
                return None, None, 0
            return window.returning_choices(), window.newcomer_choices(), window.undated_launches

        # One window at a time, as a snapshot is far larger than the choices drawn from it.
        returning, newcomers, counts = zip(*map(choices, (1 + _STRIDE * at for at in range(self.windows))), strict=True)
        weights = fit_logit([window for window in returning if window], _PRIOR, _PENALTY)
        newcomer_weights = fit_logit([window for window in newcomers if window], _PRIOR, _NEWCOMER_PENALTY)
        launches = max(*counts, 1)
        scorer = _scorer(Snapshot.of(Past.of(training, 0), self.factors), weights, newcomer_weights, launches)
        return FittedTemporal(self, scorer, weights, newcomer_weights, launches)


@dataclass(frozen=True)
class FittedTemporal(FittedModel):
    """The scorer's last column is the bias for users with no history, and is all that they get.

    Attributes:
        weights: The weight of each term, by name.
        newcomer_weights: Those of the terms of a user with no history.
        launches: How many items with no listing date were first met in a window, at most.
    """

    settings: Temporal
    weights: Weights
    newcomer_weights: Weights
    launches: int

    def update(self, training: TrainingSet, changes: Changes) -> FittedTemporal:
        """The same weights on the terms as of the new now."""
        snapshot = Snapshot.of(Past.of(training, 0), self.settings.factors)
        return replace(self, scorer=_scorer(snapshot, self.weights, self.newcomer_weights, self.launches))

    def visitor_scorer(self, training: TrainingSet, pool_rows: Ints) -> VisitorScorer:
        """The likes that the model has not seen are taken to be of this moment."""
        snapshot = Snapshot.of(Past.of(training, 0), self.settings.factors)
        ages = with_data(snapshot.past.likes, snapshot.past.like_ages)
        pool = self.scorer.for_users(np.arange(0)).for_items(pool_rows)

        def scorer(user_rows: Ints, likes: Sparse) -> Product:
            like_ages = np.zeros(likes.nnz)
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
