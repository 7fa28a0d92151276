"""Scorers whose scores are already worked out, for samples small enough to hold."""

from dataclasses import dataclass

import numpy as np

from fairshot.arrays import Floats, Ints
from fairshot.ranking import workers
from fairshot.ranking.caps import Cap
from fairshot.ranking.scorer import USER_BLOCK, Product, Tiles


@dataclass(frozen=True)
class ScoreTable:
    """A row of scores for each user."""

    scores: Floats
    cap: Cap | None = None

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
    cap = None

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
    """A scorer's scores, worked out once for a job that ranks them many times: table × `factors` + `added`."""

    table: Floats
    added: Product
    factors: Floats | None = None

    @classmethod
    def of(cls, scorer: Product) -> Stored:
        blocks = workers.blocks(scorer.shape[0], USER_BLOCK)
        tiles = workers.each(lambda block: scorer.tiles(np.arange(block.start, block.stop))(slice(None)), blocks)
        return cls(np.vstack(tiles), Product(scorer.users[:, :0], scorer.items[:, :0], cap=scorer.cap))

    @property
    def shape(self) -> tuple[int, int]:
        return self.added.shape

    @property
    def cap(self) -> Cap | None:
        return self.added.cap

    def tiles(self, user_rows: Ints) -> Tiles:
        added = self.added.tiles(user_rows)

        def tile(items: slice) -> Floats:
            scores = np.ascontiguousarray(self.table[user_rows, items])
            if self.factors is not None:
                scores *= self.factors[items]
            return np.add(scores, added(items), out=scores)

        return tile

    def scaled(self, *, items: Floats) -> Stored:
        return Stored(self.table, self.added.scaled(items=items), items)

    def plus(self, users: Floats, items: Floats) -> Stored:
        return Stored(self.table, self.added.plus(users, items), self.factors)

    def for_items(self, rows: Ints) -> Stored:
        return Stored(self.table.take(rows, axis=1), self.added.for_items(rows))

    def transposed(self) -> Stored:
        return Stored(np.ascontiguousarray(self.table.T), self.added.transposed())
