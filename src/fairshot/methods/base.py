"""What a fairness method gives."""

from abc import abstractmethod
from dataclasses import dataclass, field
from typing import ClassVar

from fairshot.arrays import Floats
from fairshot.pricing.budget import Budget
from fairshot.pricing.task import Task, Validation
from fairshot.ranking.scorer import Product
from fairshot.settings import Estimator
from fairshot.state import State

type Figures = dict[str, float]


@dataclass(frozen=True)
class Diagnostics(State):
    """What a method can say for its lists.

    Attributes:
        notes: Sentences for the user.
        expected: The figures that it expects on the pool, before and after.
        frontier: The same for each strength that it tried.
        validated: What the same method gave on the validation set.
    """

    notes: list[str] = field(default_factory=list)
    expected: list[Figures] | None = None
    frontier: list[Figures] = field(default_factory=list)
    validated: Figures | None = None


@dataclass(frozen=True)
class Carried:
    """What an update takes over from the lists before it."""

    prices: Floats  # By item of today's pool.
    owed: Floats  # By its owners: exposure that lists already shown should have given.


class Method(Estimator):
    """The base of every fairness method. Its fields are its settings."""

    needs_every_score: ClassVar[bool] = False  # And so cannot work on a table of candidates.
    knows_providers: ClassVar[bool] = False
    works_on_a_sample: ClassVar[bool] = False  # What it fits can `transform` other users.

    @abstractmethod
    def fit(self, task: Task, budget: Budget, validation: Validation | None = None) -> FittedMethod:
        """Turn the scorer into a fairer one.

        Args:
            task: The scorer, and what is known about it.
            budget: The most accuracy to give up.
            validation: Held-out likes to measure that on, if there are enough.
        """


@dataclass(frozen=True)
class FittedMethod(State):
    """What a method made. A subclass adds fields for whatever its `update` needs.

    Attributes:
        settings: The method, with each open setting filled in.
        scorer: The task's users × its pool.
        diagnostics: What to report.
        prices: How far each item of the pool is promoted, if the method works by prices.
    """

    settings: Method
    scorer: Product
    diagnostics: Diagnostics = field(default_factory=Diagnostics, kw_only=True)
    prices: Floats | None = field(default=None, kw_only=True)

    def update(self, task: Task, budget: Budget, carried: Carried) -> FittedMethod:
        """The method for today's task. By default it is fitted again under the same settings.

        Args:
            task: Today's scorer and pool.
            budget: The most accuracy to give up.
            carried: The earlier prices, and the exposure that is owed.
        """
        return self.settings.fit(task, budget)

    def transform(self, task: Task) -> Product:
        """The fair scorer of other users of the same pool, for a method that `works_on_a_sample`.

        Args:
            task: Those users' task.
        """
        return task.base

    def unpriced(self, scorer: Product) -> Product | None:
        """The scorer as it was before any item was promoted, where that is not the base.

        Args:
            scorer: Some rows of the fair scorer.
        """
        return None


class Unchanged(Method):
    """The base scorer's own lists. Its name is `none`."""

    label = "none"
    knows_providers = works_on_a_sample = True

    def fit(self, task: Task, budget: Budget, validation: Validation | None = None) -> FittedMethod:
        return FittedMethod(self, task.base)
