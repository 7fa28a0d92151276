"""Where the matches stand in the lists. Every accuracy and fairness figure starts from this."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from fairshot.arrays import Flags, Floats, Ints


def discount(ranks: ArrayLike) -> Floats:
    """d(r) = 1 / log2(1 + r)."""
    discounts: Floats = 1 / np.log2(1 + np.asarray(ranks, np.float64))
    return discounts


@dataclass(frozen=True)
class Hits:
    """The listed matches, and how many matches each user and item has, listed or not."""

    user_rows: Ints
    item_rows: Ints
    ranks: Ints
    user_matches: Ints
    item_matches: Ints

    @classmethod
    def among(cls, user_rows: Ints, item_rows: Ints, ranks: Ints) -> "Hits":
        """From a row for each match, with a rank of 0 where it is in no list."""
        listed = ranks > 0
        return cls(user_rows[listed], item_rows[listed], ranks[listed], np.bincount(user_rows), np.bincount(item_rows))

    def gains(self, rows: Ints, count: int, cutoff: int) -> Floats:
        """The discounts of the hits up to the cutoff, summed by `rows`."""
        within = self.ranks <= cutoff
        return np.bincount(rows[within], discount(self.ranks[within]), count).astype(np.float64)


@dataclass(frozen=True)
class MatchTable:
    """Matches as a users × items table, for samples small enough to hold."""

    liked: Flags
    user_matches: Ints
    item_matches: Ints

    @classmethod
    def of(cls, liked: Flags) -> "MatchTable":
        return cls(liked, liked.sum(axis=1), liked.sum(axis=0))

    def hits(self, columns: Ints) -> Hits:
        """The hits of a full list for each user."""
        users, places = np.nonzero(np.take_along_axis(self.liked, columns, axis=1))
        return Hits(users, columns[users, places], places + 1, self.user_matches, self.item_matches)
