"""`noise`: the baseline of Zhu et al., seeded Gaussian noise on each user's standardised scores."""

from typing import Annotated

import numpy as np
from pydantic import Field

from fairshot.methods.strength import Adjust, StrengthMethod
from fairshot.pricing.task import Task

_WIDTH = 64


class Noise(StrengthMethod):
    """The noise is a random direction for the user times a Gaussian vector for the item, so the scorer stays a product.

    Each score gets N(0, γ²), and two users' noise is all but independent.

    Args:
        gamma: The strength, in the place of the budget's.
    """

    strength_name = "gamma"
    usual = 0.15
    strongest = 10
    cost_power = 2

    gamma: Annotated[float, Field(ge=0, le=1000)] | None = None

    def adjuster(self, task: Task) -> Adjust:
        generator = np.random.default_rng(task.seed)
        standard = task.base.standardised()
        users, items = (generator.standard_normal((count, _WIDTH), np.float32) for count in standard.shape)
        users /= np.linalg.norm(users, axis=1, keepdims=True)
        return lambda gamma: standard.plus(gamma * users, items)
