"""`gen` (Zhu et al., Section 4.2): draw under-estimated items' matched scores towards a learned distribution."""

from typing import Annotated

import numpy as np
from pydantic import Field

from fairshot.arrays import column_sizes
from fairshot.methods.learned.autoencoder import Learned
from fairshot.methods.learned.generator import Generator
from fairshot.methods.learned.mmd import Bins
from fairshot.methods.strength import Adjust
from fairshot.pricing.task import Task
from fairshot.ranking.kernels.pairs import pair_products
from fairshot.ranking.scorer import Product

_EPOCHS = 30
_FIRST_GENERATOR_STEPS, _GENERATOR_STEPS = 100, 5
_TYPICAL_ERROR = 0.4
_RATE, _MOMENTUM = 0.15, 0.5


class Gen(Learned):
    """Zhu et al.'s Gen. An autoencoder and a generator learn in turn. It also takes `normalise`.

    Args:
        alpha: The weight of under-estimated items' MMD beside the squared error, in the place of the budget's.
    """

    strength_name = "alpha"
    usual = 200
    strongest = 20_000
    cost_power = 0.8

    alpha: Annotated[float, Field(ge=0, le=10**6)] | None = None

    def adjuster(self, task: Task) -> Adjust:
        coder = self.autoencoder(task)
        items = coder.likes.indices
        sizes = column_sizes(coder.likes)
        bins = Bins(*(np.quantile(coder.matched, [0.0005, 0.9995]) + np.array([-1, 2])))
        # The paper's loss has the norm of an item's errors. Half its square, over a typical norm, has the same slope.
        norm = _TYPICAL_ERROR * coder.likes.shape[0] ** 0.5

        def adjust(alpha: float) -> Product:
            generator = Generator(bins, float(coder.matched.mean()), task.seed)
            decoder = np.zeros((coder.likes.shape[0], coder.codes.shape[1]), np.float32)
            velocity = np.zeros_like(decoder)
            for epoch in range(_EPOCHS):
                scores = coder.matched + pair_products(coder.likes, decoder, coder.codes)
                samples = bins.samples(scores, items, sizes)
                means = coder.item_means(scores)
                generator.learn(samples, _GENERATOR_STEPS if epoch else _FIRST_GENERATOR_STEPS)
                slopes = bins.gradient(samples, generator.target(), alpha * norm * (means < means.mean()))
                # The codes are white, so the gradient of the squared error is the decoder itself.
                velocity = _MOMENTUM * velocity - decoder - coder.fitted(slopes)
                decoder += _RATE * (1 - epoch / _EPOCHS) * velocity
            return coder.scorer(decoder)

        return adjust
