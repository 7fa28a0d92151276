"""A data set replayed in rounds, in which a policy learns from nothing but the clicks that its own lists bring."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from fairshot.arrays import Flags, Floats, Ints, Sparse, column_sizes, entry_rows, kept_entries, row_sizes
from fairshot.data.dataset import Dataset
from fairshot.data.ids import Vocabulary
from fairshot.metrics.hits import discount
from fairshot.policy.policy import Policy
from fairshot.ranking import workers
from fairshot.ranking.kernels.pairs import among
from fairshot.reports.evaluation.results import lists_of

_OPENING_ITEMS, _KNOWN_LIKES, _VISITS = 0.5, 0.5, 0.5  # Shares.


@dataclass(frozen=True)
class World:
    """Half of the items are there at the opening, with half of their likes known. The rest arrive with none."""

    data: Dataset
    catalogue: pl.DataFrame  # A row an item.
    arrivals: Ints  # Each item's first round, or -1.
    known: Sparse
    rounds: int
    seed: int

    @classmethod
    def drawn(cls, data: Dataset, catalogue: pl.DataFrame, rounds: int, seed: int) -> World:
        """Items arrive in the first half of the rounds, so that the last still have time to be found."""
        generator = np.random.default_rng([seed, 0])
        likes = data.likes
        opening = generator.random(len(data.items)) < _OPENING_ITEMS
        arrivals = np.where(opening, -1, generator.integers((rounds + 1) // 2, size=len(opening)))
        known = kept_entries(likes, opening[likes.indices] & (generator.random(likes.nnz) < _KNOWN_LIKES))
        return cls(data, catalogue, arrivals, known, rounds, seed)

    def pairs(self, user_rows: Ints, item_rows: Ints) -> pl.DataFrame:
        return pl.DataFrame(
            {"user_id": self.data.users.ids.gather(user_rows), "item_id": self.data.items.ids.gather(item_rows)}
        )

    def opening(self) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The interactions and the catalogue of the first fit."""
        return self.pairs(entry_rows(self.known), self.known.indices), self.catalogue.filter(self.arrivals <= 0)

    def play(self, policy: Policy) -> pl.DataFrame:
        """The figures after each round. Every policy meets the same visitors, who look at the same slots."""
        data = self.data
        k = policy.summary.k
        generator = np.random.default_rng([self.seed, 1])
        clicks = np.zeros(len(data.items))
        first = np.full(len(data.items), self.rounds)
        audiences = column_sizes(data.likes)
        records = []
        for round_ in range(self.rounds):
            visitors = np.flatnonzero((generator.random(len(data.users)) < _VISITS) & (row_sizes(data.likes) > 0))
            lists = lists_of(policy, Vocabulary(data.users.ids.gather(visitors)))
            columns = np.full((len(visitors), k), -1)
            columns[lists.user_rows, lists.ranks - 1] = data.items.rows(lists.items.ids)[lists.item_rows]
            looked = generator.random(columns.shape) < discount(np.arange(1, k + 1))
            users, places = np.nonzero(among(columns, data.likes[visitors]) & looked)
            clicked = columns[users, places]
            clicks += np.bincount(clicked, minlength=len(clicks))
            first[clicked] = np.minimum(first[clicked], round_)
            followed = (self.arrivals >= 0) & (self.arrivals <= round_) & (audiences > 0)
            records.append(
                {"round": round_ + 1, "clicks": clicks.sum()} | self._fates(followed, clicks, first, audiences, round_)
            )
            if round_ + 1 < self.rounds:
                shown = self.pairs(visitors[lists.user_rows], columns[lists.user_rows, lists.ranks - 1]).with_columns(
                    rank=lists.ranks
                )
                arriving = self.catalogue.filter(self.arrivals == round_ + 1)
                policy = policy.updated(
                    items=arriving if arriving.height else None,
                    feedback=self.pairs(visitors[users], clicked),
                    shown=shown if policy.summary.method == "exposure" else None,
                    threads=workers.count(),
                )
        return pl.DataFrame(records)

    def _fates(self, followed: Flags, clicks: Floats, first: Ints, audiences: Ints, round_: int) -> dict[str, float]:
        """Of the items that have arrived and that somebody would like."""
        estimated, true = (values[followed] / max(values[followed].sum(), 1) for values in (clicks, audiences))
        count = max(int(followed.sum()), 1)
        return {
            "new_item_clicks": float(clicks[followed].sum()),
            "never_clicked": float((clicks[followed] == 0).sum() / count),
            "rounds_to_first_click": float((np.minimum(first, round_ + 1) - self.arrivals)[followed].sum() / count),
            "quality_error": float(1 - np.minimum(estimated, true).sum()),
        }
