"""The two hot loops of a round of pricing."""

import numpy as np

from fairshot.arrays import Floats, Ints
from fairshot.ranking.kernels.jit import kernel


@kernel
def price_candidates(
    starts: Ints, ends: Ints, leans: Floats, columns: Ints, scores: Floats, terms: Floats, tile: Floats
) -> None:
    """Write each user's priced scores to the front of their row. `terms` is items × (factor, shift, pull)."""
    for user in range(len(tile)):
        first = np.uint64(starts[user])
        lean = leans[user]
        for at in range(np.uint64(ends[user] - starts[user])):
            item = np.uint32(columns[first + at])
            tile[user, at] = terms[item, 0] * scores[first + at] + terms[item, 1] + terms[item, 2] * lean


@kernel
def add_gains(
    starts: Ints,
    places: Ints,
    columns: Ints,
    chances: Floats,
    discounts: Floats,
    shares: Floats,
    bands: Ints,
    sums: Floats,
) -> None:
    """Add each listed candidate's expected hit and gain, a count, and its NDCG at each cutoff to its item's `sums`.

    `shares` is users × cutoffs, 1 / ideal DCG. `bands` gives the first cutoff that each rank counts for.
    """
    for user in range(len(places)):
        for rank in range(places.shape[1]):
            if places[user, rank] < 0:
                break
            at = np.uint64(starts[user] + places[user, rank])
            item = np.uint32(columns[at])
            gain = chances[at] * discounts[rank]
            sums[item, 0] += chances[at]
            sums[item, 1] += gain
            sums[item, 2] += 1
            for band in range(np.uint64(bands[rank]), np.uint64(shares.shape[1])):
                sums[item, np.uint64(3) + band] += gain * shares[user, band]
