"""Holding items out, training on the rest, and training again on all."""

from dataclasses import dataclass

import numpy as np

from fairshot.arrays import Flags, Ints, Sparse, column_sizes, sample
from fairshot.fairness.base import Trial
from fairshot.metrics.holdout import Holdout
from fairshot.models.base import Lesson, Model
from fairshot.progress import stage
from fairshot.ranking.scorer import Product

_HELD_SHARE = 0.25
_MOST_HELD = 3000
_FEWEST_HELD, _FEWEST_MATCHES = 20, 200


@dataclass(frozen=True)
class Split:
    """Warm items to learn from, and others to measure on."""

    taught_rows: Ints
    held_rows: Ints
    holdout: Holdout
    given: bool


def split_items(likes: Sparse, warm: Flags, given: Flags, k: int, pool_size: int, seed: int) -> Split | None:
    """The user's holdout or, where that is absent or too small, a random quarter of the warm items, if enough."""
    warm_rows, matches = np.flatnonzero(warm), column_sizes(likes)
    quarter = sample(warm_rows, min(int(_HELD_SHARE * len(warm_rows)), _MOST_HELD), seed)
    for rows, is_given in (np.flatnonzero(given & warm), True), (quarter, False):
        held_rows, taught_rows = sample(rows, _MOST_HELD, seed), np.setdiff1d(warm_rows, rows)
        if min(len(held_rows), len(taught_rows)) >= _FEWEST_HELD and matches[held_rows].sum() >= _FEWEST_MATCHES:
            return Split(taught_rows, held_rows, Holdout.of(likes[:, held_rows], k, pool_size, seed), is_given)
    return None


def trial_of_vectors(scorer: Product, split: Split | None) -> Trial | None:
    """The user's own scorer cannot be trained again, so it is in-sample on any items but their holdout's."""
    if split is None:
        return None
    return Trial(scorer, split.taught_rows, split.held_rows, split.holdout, in_sample=not split.given)


def train(
    model: Model, likes: Sparse, features: Sparse | None, warm_rows: Ints, split: Split | None
) -> tuple[Product, Model, Trial | None]:
    """Choose the model's open settings on the held-out items, then train it on every warm item."""
    trial = None
    if split:

        def judge(scorer: Product) -> float:
            scores = scorer.for_items(split.held_rows).table(split.holdout.user_rows)
            return float(split.holdout.accuracy(scores).mean())

        with stage("Training without the held-out items"):
            scorer, model = model.train(Lesson(likes[:, split.taught_rows], split.taught_rows, features), judge)
        trial = Trial(scorer, split.taught_rows, split.held_rows, split.holdout, in_sample=False)
    with stage("Training"):
        return *model.train(Lesson(likes[:, warm_rows], warm_rows, features), None), trial
