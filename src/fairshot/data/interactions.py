"""Tables of (user, item) pairs: interactions, holdout, truth and exclusions."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from fairshot.arrays import Flags, Sparse, pairs_matrix
from fairshot.data.ids import Vocabulary
from fairshot.data.tables import Reader, Source
from fairshot.errors import FairshotError


@dataclass(frozen=True)
class Pairs:
    """The rows of such a table, and which of them are likes."""

    name: str
    user_ids: pl.Series
    item_ids: pl.Series
    liked: Flags

    def likes(self) -> "Pairs":
        """The rows that are likes."""
        return self.where(self.liked)

    def where(self, kept: Flags) -> "Pairs":
        """Some of the rows."""
        if kept.all():
            return self
        return Pairs(self.name, self.user_ids.filter(kept), self.item_ids.filter(kept), self.liked[kept])

    def matrix(self, users: Vocabulary, items: Vocabulary) -> Sparse:
        """A 1 for each pair of a known user and a known item. A repeated pair counts once."""
        user_rows, item_rows = users.rows(self.user_ids), items.rows(self.item_ids)
        known = (user_rows >= 0) & (item_rows >= 0)
        return pairs_matrix(user_rows[known], item_rows[known], (len(users), len(items)))


def read_interactions(reader: Reader, source: Source, label: str) -> Pairs:
    """Read pairs. Where there are ratings or weights, a like is one above 0, or from `min_rating` up."""
    table = reader.read(source, label, reader.user, reader.item)
    liked = np.ones(table.frame.height, bool)
    if column := table.find(reader.value):
        values = table.numbers(column)
        liked = values > 0 if reader.min_rating is None else values >= reader.min_rating
        if not liked.any():
            raise FairshotError(f"{table.name} has no likes: the highest value in {column} is {values.max():g}.")
    return Pairs(table.name, table.ids(reader.user), table.ids(reader.item), liked)


def read_exclusions(reader: Reader, source: Source) -> Pairs:
    """Read pairs that may not be listed, whatever their ratings."""
    table = reader.read(source, "exclusions", reader.user, reader.item, may_be_empty=True)
    return Pairs(table.name, table.ids(reader.user), table.ids(reader.item), np.zeros(table.frame.height, bool))
