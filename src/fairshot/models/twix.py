"""`twix`: matrix factorisation under the TWIX loss (Silva et al., Definition 3.1)."""

from functools import partial
from typing import Literal

import numpy as np
from pydantic import PositiveFloat

from fairshot.arrays import Floats, column_sizes, row_sizes, sample, with_data
from fairshot.metrics.exposure import Targets, exposure_of
from fairshot.metrics.hits import discount
from fairshot.models.adam import AdamW
from fairshot.models.als import ALS
from fairshot.models.base import FittedModel, TrainingSet, ValidationScore
from fairshot.models.factors import FittedFactors, with_content
from fairshot.models.mf import MF
from fairshot.progress import track
from fairshot.ranking.engine import rank
from fairshot.ranking.kernels.pairs import pair_products
from fairshot.ranking.scorer import Product

_MOST_RANKED = 2**27  # Pairs of a user and an item, in an epoch.
_FEWEST_RANKED = 4096


def twix_gradient(utility: Floats, targets: Floats) -> Floats:
    """The gradient of ‖u − targets‖ / √m with respect to u (Lemma 3.2)."""
    errors = utility - targets
    gradient: Floats = errors / (np.sqrt(len(errors)) * (np.linalg.norm(errors) or 1))
    return gradient


def published_gradients(users: Floats, items: Floats, discounts: Floats, targets: Floats) -> tuple[Floats, Floats]:
    """Eq. 1 sums score × v × v over users and ranks, which factors: u = ‖v‖² · items @ (the sum of the users)."""
    weight = discounts @ discounts
    everyone = users.sum(axis=0, dtype=np.float64)
    slopes = weight * twix_gradient(weight * (items @ everyone), targets)
    return np.broadcast_to(slopes @ items, users.shape), np.outer(slopes, everyone)


class TWIX(MF, Targets):
    """Matrix factorisation under the TWIX loss. It also takes the settings of `MF` and of the exposure targets.

    Args:
        objective: `ranked` adds the loss on the exposure that the lists really give to that of ALS. `published` is
            the paper's, which has no term for accuracy.
        fairness: The weight of that loss under `ranked`.
    """

    objective: Literal["ranked", "published"] = "ranked"
    fairness: PositiveFloat = 1.0

    def fit(self, training: TrainingSet, validation_score: ValidationScore | None = None) -> FittedModel:
        basis = training.quality, column_sizes(training.seen)
        if self.objective == "ranked":
            return FittedFactors(self, self._ranked(training, self.shares(*basis)))
        discounts = discount(np.arange(1, training.k + 1))
        targets = self.defined_shares(*basis) * training.seen.shape[0] * discounts.sum()
        return FittedFactors(
            self, self.descend(training, partial(published_gradients, discounts=discounts, targets=targets))
        )

    def _ranked(self, training: TrainingSet, shares: Floats) -> Product:
        """Ranking has no gradient, so the loss's passes straight through to each item's mean score."""
        start = ALS(factors=self.factors).pretrain(training)
        likes = training.likes
        confidence = start.confidence
        penalty = start.penalty
        users = start.scorer.users
        items = with_content(start.scorer, training).items
        active = np.flatnonzero(row_sizes(likes))
        rows = sample(active, max(_FEWEST_RANKED, _MOST_RANKED // len(items)), training.seed)
        excluded = training.seen[rows]
        biases = np.zeros(len(items), np.float32)
        # Steps are in the units of what they move: the vectors' entries, and the score at the end of a list.
        sizes = [float(np.sqrt(np.mean(np.square(side)))) for side in (users, items)]
        ends = rank(start.scorer, training.k, user_rows=rows, excluded=excluded).scores[:, -1]
        sizes.append(float(np.mean(np.abs(ends), where=np.isfinite(ends))) if np.isfinite(ends).any() else 1.0)
        optimisers = [AdamW([values], decay=0) for values in (users, items, biases)]
        for epoch in track(range(self.epochs), "Training", self.epochs):
            scorer = Product(users[rows], items).plus(np.ones(len(rows)), biases)
            if not scorer.is_finite:
                break  # A fit that diverges is refused afterwards.
            exposure = exposure_of(rank(scorer, training.k, excluded=excluded).columns, len(items))
            pull = self.fairness * len(active) * len(items) * twix_gradient(exposure, shares * exposure.sum())
            scores = pair_products(likes, users, items)
            errors = with_data(likes, np.float32(confidence - 1) * scores - np.float32(confidence))
            gradients = (
                errors @ items + users @ (items.T @ items) + penalty * users,
                errors.T @ users + items @ (users.T @ users) + penalty * items,
                pull + len(active) * biases / sizes[2],
            )
            rate = self.rate * (1 - epoch / self.epochs)
            for optimiser, gradient, size in zip(optimisers, gradients, sizes, strict=True):
                optimiser.step([gradient], rate * size)
        return Product(users, items).plus(np.ones(len(users)), biases)
