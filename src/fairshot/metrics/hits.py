"""Where the matches stand in the lists. Every accuracy and fairness figure starts from this."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from fairshot.arrays import Floats, Ints


def discount(ranks: ArrayLike) -> Floats:
    """d(r) = 1 / log2(1 + r)."""
    discounts: Floats = 1 / np.log2(1 + np.asarray(ranks, np.float64))
    return discounts


# What a hit is worth by its rank: as in NDCG, recall and reciprocal rank (Zhu et al., footnote 1).
GAINS: dict[str, Callable[[Ints], Floats]] = {
    "log": discount,
    "recall": lambda ranks: np.ones(len(ranks)),
    "reciprocal": lambda ranks: 1 / ranks,
}


@dataclass(frozen=True)
class Hits:
    """The listed matches, and how many matches each user and item has, listed or not."""

    user_rows: Ints
    item_rows: Ints
    ranks: Ints
    user_matches: Ints
    item_matches: Ints

    @classmethod
    def among(cls, user_rows: Ints, item_rows: Ints, ranks: Ints) -> Hits:
        """From a row for each match, with a rank of 0 where it is in no list."""
        listed = ranks > 0
        return cls(user_rows[listed], item_rows[listed], ranks[listed], np.bincount(user_rows), np.bincount(item_rows))

    def gains(self, rows: Ints, count: int, cutoff: int, gain: str = "log") -> Floats:
        """The gains of the hits up to the cutoff, summed by `rows`."""
        within = self.ranks <= cutoff
        return np.bincount(rows[within], GAINS[gain](self.ranks[within]), count).astype(np.float64)
