"""What a fairness method is given, and what it gives."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar

import numpy as np
from scipy import sparse

from fairshot.arrays import Arrays, Flags, Floats, Ints, Keys, Sparse, row_sizes
from fairshot.metrics.holdout import Holdout
from fairshot.ranking.scorer import Product
from fairshot.settings import Settings

Figures = dict[str, float]

TOO_LITTLE_DATA = "There is too little data to calibrate the scores, so the lists keep the base order."


@dataclass(frozen=True)
class Earlier:
    """What an update starts from."""

    memory: Arrays  # The method's own, from its last `Repair`.
    prices: Floats  # By item of the pool.
    owed: Floats  # By owner: exposure that lists already shown should have given.


@dataclass(frozen=True)
class Problem:
    """The scorer to make fair, and what is known about it. Matrices cover every item, in the pool or not."""

    scorer: Product
    likes: Sparse
    seen: Sparse
    features: Sparse | None
    quality: Floats
    popularity: Ints
    user_keys: Keys
    providers: Sparse | None  # Providers × items.
    warm_rows: Ints
    pool_rows: Ints
    cutoffs: tuple[int, ...]  # Where the budget holds. The last is k.
    max_loss: float  # A share of NDCG.
    seed: int
    trial: Trial | None = None  # None in an update, and where there is too little data for one.
    earlier: Earlier | None = None
    everyone: int | None = None  # The number of users, where these are a sample.

    @cached_property
    def base(self) -> Product:
        """The scorer of the pool."""
        return self.scorer if len(self.pool_rows) == self.scorer.shape[1] else self.scorer.for_items(self.pool_rows)

    @cached_property
    def excluded(self) -> Sparse:
        """Users × pool: what may not be listed."""
        return self.seen if len(self.pool_rows) == self.seen.shape[1] else self.seen[:, self.pool_rows]

    @cached_property
    def new(self) -> Flags:
        """Which of the pool's items are new."""
        return ~np.isin(self.pool_rows, self.warm_rows)

    @cached_property
    def history(self) -> Sparse:
        """Users × warm items: the likes to learn from."""
        return self.likes[:, self.warm_rows]

    @property
    def k(self) -> int:
        """The slots that a list can fill."""
        return min(self.cutoffs[-1], len(self.pool_rows))

    @property
    def population(self) -> int:
        return self.everyone or self.scorer.shape[0]

    def owners(self, counted: Flags) -> Sparse:
        """Whom a floor or a target is for, by the pool: each counted item, or its providers with their shares."""
        shares = (
            sparse.eye_array(len(counted), format="csr")
            if self.providers is None
            else self.providers[:, self.pool_rows]
        )
        shares = sparse.csr_array(shares @ sparse.diags_array(counted.astype(np.float64)))
        shares.eliminate_zeros()
        return shares[np.flatnonzero(row_sizes(shares))]


@dataclass(frozen=True)
class Trial:
    """A dry run of the real job, in which some known likes play the later ones."""

    problem: Problem
    matches: Sparse  # Its users × its pool.
    holdout: Holdout
    in_sample: bool  # Whether the scorer has trained on those likes after all.

    @cached_property
    def base_ndcg(self) -> Floats:
        """Each user's, at each cutoff."""
        return self.holdout.by_user(self.problem.base)


@dataclass(frozen=True)
class Repair:
    """A scorer of the pool, and what the method can say for it."""

    scorer: Product
    notes: list[str] = field(default_factory=list)
    expected: tuple[Figures, Figures] | None = None  # Before and after, on the pool.
    frontier: list[Figures] = field(default_factory=list)  # Other strengths: `loss`, and a figure of fairness.
    rehearsal: Product | None = None  # The same repair of the trial's pool.
    prices: Floats | None = None
    memory: Arrays = field(default_factory=dict)
    settings: dict[str, float] = field(default_factory=dict)  # Those that the budget chose.
    # The same repair for other users of the same items. It holds nothing of these users, so a cluster can share it.
    for_others: Callable[[Problem], Product] | None = None


class Method(Settings):
    """A fairness method's settings, and how to apply it."""

    needs_every_score: ClassVar[bool] = False  # And so cannot work on a table of candidates.
    knows_providers: ClassVar[bool] = False
    works_on_a_sample: ClassVar[bool] = False  # Its `Repair` has `for_others`, if it changes anything.

    @abstractmethod
    def repair(self, problem: Problem) -> Repair:
        """Turn the scorer into a fairer one."""

    def unpriced(self, scorer: Product) -> Product | None:
        """This method's scorer as it was before any item was promoted, where that is not the base."""
        return None


class Unchanged(Method):
    """`none`: the base scorer's own lists."""

    knows_providers = True

    def repair(self, problem: Problem) -> Repair:
        return Repair(problem.base)
