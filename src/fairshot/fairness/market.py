"""What lists are expected to give under any prices, worked out on a sample of users and their candidates."""

from dataclasses import dataclass

import numpy as np

from fairshot.arrays import Floats, Ints, Sparse
from fairshot.fairness.calibration import Calibrator, Standardised
from fairshot.fairness.candidates import Runs, survey
from fairshot.fairness.market_kernels import add_gains, price_candidates
from fairshot.fairness.pricing import Scale, price_terms
from fairshot.metrics.hits import discount
from fairshot.metrics.ndcg import ideal_dcg
from fairshot.ranking.engine import rank
from fairshot.ranking.scorer import Product, Tiles


@dataclass(frozen=True)
class Outcome:
    """What one set of lists is expected to give each item."""

    mdg: Floats
    ndcg: Floats  # Items × cutoffs: each item's part in the mean NDCG.
    zero_share: float


@dataclass(frozen=True)
class _Priced:
    """A scorer whose columns are places in each user's run of candidates."""

    market: "Market"
    terms: Floats

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.market.leans), int(np.diff(self.market.candidates.starts).max())

    def tiles(self, user_rows: Ints) -> Tiles:
        market, starts = self.market, self.market.candidates.starts
        first, last = starts[user_rows], starts[user_rows + 1]
        tile = np.full((len(user_rows), (last - first).max()), np.nan, np.float32)
        price_candidates(
            first, last, market.leans[user_rows], market.candidates.columns, market.candidates.scores, self.terms, tile
        )
        return lambda places: np.ascontiguousarray(tile[:, places])


@dataclass(frozen=True)
class Market:
    """What a round of pricing needs to know of the sampled users and of the items."""

    candidates: Runs
    base_lists: Runs
    leans: Floats
    shares: Floats  # Users × cutoffs: what a unit of gain adds to the mean NDCG.
    audiences: Floats  # The matches that each item is expected to have in the sample.
    pivots: Floats
    cutoffs: tuple[int, ...]
    sampled: float  # The sample's share of all users.

    def outcome(self, prices: Floats) -> Outcome:
        """The outcome of the lists under these prices."""
        priced = _Priced(self, np.column_stack(price_terms(prices, self.pivots)))
        return self._outcome(self.candidates, rank(priced, self.cutoffs[-1]).columns)

    def base_outcome(self) -> Outcome:
        """The outcome of the base scorer's lists."""
        places = np.arange(min(self.cutoffs[-1], len(self.audiences)), dtype=np.int32)
        return self._outcome(self.base_lists, np.where(places < np.diff(self.base_lists.starts)[:, None], places, -1))

    def _outcome(self, runs: Runs, places: Ints) -> Outcome:
        ranks = np.arange(1, places.shape[1] + 1)
        sums = np.zeros((len(self.audiences), 2 + len(self.cutoffs)))
        bands = np.searchsorted(self.cutoffs, ranks)
        add_gains(runs.starts, places, runs.columns, runs.chances, discount(ranks), self.shares, bands, sums)
        # Of the items that will have a match, the share with none in a list; matches come as a Poisson count.
        reached, matched = (-np.expm1(-count / self.sampled).sum() for count in (sums[:, 0], self.audiences))
        return Outcome(sums[:, 1] / self.audiences, sums[:, 2:], max(0.0, float(1 - reached / matched)))


def open_market(
    standard: Standardised,
    base: Product,
    scale: Scale,
    calibrator: Calibrator,
    barred: Sparse,
    cutoffs: tuple[int, ...],
    seed: int,
) -> Market:
    """The market for one set of items."""
    found = survey(standard, base, scale, calibrator, barred, min(cutoffs[-1], base.shape[1]), seed)
    matches = scale.matches[found.user_rows]
    shares = np.column_stack([1 / ideal_dcg(matches + 1, cutoff) for cutoff in cutoffs]) / -np.expm1(-matches).sum()
    return Market(
        candidates=found.candidates,
        base_lists=found.base_lists,
        leans=scale.leans[found.user_rows],
        shares=shares,
        audiences=found.audiences,
        # A price multiplies the height above −pivot, which must be positive for the item's likeliest users.
        pivots=np.maximum(1, 0.1 - found.bars),
        cutoffs=cutoffs,
        sampled=len(found.user_rows) / base.shape[0],
    )
