"""Scorers whose scores are already worked out, for samples small enough to hold."""

from dataclasses import dataclass

import numpy as np

from fairshot.arrays import Floats, Ints
from fairshot.ranking import workers
from fairshot.ranking.scorer import USER_BLOCK, Product, Tiles


@dataclass(frozen=True)
class Table:
    """A row of scores for each user."""

    scores: Floats

    @property
    def shape(self) -> tuple[int, int]:
        return self.scores.shape[0], self.scores.shape[1]

    def tiles(self, user_rows: Ints) -> Tiles:
        return lambda items: np.ascontiguousarray(self.scores[user_rows, items], np.float32)


@dataclass(frozen=True)
class Ragged:
    """A run of scores for each user. Its columns are places in the run. Users are asked for in order."""

    starts: Ints
    scores: Floats

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.starts) - 1, int(np.diff(self.starts).max(initial=1))

    def tiles(self, user_rows: Ints) -> Tiles:
        starts = self.starts[user_rows[0] : user_rows[-1] + 2]
        sizes = np.diff(starts)
        tile = np.full((len(sizes), sizes.max(initial=1)), np.nan, np.float32)
        tile[np.arange(tile.shape[1]) < sizes[:, None]] = self.scores[starts[0] : starts[-1]]
        return lambda places: np.ascontiguousarray(tile[:, places])


@dataclass(frozen=True)
class Stored:
    """A scorer's scores, worked out once and kept both ways round, for a job that ranks them many times over."""

    tables: tuple[Floats, Floats]
    added: Product

    @classmethod
    def of(cls, scorer: Product) -> Stored:
        table = np.vstack(
            workers.each(
                lambda block: scorer.tiles(np.arange(block.start, block.stop))(slice(None)),
                workers.blocks(scorer.shape[0], USER_BLOCK),
            )
        )
        return cls((table, np.ascontiguousarray(table.T)), Product(scorer.users[:, :0], scorer.items[:, :0]))

    @property
    def shape(self) -> tuple[int, int]:
        return self.added.shape

    def tiles(self, user_rows: Ints) -> Tiles:
        added = self.added.tiles(user_rows)
        return lambda items: np.add(tile := added(items), self.tables[0][user_rows, items], out=tile)

    def plus(self, users: Floats, items: Floats) -> Stored:
        return Stored(self.tables, self.added.plus(users, items))

    def transposed(self) -> Stored:
        return Stored(self.tables[::-1], self.added.transposed())
