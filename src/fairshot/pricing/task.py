"""What a method is given."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from fairshot.arrays import Flags, Floats, Ints, Keys, Sparse, row_sizes
from fairshot.metrics.validation import Holdout
from fairshot.models.base import TrainingSet
from fairshot.ranking.scorer import Product


@dataclass(frozen=True)
class Pool:
    """The items to rank. Each array has a place for each of them.

    Attributes:
        rows: Their rows among all items.
        new: Which of them are new.
        popularity: How many users have seen each.
        providers: Providers × pool, with each one's share of each item, if fairness is by provider.
    """

    rows: Ints
    new: Flags
    popularity: Ints
    providers: Sparse | None = None

    def owners(self, counted: Flags | None = None) -> Sparse:
        """Owners × pool: whom a floor or a target is for. That is each counted item, or its providers."""
        shares = sparse.eye_array(len(self.rows), format="csr") if self.providers is None else self.providers
        if counted is not None:
            shares = sparse.csr_array(shares @ sparse.diags_array(counted.astype(np.float64)))
            shares.eliminate_zeros()
        return shares[np.flatnonzero(row_sizes(shares))]


@dataclass(frozen=True)
class Traffic:
    """Who will ask for lists.

    Attributes:
        keys: A random number for each of the task's users, which depends on their id alone.
        activity: How active each is: their likes, of which older ones count less if time is in use.
        population: The number of users with scores of their own, of whom the task's may be a sample.
        newcomers: The number of users with no history to expect beside them.
    """

    keys: Keys
    activity: Floats | Ints
    population: int
    newcomers: float = 0.0


@dataclass(frozen=True)
class Task:
    """A scorer to make fair.

    Attributes:
        scorer: These users × all items, in the pool or not.
        newcomer: The same for one user with no history.
        training: These users' interactions, and the items' features.
        pool: The items to rank.
        traffic: Who will ask.
        cutoffs: Where the budget holds. The last is k.
    """

    scorer: Product
    newcomer: Product
    training: TrainingSet
    pool: Pool
    traffic: Traffic
    cutoffs: tuple[int, ...]

    @cached_property
    def base(self) -> Product:
        """Users × pool: the scorer that a method starts from."""
        return self.scorer if len(self.pool.rows) == self.scorer.shape[1] else self.scorer.for_items(self.pool.rows)

    @cached_property
    def excluded(self) -> Sparse:
        """Users × pool: what may not be listed."""
        seen = self.training.seen
        return seen if len(self.pool.rows) == seen.shape[1] else seen[:, self.pool.rows]

    @cached_property
    def history(self) -> Sparse:
        """Users × warm items: the likes to learn from."""
        return self.training.likes[:, self.training.warm_rows]

    @property
    def k(self) -> int:
        """The slots that a list can fill."""
        return min(self.cutoffs[-1], len(self.pool.rows))

    @property
    def seed(self) -> int:
        """For every random draw."""
        return self.training.seed


@dataclass(frozen=True)
class Validation:
    """The same job on an earlier or a smaller training set, where the likes that follow are known.

    Attributes:
        task: That job.
        matches: Its users × its pool: the held-out likes.
        holdout: What measures a scorer of its pool on them.
        in_sample: Whether the scorer has trained on those likes after all.
    """

    task: Task
    matches: Sparse
    holdout: Holdout
    in_sample: bool

    @cached_property
    def base_by_user(self) -> Floats:
        """Each user's part in each measure of accuracy, under the base scorer."""
        return self.holdout.by_user(self.task.base)

    def figures(self, scorer: Product) -> dict[str, float]:
        """NDCG, and the new items' MDG."""
        return self.holdout.figures(scorer, self.task.pool.new)
