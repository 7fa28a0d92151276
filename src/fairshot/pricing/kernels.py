"""The two hot loops of a round of pricing."""

import numpy as np

from fairshot.arrays import Floats, Ints
from fairshot.ranking.kernels.jit import kernel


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
