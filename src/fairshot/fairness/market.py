"""What lists are expected to give under any prices, worked out on a sample of users and their candidates."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fairshot.arrays import Flags, Floats, Ints, Sparse
from fairshot.fairness.base import Problem
from fairshot.fairness.calibration import Calibrator, Standardised
from fairshot.fairness.candidates import Runs, survey
from fairshot.fairness.market_kernels import add_gains, price_candidates
from fairshot.fairness.owners import Owned
from fairshot.fairness.pricing import Scale, price_terms
from fairshot.metrics.hits import discount
from fairshot.ranking import workers
from fairshot.ranking.engine import rank
from fairshot.ranking.scorer import Tiles

_PARTS = 4
# A chance of zero lies at −1 on the common scale, but chances curve, and reach zero far below where their line does.
_PIVOT = 3


@dataclass(frozen=True)
class Outcome:
    """What one set of lists is expected to give each item."""

    mdg: Floats  # By owner.
    item_mdg: Floats
    ndcg: Floats  # Items × cutoffs: each item's part in the mean NDCG.
    zero_share: float
    crowding: Floats  # By owner: the largest share of an item's candidates that list it.

    @property
    def mean_mdg(self) -> float:
        """The mean of the whole pool or, if that is higher, of those that the floor is for."""
        return float(max(self.item_mdg.mean(), self.mdg.mean()))


@dataclass(frozen=True)
class _Priced:
    """A scorer whose columns are places in each user's run of candidates."""

    market: Market
    terms: Floats

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.market.leans), int(np.diff(self.market.candidates.starts).max(initial=1))

    def tiles(self, user_rows: Ints) -> Tiles:
        market = self.market
        starts = self.market.candidates.starts
        first = starts[user_rows]
        last = starts[user_rows + 1]
        tile = np.full((len(user_rows), (last - first).max(initial=1)), np.nan, np.float32)
        price_candidates(
            first, last, market.leans[user_rows], market.candidates.columns, market.candidates.scores, self.terms, tile
        )
        return lambda places: np.ascontiguousarray(tile[:, places])


@dataclass(frozen=True)
class Market(Owned):
    """What a round of pricing needs to know of the sampled users and of the items."""

    user_rows: Ints
    candidates: Runs
    base_lists: Runs
    leans: Floats
    shares: Floats  # Users × cutoffs: what a unit of gain adds to the mean NDCG.
    audiences: Floats  # The matches that each item is expected to have in the sample.
    pivots: Floats
    owners: Sparse  # Of the new items.
    new: Flags
    cutoffs: tuple[int, ...]
    sampled: float  # The sample's share of all users.

    def outcome(self, prices: Floats) -> Outcome:
        """The outcome of the lists under these prices of the owners."""
        priced = _Priced(self, np.column_stack(price_terms(self.item_prices(prices), self.pivots)))
        return self._outcome(self.candidates, rank(priced, self.cutoffs[-1]).columns)

    def outcome_of(self, lists: Runs) -> Outcome:
        """The outcome of lists that are already ranked."""
        places = np.arange(min(self.cutoffs[-1], len(self.audiences)), dtype=np.int32)
        return self._outcome(lists, np.where(places < np.diff(lists.starts)[:, None], places, -1))

    def _outcome(self, runs: Runs, places: Ints) -> Outcome:
        ranks = np.arange(1, places.shape[1] + 1)
        bands = np.searchsorted(self.cutoffs, ranks)
        discounts = discount(ranks)

        def summed(users: slice) -> Floats:
            sums = np.zeros((len(self.audiences), 3 + len(self.cutoffs)))
            add_gains(
                runs.starts[users],
                places[users],
                runs.columns,
                runs.chances,
                discounts,
                self.shares[users],
                bands,
                sums,
            )
            return sums

        sums = np.sum(workers.each(summed, workers.blocks(len(places), -(-len(places) // _PARTS))), axis=0)
        # Of the new items that will have a match, the share with none in a list; matches come as a Poisson count.
        reached, matched = (-np.expm1(-count[self.new] / self.sampled).sum() for count in (sums[:, 0], self.audiences))
        mdg = sums[:, 1] / self.audiences
        crowding = np.maximum.reduceat((sums[:, 2] / self._reach)[self.owners.indices], self.owners.indptr[:-1])
        return Outcome(self.owner_means(mdg), mdg, sums[:, 3:], max(0.0, float(1 - reached / matched)), crowding)

    @cached_property
    def _reach(self) -> Floats:
        """Each item's number of candidates; infinite where that is nearly all users, and so nothing is out of sight."""
        counts = np.bincount(self.candidates.columns, minlength=len(self.audiences))
        return np.where(counts < 0.95 * len(self.leans), np.maximum(counts, 1), np.inf)


def open_market(standard: Standardised, scale: Scale, calibrator: Calibrator, problem: Problem) -> Market:
    """The market for the problem's pool."""
    found = survey(standard, scale, calibrator, problem)
    return Market(
        user_rows=found.user_rows,
        candidates=found.candidates,
        base_lists=found.base_lists,
        leans=scale.leans[found.user_rows],
        shares=scale.shares(found.user_rows, problem.cutoffs),
        audiences=found.audiences,
        # A price multiplies the height above −pivot, which must be positive for the item's likeliest users.
        pivots=_PIVOT * np.maximum(1, 0.1 - found.bars),
        owners=problem.owners(problem.new),
        new=problem.new,
        cutoffs=problem.cutoffs,
        sampled=len(found.user_rows) / problem.population,
    )
