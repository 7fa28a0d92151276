"""The hot loops of calibration and pricing."""

from typing import Any

import numpy as np

from fairshot.arrays import Floats, Ints
from fairshot.ranking.kernels.jit import helper, kernel, loose_kernel


@kernel
def price_candidates(
    starts: Ints, leans: Floats, columns: Ints, scores: Floats, draws: Floats, terms: Floats, tile: Floats
) -> None:
    """Write each user's priced scores to the front of their row. `terms` is items × (factor, shift, pull)."""
    for user in range(len(tile)):
        first = np.uint64(starts[user])
        for place in range(np.uint64(starts[user + 1] - starts[user])):
            at = first + place
            item = np.uint32(columns[at])
            tile[user, place] = terms[item, 0] * scores[at] + terms[item, 1] * draws[at] + terms[item, 2] * leans[user]


@kernel
def add_gains(
    starts: Ints,
    places: Ints,
    pairs: tuple[Ints, Floats],
    by_rank: tuple[Floats, Ints],
    by_user: tuple[Floats, Ints, Floats],
    sums: Floats,
) -> None:
    """Add each listed pair to its item's row of `sums`. `places` are in each user's run of pairs.

    A row has the chances, the gains, the exposure, NDCG at each cutoff before k, and NDCG at k by group of users.
    A rank has its discount and the first cutoff that it counts for. A user has 1 / ideal DCG by cutoff, a group,
    and visits.
    """
    columns, chances = pairs
    discounts, bands = by_rank
    weights, groups, visits = by_user
    last = np.uint64(weights.shape[1] - 1)
    for user in range(len(places)):
        own_group = np.uint64(3) + last + np.uint64(groups[user])
        for rank in range(places.shape[1]):
            if places[user, rank] < 0:
                break
            at = np.uint64(starts[user] + places[user, rank])
            item = np.uint32(columns[at])
            hits = chances[at] * visits[user]
            gain = hits * discounts[rank]
            sums[item, 0] += hits
            sums[item, 1] += gain
            sums[item, 2] += discounts[rank] * visits[user]
            sums[item, own_group] += gain * weights[user, last]
            for band in range(np.uint64(bands[rank]), last):
                sums[item, np.uint64(3) + band] += gain * weights[user, band]


@helper
def _log(value: float) -> float:
    """To about 1e-7, by steps that vectorise, as the library's does not."""
    bits = np.float32(value).view(np.int32) - np.int32(0x3F3504F3)  # From the root of a half.
    mantissa = np.int32((bits & 0x007FFFFF) + 0x3F3504F3).view(np.float32)
    ratio = (mantissa - np.float32(1)) / (mantissa + np.float32(1))
    square = ratio * ratio
    series = np.float32(2) + square * (np.float32(2 / 3) + square * (np.float32(2 / 5) + square * np.float32(2 / 7)))
    return np.float32(np.int32(bits) >> 23) * np.float32(0.6931471805599453) + ratio * series  # type: ignore[return-value]


@helper
def _exp(value: float) -> float:
    """The same for a value within ±30."""
    twos = np.floor(np.float32(value) * np.float32(1.4426950408889634) + np.float32(0.5))
    rest = np.float32(value) - twos * np.float32(0.6931471805599453)
    series = np.float32(1 / 24) + rest * (np.float32(1 / 120) + rest * np.float32(1 / 720))
    series = np.float32(1) + rest * (
        np.float32(1) + rest * (np.float32(0.5) + rest * (np.float32(1 / 6) + rest * series))
    )
    return series * np.int32((np.int32(twos) + 127) << 23).view(np.float32)  # type: ignore[no-any-return]


@helper
def _asinh(value: float) -> float:
    size = abs(np.float32(value))
    return np.copysign(_log(size + np.sqrt(size * size + np.float32(1))), np.float32(value))  # type: ignore[no-any-return]


@loose_kernel
def fill_basis(scores: Floats, basis: Floats) -> None:
    """The calibrator's three functions of each score, as rows."""
    for at in range(len(scores)):
        score = scores[at]
        basis[0, at] = np.float32(0.3) * score
        basis[1, at] = _asinh(score)
        basis[2, at] = _asinh(np.float32(4) * score)


@loose_kernel
def sigmoid(logits: Floats) -> None:
    """In place, on a flat array."""
    for at in range(len(logits)):
        logit: Any = logits[at]
        logit = np.float32(30) if logit > np.float32(30) else logit
        logit = np.float32(-30) if logit < np.float32(-30) else logit
        logits[at] = np.float32(1) / (np.float32(1) + _exp(-logit))
