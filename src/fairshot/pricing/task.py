"""What a method is given."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from fairshot.arrays import Flags, Floats, Ints, Keys, Sparse, row_sizes
from fairshot.metrics.validation import Holdout
from fairshot.models.base import TrainingSet
from fairshot.pricing.evidence import Evidence
from fairshot.ranking.caps import Cap
from fairshot.ranking.engine import rank
from fairshot.ranking.scorer import Product


@dataclass(frozen=True)
class Progress:
    """How far the trials of the pool's items have come. A look is an impression times d(rank)."""

    looks_due: Floats  # 0 for an item that is judged.
    found: Ints  # The users whom each has found, by clicks or, with times, by sales.
    length: float  # The looks in a whole trial.


@dataclass(frozen=True)
class Pool:
    """The items to rank. Each array has a place for each of them.

    Attributes:
        rows: Their rows among all items.
        new: Which of them are new.
        popularity: How many users have seen each.
        dead_stock: Which of them have been listed for long and never sold, if that can be told.
        providers: Providers × pool, with each one's share of each item, if fairness is by provider.
        trials: Where the new items' trials stand.
        cap: The limit for each provider in a list, if there is one.
    """

    rows: Ints
    new: Flags
    popularity: Ints
    dead_stock: Flags | None = None
    providers: Sparse | None = None
    trials: Progress | None = None
    cap: Cap | None = None

    @property
    def unjudged(self) -> Flags:
        """The new items whose trial is not over. They alone are promoted."""
        return self.new if self.trials is None else self.new & (self.trials.looks_due > 0)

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
        visits: The lists to expect for each. It is their chance of coming back, times the users that they stand for.
        newcomers: The lists to expect for users with no history.
    """

    keys: Keys
    activity: Floats | Ints
    visits: Floats
    newcomers: float = 0.0


def visitors(visits: Floats, most: int, seed: int) -> tuple[Ints, Floats]:
    """About `most` users, drawn in proportion to their visits, and the visits that each then stands for."""
    chances = np.minimum(visits * most / visits.sum(), 1) if most < len(visits) else np.ones(len(visits))
    rows = np.flatnonzero(np.random.default_rng(seed).random(len(visits)) < chances)
    weights = visits[rows] / chances[rows]
    return rows, weights * visits.sum() / weights.sum()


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
        evidence: What first likes and shown lists change in these users' scores for the pool.
    """

    scorer: Product
    newcomer: Product
    training: TrainingSet
    pool: Pool
    traffic: Traffic
    cutoffs: tuple[int, ...]
    evidence: Evidence | None = None

    @cached_property
    def prior(self) -> Product:
        """Users × pool: the model's own scores."""
        scorer = self.scorer if len(self.pool.rows) == self.scorer.shape[1] else self.scorer.for_items(self.pool.rows)
        return replace(scorer, cap=self.pool.cap) if self.pool.cap else scorer

    @cached_property
    def base(self) -> Product:
        """Users × pool: the scorer that a method starts from. It is the model's, with the evidence."""
        return self.evidence(self.prior) if self.evidence else self.prior

    @cached_property
    def newcomer_base(self) -> Product:
        """The same for one user with no history."""
        prior = self.newcomer.for_items(self.pool.rows)
        return self.evidence.for_newcomer()(prior) if self.evidence else prior

    def with_evidence(self, evidence: Evidence | None) -> Task:
        """The same task with other evidence. What has been worked out of the model's scores is kept.

        Args:
            evidence: For the same users and pool.
        """
        task = replace(self, evidence=evidence)
        vars(task)["prior"] = self.prior
        return task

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
    def base_lists(self) -> Ints:
        """The ranked columns of the base scorer."""
        return rank(self.task.base, self.task.k, excluded=self.task.excluded).columns

    @cached_property
    def base_by_user(self) -> Floats:
        """Each user's part in each measure of accuracy, under the base scorer."""
        return self.holdout.by_user(self.base_lists)

    def figures(self, lists: Product | Ints) -> dict[str, float]:
        """NDCG, and the new items' MDG.

        Args:
            lists: A scorer of the validation task's pool, or its ranked columns.
        """
        return self.holdout.figures(lists, self.task.pool.new)
