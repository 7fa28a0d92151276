"""The exposure and the expected accuracy that lists have under additive prices, and prices that near the targets."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from fairshot.arrays import Floats, Ints, Sparse, entry_rows
from fairshot.fairness.base import Problem
from fairshot.fairness.calibration import Calibrator, Standardised
from fairshot.fairness.candidates import sampled_users
from fairshot.fairness.owners import Owned
from fairshot.fairness.pricing import Scale, Scaling
from fairshot.fairness.solver import Solver
from fairshot.metrics.exposure import Targets, exposure_of
from fairshot.metrics.hits import discount
from fairshot.ranking.engine import Ranked, rank
from fairshot.ranking.kernels.pairs import among, pair_products
from fairshot.ranking.scorer import Product
from fairshot.ranking.tables import Ragged, Stored

PRICE_COLUMNS = 8
_JITTER = 0.15
_USER_DRAWS = 2**16
# Candidates: a user has twice k of their own, an item twice a fair share of users, and each a few more.
_OWN_REACH, _ITEM_REACH, _LEAST_REACH = 2, 2, 8
_MOST_STORED = 2**26
_ROUNDS, _LONGEST_STEP = 12, 0.2
# The cheapest users would otherwise be given nothing but promoted items.
_WIDEST_WEIGHT = 4


@dataclass(frozen=True)
class Position:
    """The owners' prices, and what the sampled users' true lists give under them."""

    prices: Floats
    strength: float
    exposure: Floats  # By owner.
    ndcg: Floats  # Items × cutoffs.


def owners_and_basis(problem: Problem) -> tuple[Sparse, tuple[Floats, Floats]]:
    """The pool's owners, and the quality and the popularity of each."""
    owners = problem.owners(np.ones(len(problem.pool_rows), bool))
    return owners, (owners @ problem.quality[problem.pool_rows], owners @ problem.popularity[problem.pool_rows])


class Exchange(Owned):
    """Lists rank by weight(user) × score + price(item), where the weight is what a unit of score is worth in NDCG.

    A price counts a little more for some users than for others, by a seeded draw. Without that, items that the scorer
    cannot tell apart would all enter the same lists at the same price, and no price could give each its small share.
    """

    def __init__(self, standard: Standardised, calibrator: Calibrator, problem: Problem, targets: Targets) -> None:
        self._standard = standard
        self._calibrator = calibrator
        self._cutoffs = problem.cutoffs
        self._k = problem.k
        scale = Scale.of(standard, calibrator, problem)
        self.scaling = Scaling.of(standard, calibrator, scale)
        self._weights = _weights(scale)
        self._weighted = standard.scorer.scaled(users=self._weights)
        self._user_draws, self._item_draws = _draws(problem)
        self._rows = sampled_users(problem)
        sample = self._weighted.for_users(self._rows)
        self._barred = problem.excluded[self._rows]
        # Sparse terms are slow to work out, and every stage ranks twice.
        self._sample = sample if sample.is_dense or np.prod(sample.shape) > _MOST_STORED else Stored.of(sample)
        self._shares = scale.shares(self._rows, problem.cutoffs)
        self.sampled = len(self._rows) / problem.population
        self.owners, self.basis = owners_and_basis(problem)
        self.free = self.position(np.zeros(self.owners.shape[0]), 0)
        self.targets = targets.shares(*self.basis) * self.free.exposure.sum()
        if problem.earlier:
            self.targets += self.sampled * problem.earlier.owed

    def scorer(self, item_prices: Floats) -> Product:
        """Every user's scorer under these prices. With none, each user's order is as it was."""
        return self._weighted.plus(self._user_draws, self._item_draws * item_prices[:, None])

    def _sample_scorer(self, prices: Floats) -> Product | Stored:
        return self._sample.plus(self._user_draws[self._rows], self._item_draws * self.item_prices(prices)[:, None])

    def distance(self, position: Position) -> float:
        """How far the exposure is from the targets."""
        return float(np.linalg.norm(position.exposure - self.targets))

    def position(self, prices: Floats, strength: float, ranked: Ranked | None = None) -> Position:
        """What these prices give. `ranked` saves ranking again, where the lists are at hand."""
        ranked = ranked or rank(self._sample_scorer(prices), self._k, excluded=self._barred)
        columns = ranked.columns[:, : self._k]
        item_prices = self.item_prices(prices).astype(np.float32)
        paid = item_prices[columns] * np.vecdot(self._user_draws[self._rows, None], self._item_draws[columns])
        scores = np.where(columns < 0, 0, ranked.scores[:, : self._k] - paid) / self._weights[self._rows, None]
        chances = self._calibrator.chances(scores, self._standard.traits[self._rows], self._standard.standings[columns])
        gains = chances * discount(np.arange(1, self._k + 1))
        ndcg = [
            np.bincount(
                columns[:, :cutoff].ravel() + 1, (gains[:, :cutoff] * share[:, None]).ravel(), len(item_prices) + 1
            )[1:]
            for cutoff, share in zip(self._cutoffs, self._shares.T, strict=True)
        ]
        return Position(prices, strength, self._exposure(columns), np.column_stack(ndcg))

    def stages(self, start: Position, strengths: Iterable[float]) -> Iterator[Position]:
        """The position after some rounds at each strength. Rounds work on candidates, which each stage finds afresh.

        At the optimum a price is the strength times its owner's shortfall, counted in mean targets.
        """
        reach = _OWN_REACH * self._k + _LEAST_REACH
        unit = float(self.targets.mean()) or 1
        solver = Solver(start.prices, 0.05, _LONGEST_STEP)
        exposure = start.exposure
        ranked = rank(self._sample_scorer(start.prices), reach, excluded=self._barred)
        for strength in strengths:
            candidates = self._candidates(solver.prices, ranked)
            give = unit / strength
            factors = pair_products(candidates, self._user_draws[self._rows], self._item_draws)
            first = solver.prices
            columns = np.r_[candidates.indices, -1]
            for _ in range(_ROUNDS):
                sizes = (np.abs(self.targets) + exposure) / 2 + 0.25 * give + 0.25
                prices = solver.move((self.targets - exposure - give * solver.prices) / sizes)
                changes = self.item_prices(prices - first).astype(np.float32).take(candidates.indices)
                places = rank(Ragged(candidates.indptr, candidates.data + factors * changes), self._k).columns
                exposure = self._exposure(columns[np.where(places < 0, -1, places + candidates.indptr[:-1, None])])
            ranked = rank(self._sample_scorer(solver.prices), reach, excluded=self._barred)
            position = self.position(solver.prices, strength, ranked)
            exposure = position.exposure
            yield position

    def _candidates(self, prices: Floats, ranked: Ranked) -> Sparse:
        """The priced scores of each user's best items, and of each item for the users whose lists it is nearest to."""
        users, items = self._sample.shape
        ends = np.where(ranked.lengths >= self._k, ranked.scores[:, self._k - 1], 0)
        by_item = self._sample_scorer(prices).plus(-ends, np.ones(items)).transposed()
        nearest = rank(by_item, _ITEM_REACH * self._k * users // items + _LEAST_REACH, excluded=self._barred.T.tocsr())
        listed = nearest.columns >= 0
        rows = nearest.columns[listed]
        starts = np.r_[0, np.cumsum(nearest.lengths)]
        theirs = sparse.csc_array((nearest.scores[listed] + ends[rows], rows, starts), shape=(users, items)).tocsr()
        own = (ranked.columns >= 0) & ~among(ranked.columns, theirs)
        pairs = np.r_[np.nonzero(own)[0], entry_rows(theirs)], np.r_[ranked.columns[own], theirs.indices]
        return sparse.csr_array((np.r_[ranked.scores[own], theirs.data], pairs), shape=(users, items))

    def _exposure(self, columns: Ints) -> Floats:
        exposure: Floats = self.owners @ exposure_of(columns, self.owners.shape[1])
        return exposure


def for_others(scaling: Scaling, item_prices: Floats, problem: Problem) -> Product:
    """What `Exchange.scorer` would give users whom it never saw."""
    standard, scale = scaling(problem.base, problem)
    users, items = _draws(problem)
    return standard.scorer.scaled(users=_weights(scale)).plus(users, items * item_prices[:, None])


def _weights(scale: Scale) -> Floats:
    return np.clip(scale.worth, 1 / _WIDEST_WEIGHT, _WIDEST_WEIGHT).astype(np.float32)


def _draws(problem: Problem) -> tuple[Floats, Floats]:
    """Vectors for the users, by their ids alone, and for the pool. Their products are 1, give or take the jitter."""
    shape = _USER_DRAWS + len(problem.pool_rows), PRICE_COLUMNS - 1
    directions = np.random.default_rng(problem.seed).standard_normal(shape, np.float32)
    directions *= _JITTER**0.5 / np.linalg.norm(directions, axis=1, keepdims=True)
    draws = np.column_stack([np.ones(len(directions), np.float32), directions])
    return draws[problem.user_keys % _USER_DRAWS], draws[_USER_DRAWS:]
