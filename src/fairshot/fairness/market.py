"""What lists are expected to give under any prices, worked out on a sample of users and their candidates."""

from dataclasses import dataclass

import numpy as np

from fairshot.arrays import Floats, Ints, Sparse, sample
from fairshot.fairness.calibration import Calibrator, Standardised
from fairshot.fairness.market_kernels import add_gains, price_candidates
from fairshot.fairness.pricing import Scale, price_terms
from fairshot.metrics.hits import discount
from fairshot.metrics.ndcg import ideal_dcg
from fairshot.ranking import workers
from fairshot.ranking.engine import rank
from fairshot.ranking.scorer import USER_BLOCK, Product, Table, Tiles

# A user's candidates are their best 2k items, and those for which they are among three times a fair share of users.
_OWN_REACH, _ITEM_REACH = 2, 3
_USERS_FOR_A_BAR = 32
_SLOTS_AN_ITEM = 200
_FEWEST_USERS = 8192
_MOST_CANDIDATES = 2**24
_TILE_CELLS = 2**22


@dataclass(frozen=True)
class Outcome:
    """What one set of lists is expected to give each item."""

    hits: Floats
    mdg: Floats
    ndcg: Floats  # Items × cutoffs: each item's part in the mean NDCG.
    zero_share: float


@dataclass(frozen=True)
class Candidates:
    """A run of items for each user, with the chance that they like each."""

    starts: Ints
    columns: Ints
    chances: Floats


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
            first, last, market.leans[user_rows], market.candidates.columns, market.scores, self.terms, tile
        )
        return lambda places: np.ascontiguousarray(tile[:, places])


@dataclass(frozen=True)
class Market:
    """The sampled users' candidates, and the lists that the base scorer gives those users."""

    candidates: Candidates
    scores: Floats  # The candidates', on the common scale.
    base_lists: Candidates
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
        places = np.arange(self.cutoffs[-1], dtype=np.int32)
        return self._outcome(self.base_lists, np.where(places < np.diff(self.base_lists.starts)[:, None], places, -1))

    def _outcome(self, runs: Candidates, places: Ints) -> Outcome:
        ranks = np.arange(1, places.shape[1] + 1)
        sums = np.zeros((len(self.audiences), 2 + len(self.cutoffs)))
        bands = np.searchsorted(self.cutoffs, ranks)
        add_gains(runs.starts, places, runs.columns, runs.chances, discount(ranks), self.shares, bands, sums)
        # Of the items that will have a match, the share with none in a list; matches come as a Poisson count.
        reached, matched = (-np.expm1(-count / self.sampled).sum() for count in (sums[:, 0], self.audiences))
        return Outcome(sums[:, 0], sums[:, 1] / self.audiences, sums[:, 2:], max(0.0, float(1 - reached / matched)))


def open_market(
    standard: Standardised,
    base: Product,
    scale: Scale,
    calibrator: Calibrator,
    barred: Sparse,
    cutoffs: tuple[int, ...],
    seed: int,
) -> Market:
    """Sample users, enough for each item's expected MDG to be steady, and find their candidates."""
    users, items = standard.scorer.shape
    k = min(cutoffs[-1], items)
    enough = min(max(_FEWEST_USERS, _SLOTS_AN_ITEM * items // k), _MOST_CANDIDATES // ((_OWN_REACH + _ITEM_REACH) * k))
    rows = sample(np.arange(users), max(enough, 1), seed)
    # Users with like numbers of candidates share a block, so that little of a tile is padding.
    rows = rows[np.argsort(scale.leans[rows], kind="stable")]
    block_size = min(USER_BLOCK, max(16, _TILE_CELLS // items))

    def scaled(block_rows: Ints) -> tuple[Floats, Floats, Floats]:
        """The standardised scores, the same on the common scale, and how readily a price would list each."""
        standardised = standard.scorer.table(block_rows)
        scores = scale.slopes[block_rows, None] * (standardised - scale.ends[block_rows, None])
        return standardised, scores, scores + 0.5 * scale.leans[block_rows, None]

    probes = sample(rows, max(1, _USERS_FOR_A_BAR * items // (_ITEM_REACH * k)), seed)
    depth = int(np.clip(_ITEM_REACH * k * len(probes) // items, 1, len(probes)))
    best = np.full((items, depth), -np.inf, np.float32)
    for block in workers.blocks(len(probes), 4 * block_size):
        best = np.partition(np.hstack([best, scaled(probes[block])[2].T]), -depth, axis=1)[:, -depth:]
    bars = best.min(axis=1)

    def of_block(block: slice) -> tuple[Floats | Ints, ...]:
        block_rows = rows[block]
        standardised, scores, readiness = scaled(block_rows)
        chances, closed = (
            calibrator.chances(standardised, standard.traits[block_rows], standard.standings),
            barred[block_rows],
        )
        chances[closed.nonzero()] = 0
        wanted = readiness >= bars
        own = rank(Table(scores), _OWN_REACH * k, barred=closed).columns
        wanted[np.nonzero(own >= 0)[0], own[own >= 0]] = True
        wanted[closed.nonzero()] = False
        cells = np.flatnonzero(wanted)
        lists = rank(base, k, user_rows=block_rows, barred=closed)
        listed = lists.columns >= 0
        return (
            np.bincount(cells // items, minlength=len(wanted)), (cells % items).astype(np.int32), chances.take(cells), scores.take(cells),
            lists.lengths, lists.columns[listed], np.take_along_axis(chances, lists.columns, axis=1)[listed],
            chances.sum(axis=0, dtype=np.float64)[None],
        )  # fmt: skip

    parts = zip(*workers.each(of_block, workers.blocks(len(rows), block_size)), strict=True)
    sizes, columns, chances, scores, lengths, base_columns, base_chances, audiences = map(np.concatenate, parts)
    matches = scale.matches[rows]
    shares = np.column_stack([1 / ideal_dcg(matches + 1, cutoff) for cutoff in cutoffs]) / -np.expm1(-matches).sum()
    return Market(
        candidates=Candidates(np.r_[0, np.cumsum(sizes)], columns, chances),
        scores=scores,
        base_lists=Candidates(np.r_[0, np.cumsum(lengths, dtype=np.int64)], base_columns, base_chances),
        leans=scale.leans[rows],
        shares=shares,
        audiences=audiences.sum(axis=0) + 1e-12,
        # A price must raise an item's score for its likeliest users, however low they rate it.
        pivots=np.maximum(1, 0.1 - bars),
        cutoffs=cutoffs,
        sampled=len(rows) / users,
    )
