"""Accuracy, as users see it."""

import numpy as np

from fairshot.arrays import Floats, Ints
from fairshot.metrics.hits import Hits, discount


def ideal_dcg(matches: Floats | Ints, cutoff: int) -> Floats:
    """The DCG of a list that opens with min(cutoff, matches) hits. A fraction of a match counts as that fraction."""
    most = min(cutoff, int(matches.max(initial=0)) + 1)
    return np.interp(matches, np.arange(most + 1), np.r_[0, np.cumsum(discount(np.arange(1, most + 1)))])


def ndcg(hits: Hits, cutoff: int) -> Floats:
    """NDCG@cutoff of each user with a match: Σ d(rank) over their hits, over the ideal. With no list it is 0."""
    matched = hits.user_matches > 0
    gains = hits.gains(hits.user_rows, len(matched), cutoff)
    return gains[matched] / ideal_dcg(hits.user_matches[matched], cutoff)
