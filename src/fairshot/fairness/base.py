"""What a fairness method is given, and what it gives."""

from abc import abstractmethod
from dataclasses import dataclass, field

from fairshot.arrays import Ints, Sparse
from fairshot.metrics.holdout import Holdout
from fairshot.ranking.scorer import Product
from fairshot.settings import Settings

Figures = dict[str, float]


@dataclass(frozen=True)
class Trial:
    """A dry run of the real job, with held-out items in the place of the new ones."""

    scorer: Product  # Of every item.
    taught_rows: Ints
    held_rows: Ints
    holdout: Holdout
    in_sample: bool  # Whether the scorer has trained on the held-out items after all.


@dataclass(frozen=True)
class Problem:
    """The scorer to make fair, and what is known about it."""

    scorer: Product  # Of every item.
    likes: Sparse  # Users × every item.
    features: Sparse | None
    warm_rows: Ints
    pool_rows: Ints
    barred: Sparse  # Users × pool.
    trial: Trial | None  # None where there is too little data for one.
    k: int
    max_loss: float  # A share of NDCG.
    seed: int


@dataclass(frozen=True)
class Repair:
    """A scorer of the pool, and what the method can say for it."""

    scorer: Product
    notes: list[str] = field(default_factory=list)
    expected: tuple[Figures, Figures] | None = None  # Before and after, on the pool.
    rehearsal: tuple[Product, Product] | None = None  # Before and after, as scorers of the held-out items.


class Method(Settings):
    """A fairness method's settings, and how to apply it."""

    @abstractmethod
    def repair(self, problem: Problem) -> Repair:
        """Turn the scorer into a fairer one."""


class Unchanged(Method):
    """`none`: the base scorer's own lists."""

    def repair(self, problem: Problem) -> Repair:
        return Repair(problem.scorer.for_items(problem.pool_rows))
