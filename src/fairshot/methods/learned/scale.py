"""`scale` (Zhu et al., Eq. 3 and 4): raise under-estimated warm items' matched scores, and learn to do the same."""

from typing import Annotated

import numpy as np
from pydantic import Field

from fairshot.methods.learned.autoencoder import Learned
from fairshot.methods.strength import Adjust
from fairshot.pricing.task import Task
from fairshot.ranking.scorer import Product


class Scale(Learned):
    """Zhu et al.'s Scale. Its Eq. 4 is least squares, so it has a closed form. It also takes `normalise`.

    Args:
        beta: The strength, in the place of the budget's.
    """

    strength_name = "beta"
    usual = 2
    strongest = 12
    cost_power = 3

    beta: Annotated[float, Field(ge=0, le=12)] | None = None

    def adjuster(self, task: Task) -> Adjust:
        coder = self.autoencoder(task)
        # As printed, Eq. 3 takes powers of means that can be negative. The authors' code shifts the scores first.
        scores = np.maximum(coder.matched - coder.lowest, 1e-3)
        means = coder.item_means(scores)

        def adjust(beta: float) -> Product:
            factors = np.minimum((means.max() / means) ** beta, 1e6)
            return coder.scorer(coder.fitted(scores * (factors - 1)[coder.likes.indices]))

        return adjust
