"""The one top-k engine: exact, in blocks, and the same at any thread count."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import takewhile

import numpy as np
from scipy import sparse

from fairshot.arrays import Floats, Ints, Sparse
from fairshot.errors import FairshotError, require
from fairshot.ranking import workers
from fairshot.ranking.caps import Cap
from fairshot.ranking.kernels.screen import has_vnni, processor_features, screen_span
from fairshot.ranking.kernels.selection import merge_lists, merge_tile, select_rows
from fairshot.ranking.scorer import ITEM_BLOCK, USER_BLOCK, Product, Scorer
from fairshot.ranking.screen import Screen
from fairshot.ranking.ties import Ties

_SCREEN_WIDTHS = range(24, 1025)
_WIDEST_IN_16_BITS = 256
_USERS_CHECKED = 8
_LEAST_SCREENED = 2**32  # Multiplications. A smaller job would never win back the screen's compile time.
_MOST_RESCORED = 0.12
_WIDER = 8  # The screen's tiles have few rows, so they can be this much wider, which saves merges.
_FEWEST_SPANS = 3
_SHORT = 0.6
_ROUNDING = 1e-3
_CAPPED_DEPTH = 2  # Times k.
_OFFERED_BLOCK = 4096
_MOST_DEEP_SLOTS = 2**23


@dataclass(frozen=True)
class Ranked:
    """A list for each user, best first. A short list ends in columns of -1 and scores of -inf."""

    columns: Ints
    scores: Floats
    lengths: Ints

    def within(self, cap: Cap, k: int) -> Ranked:
        """The first k entries of each list that keep to the cap."""
        places = cap.places(self.columns, k)
        columns = np.where(places < 0, -1, np.take_along_axis(self.columns, places, axis=1))
        scores = np.where(places < 0, -np.inf, np.take_along_axis(self.scores, places, axis=1))
        return Ranked(columns, scores, (places >= 0).sum(axis=1, dtype=np.int32))


def merged_lists(first: Ranked, second: Ranked, k: int, cap: Cap | None) -> Ranked:
    """The best k of two lists for each user. An entry that scores -inf is passed over."""
    shape = len(first.columns), first.columns.shape[1] + second.columns.shape[1] if cap else k
    lists = Ranked(np.full(shape, -1, np.int32), np.full(shape, -np.inf, np.float32), np.zeros(shape[0], np.int32))
    merge_lists(first.scores, first.columns, second.scores, second.columns, lists.scores, lists.columns, lists.lengths)
    return lists.within(cap, k) if cap else lists


def rank(
    scorer: Scorer,
    k: int,
    ties: Ties | None = None,
    *,
    user_rows: Ints | None = None,
    excluded: Sparse | None = None,
    device: str | None = None,
) -> Ranked:
    """The best k items for each of `user_rows`, less those in the user's row of `excluded`.

    `ties.users` and `excluded` have a row for each of `user_rows`. `device` names one of PyTorch's to multiply on.
    """
    if k < 1:
        raise FairshotError(f"k must be at least 1, not {k}.")
    rows = np.arange(scorer.shape[0]) if user_rows is None else user_rows
    items = scorer.shape[1]
    keys = ties or Ties.by_position(len(rows), items, 0)
    excluded = _nothing(len(rows), items) if excluded is None else excluded
    if scorer.cap and scorer.cap.most < k and items:
        return _capped(scorer, scorer.cap, min(k, items), keys, rows, excluded, device)
    return _best(scorer, k, keys, rows, excluded, device)


@lru_cache(maxsize=4)
def _nothing(users: int, items: int) -> Sparse:
    """SciPy takes as long to make this as a small job does to run."""
    return sparse.csr_array((users, items))


def _capped(scorer: Scorer, cap: Cap, k: int, keys: Ties, rows: Ints, excluded: Sparse, device: str | None) -> Ranked:
    """From longer lists, and from ever longer ones for the users whose lists the cap leaves short."""
    shape = len(rows), k
    ranked = Ranked(np.empty(shape, np.int32), np.empty(shape, np.float32), np.zeros(len(rows), np.int32))
    short = np.arange(len(rows))
    depth = _CAPPED_DEPTH * k
    while len(short):
        depth = min(depth, scorer.shape[1])
        again = []
        for block in workers.blocks(len(short), max(1, _MOST_DEEP_SLOTS // depth)):
            at = short[block]
            deep = _best(scorer, depth, Ties(keys.users[at], keys.items), rows[at], excluded[at], device)
            kept = deep.within(cap, k)
            ranked.columns[at], ranked.scores[at], ranked.lengths[at] = kept.columns, kept.scores, kept.lengths
            again.append(at[(kept.lengths < k) & (deep.lengths == depth) & (depth < scorer.shape[1])])
        short = np.concatenate(again)
        depth *= 4
    return ranked


def _best(scorer: Scorer, k: int, keys: Ties, rows: Ints, excluded: Sparse, device: str | None) -> Ranked:
    items = scorer.shape[1]
    shape = len(rows), min(k, items)
    ranked = Ranked(np.empty(shape, np.int32), np.empty(shape, np.float32), np.zeros(len(rows), np.int32))
    if device and len(rows) and items:
        return _rank_on(device, scorer, shape[1], keys, rows, excluded)
    if isinstance(scorer, Product) and scorer.offers is not None:
        return _among_offers(scorer, ranked, keys, rows, excluded)
    # A few users' tile fits the cache at a greater width.
    widths = (
        ITEM_BLOCK * max(times, 4 * k // ITEM_BLOCK) for times in (USER_BLOCK // 2 // max(len(rows), 1) or 1, _WIDER)
    )
    spans, wide_spans = (workers.blocks(items, width) for width in widths)
    order, bounds = _longest_first(scorer, len(rows), spans)
    if order is not None and isinstance(scorer, Product):
        scorer = scorer.for_items(order)
        excluded = excluded[:, order]
        keys = Ties(keys.users, keys.items[order])
    starts = excluded.indptr.astype(np.int64)
    excluded_columns = excluded.indices.astype(np.int32, copy=False)

    def open_spans(block: slice, screened: bool) -> Iterator[slice]:
        """Up to the first in which no item is long enough to enter any of these lists."""
        if order is None or not isinstance(scorer, Product):
            return iter(wide_spans if screened else spans)
        lengths = np.linalg.norm(scorer.users[rows[block]].astype(np.float64), axis=1)
        reachable = takewhile(lambda at: np.any(lengths * bounds[at] >= ranked.scores[block, -1]), range(len(spans)))
        return (spans[at] for at in reachable)

    def rank_block(block: slice, screen: Screen | None) -> int:
        """Fill in some users' lists; return how many exact scores the screen needed."""
        lists = ranked.scores[block], ranked.columns[block], ranked.lengths[block]
        ranked.scores[block], ranked.columns[block], ranked.lengths[block] = -np.inf, -1, 0
        rules = starts[block.start : block.stop + 1], excluded_columns, keys.users[block], keys.items
        if screen and isinstance(scorer, Product):
            users = screen.users(scorer.users[rows[block]])
            return sum(
                screen_span(users, screen.items, span.start, span.stop, *rules, *lists)
                for span in open_spans(block, screened=True)
            )
        tiles = scorer.tiles(rows[block])
        for span in open_spans(block, screened=False):
            merge_tile(tiles(span), span.start, *rules, *lists)
        return 0

    blocks = workers.blocks(len(rows), USER_BLOCK)
    screen = _screen_for(scorer, len(rows), k)
    # The first block shows whether the screen rules out enough, as it may not where the scores lie close together.
    if screen:
        rescored = rank_block(blocks[0], screen)
        checked = slice(0, min(_USERS_CHECKED, len(rows)))
        screened, columns = ranked.scores[checked].copy(), ranked.columns[checked].copy()
        rank_block(checked, None)
        # It is trusted only where it agrees with plain products, as its instructions differ between processors.
        if agrees := _agree(screened, ranked.scores[checked]):
            ranked.scores[checked], ranked.columns[checked] = screened, columns
            blocks.pop(0)
        if not agrees or rescored > _MOST_RESCORED * USER_BLOCK * items:
            screen = None
    workers.each(lambda block: rank_block(block, screen), blocks)
    if order is not None:
        ranked.columns[:] = np.r_[order, -1][ranked.columns]
    return ranked


def _agree(screened: Floats, exact: Floats) -> bool:
    """But for float32's rounding."""
    filled = np.isfinite(exact)
    tolerance = 1e-4 * np.abs(exact).max(axis=1, where=filled, initial=0, keepdims=True)
    gaps = np.abs(np.subtract(screened, exact, where=filled, out=np.zeros_like(exact)))
    return bool(np.array_equal(filled, np.isfinite(screened)) and (gaps <= tolerance).all())


def _among_offers(scorer: Product, ranked: Ranked, keys: Ties, rows: Ints, excluded: Sparse) -> Ranked:
    """It costs by the pairs that are offered, whatever the number of items."""
    ranked.scores[:], ranked.columns[:] = -np.inf, -1
    starts = excluded.indptr.astype(np.int64)
    excluded_columns = excluded.indices.astype(np.int32, copy=False)

    def rank_block(block: slice) -> None:
        some = scorer.for_users(rows[block])
        assert some.offers is not None
        select_rows(
            (some.offers.indptr.astype(np.int64), some.offers.indices.astype(np.int32), some.at(some.offers)),
            starts[block.start : block.stop + 1],
            excluded_columns,
            keys.users[block],
            keys.items,
            ranked.scores[block],
            ranked.columns[block],
            ranked.lengths[block],
        )

    workers.each(rank_block, workers.blocks(len(rows), _OFFERED_BLOCK))
    return ranked


def _longest_first(scorer: Scorer, users: int, spans: list[slice]) -> tuple[Ints | None, Floats]:
    """The items by falling length, and a bound on the length in each span, where lengths differ enough to pay.

    A score is at most the product of the two lengths, and popular items' vectors are often far longer than the rest.
    """
    if not isinstance(scorer, Product) or not scorer.is_dense or len(spans) < _FEWEST_SPANS or users < USER_BLOCK:
        return None, np.zeros(0)
    lengths = np.sqrt(np.einsum("ij,ij->i", scorer.items, scorer.items, dtype=np.float64))
    if np.median(lengths) > _SHORT * np.quantile(lengths, 0.99):
        return None, np.zeros(0)
    order = np.argsort(-lengths, kind="stable")
    return order, (1 + _ROUNDING) * lengths[order[[span.start for span in spans]]]


def _rank_on(device: str, scorer: Scorer, k: int, ties: Ties, rows: Ints, excluded: Sparse) -> Ranked:
    require("torch", "neural")
    from fairshot.ranking.on_device import shortlists

    if not isinstance(scorer, Product) or scorer.terms or scorer.offers is not None:
        raise FairshotError("--device ranks dense vectors, and this scorer has sparse terms. Leave it out.")
    columns, scores = shortlists(scorer, rows, excluded, k, device)
    ranked = Ranked(columns[:, :k].copy(), scores[:, :k].copy(), np.full(len(rows), k, np.int32))
    if len(open_ := np.flatnonzero((scores[:, 1:] == scores[:, :-1]).any(axis=1) | (scores[:, k - 1] == -np.inf))):
        again = _best(scorer, k, Ties(ties.users[open_], ties.items), rows[open_], excluded[open_], None)
        ranked.columns[open_], ranked.scores[open_], ranked.lengths[open_] = again.columns, again.scores, again.lengths
    return ranked


def _screen_for(scorer: Scorer, users: int, k: int) -> Screen | None:
    """A screen for a large dense job with short lists. With AVX-512 but no VNNI, BLAS is as fast as the screen."""
    if not isinstance(scorer, Product) or not scorer.is_dense or users < 4 * USER_BLOCK:
        return None
    items, width = scorer.items.shape
    suits = width in _SCREEN_WIDTHS and k <= _MOST_RESCORED * items / 3 and users * items * width >= _LEAST_SCREENED
    if not suits or not (has_vnni() or processor_features() & {"+avx2", "+avx512f"} == {"+avx2"}):
        return None
    return Screen.of(scorer.items, 4 if has_vnni() or width > _WIDEST_IN_16_BITS else 2)
