"""`mf`: the TWIX paper's baseline, matrix factorisation with squared error on the observed values."""

from collections.abc import Callable

import numpy as np
from pydantic import PositiveFloat, PositiveInt

from fairshot.arrays import Floats, with_data
from fairshot.models.adam import AdamW
from fairshot.models.als import Width
from fairshot.models.base import Judge, Lesson, Trained
from fairshot.models.factors import FactorModel, with_unseen_items
from fairshot.progress import track
from fairshot.ranking.kernels.pairs import pair_products
from fairshot.ranking.scorer import Product


class Mf(FactorModel):
    """Full-batch AdamW, with the paper's rate and epochs. It predicts ratings, and so ranks poorly."""

    factors: Width = 25
    epochs: PositiveInt = 200
    rate: PositiveFloat = 0.05

    def train(self, lesson: Lesson, judge: Judge | None) -> Trained:
        seen = lesson.seen

        def gradients(users: Floats, items: Floats) -> tuple[Floats, Floats]:
            errors = with_data(seen, (pair_products(seen, users, items) - seen.data) * np.float32(2 / seen.nnz))
            return errors @ items, errors.T @ users

        scorer = self.descend(lesson, gradients)
        return Trained(scorer if lesson.features is None else with_unseen_items(scorer, lesson), self)

    def descend(self, lesson: Lesson, gradients: Callable[[Floats, Floats], tuple[Floats, Floats]]) -> Product:
        """Follow the gradients of the user and the item vectors from a random start."""
        generator = np.random.default_rng(lesson.seed)
        sides = [0.1 * generator.standard_normal((count, self.factors), np.float32) for count in lesson.seen.shape]
        optimiser = AdamW(sides)
        for _ in track(range(self.epochs), "Training", self.epochs):
            optimiser.step(gradients(*sides), self.rate)
        return Product(sides[0], sides[1])
