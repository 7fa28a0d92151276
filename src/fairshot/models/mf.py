"""`mf`: the TWIX paper's baseline, matrix factorisation with squared error on the observed values."""

from collections.abc import Callable

import numpy as np
from pydantic import PositiveFloat, PositiveInt

from fairshot.arrays import Floats, with_data
from fairshot.models.adam import AdamW
from fairshot.models.als import Width
from fairshot.models.base import FittedModel, Model, TrainingSet, ValidationScore
from fairshot.models.factors import FittedFactors, with_content
from fairshot.progress import track
from fairshot.ranking.kernels.pairs import pair_products
from fairshot.ranking.scorer import Product


class MF(Model):
    """Matrix factorisation by full-batch AdamW, as in the TWIX paper. It predicts ratings, and so ranks poorly.

    Args:
        factors: The width of the vectors.
        epochs: Steps of the optimiser.
        rate: Its learning rate.
    """

    factors: Width = 25
    epochs: PositiveInt = 200
    rate: PositiveFloat = 0.05

    def fit(self, training: TrainingSet, validation_score: ValidationScore | None = None) -> FittedModel:
        seen = training.seen

        def gradients(users: Floats, items: Floats) -> tuple[Floats, Floats]:
            errors = with_data(seen, (pair_products(seen, users, items) - seen.data) * np.float32(2 / seen.nnz))
            return errors @ items, errors.T @ users

        scorer = self.descend(training, gradients)
        return FittedFactors(self, scorer if training.features is None else with_content(scorer, training))

    def descend(self, training: TrainingSet, gradients: Callable[[Floats, Floats], tuple[Floats, Floats]]) -> Product:
        """Follow the gradients of the user and the item vectors from a random start."""
        generator = np.random.default_rng(training.seed)
        sides = [0.1 * generator.standard_normal((count, self.factors), np.float32) for count in training.seen.shape]
        optimiser = AdamW(sides)
        with np.errstate(over="ignore", invalid="ignore"):  # A fit that diverges is refused afterwards.
            for _ in track(range(self.epochs), "Training", self.epochs):
                optimiser.step(gradients(*sides), self.rate)
        return Product(sides[0], sides[1])
