"""A data set replayed in rounds, in which a recommender learns from nothing but the clicks that its own lists bring."""

from dataclasses import dataclass
from datetime import date, timedelta
from typing import Protocol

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

_NEW_ITEMS, _KNOWN_LIKES, _VISITS = 0.3, 0.5, 0.5  # Shares.


class Recommender(Protocol):
    """Users and items are the world's rows, and an empty slot is -1."""

    def lists(self, visitors: Ints, round_: int) -> Ints:
        """Visitors × slots."""

    def learn(self, visitors: Ints, lists: Ints, clicked: Flags, round_: int) -> None:
        """Take in a round's lists, and which of their slots were clicked."""


@dataclass(frozen=True)
class World:
    """The old items are there at the opening, with half of their likes known. The new ones arrive with none."""

    data: Dataset
    catalogue: pl.DataFrame  # A row an item.
    arrivals: Ints  # Each item's first round, or -1.
    half_lives: Floats  # Of each item's appeal, in rounds.
    known: Sparse
    rounds: int
    seed: int

    @classmethod
    def drawn(cls, data: Dataset, catalogue: pl.DataFrame, rounds: int, seed: int, arrivals: int, fade: float) -> World:
        """New items arrive over the first `arrivals` rounds. Half-lives lie around `fade`, unless that is 0."""
        generator = np.random.default_rng([seed, 0])
        likes = data.likes
        old = generator.random(len(data.items)) >= _NEW_ITEMS
        known = kept_entries(likes, old[likes.indices] & (generator.random(likes.nnz) < _KNOWN_LIKES))
        firsts = np.where(old, -1, generator.integers(arrivals, size=len(old)))
        return cls(data, catalogue, firsts, (fade or np.inf) * generator.lognormal(size=len(old)), known, rounds, seed)

    def pairs(self, user_rows: Ints, item_rows: Ints) -> pl.DataFrame:
        return pl.DataFrame(
            {"user_id": self.data.users.ids.gather(user_rows), "item_id": self.data.items.ids.gather(item_rows)}
        )

    def opening(self) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The interactions and the catalogue of the first fit."""
        return self.pairs(entry_rows(self.known), self.known.indices), self.catalogue.filter(self.arrivals <= 0)

    def play(self, recommender: Recommender) -> pl.DataFrame:
        """The figures after each round. Every recommender meets the same visitors, who look at the same slots."""
        data = self.data
        generator = np.random.default_rng([self.seed, 1])
        clicks = np.zeros(len(data.items))
        first = np.full(len(data.items), self.rounds)
        audiences = column_sizes(data.likes)
        records = []
        for round_ in range(self.rounds):
            visitors = np.flatnonzero((generator.random(len(data.users)) < _VISITS) & (row_sizes(data.likes) > 0))
            lists = recommender.lists(visitors, round_)
            appeal = np.exp2(-(round_ - np.maximum(self.arrivals, 0)) / self.half_lives)
            looked = generator.random(lists.shape) < discount(np.arange(1, lists.shape[1] + 1)) * appeal[lists]
            clicked = among(lists, data.likes[visitors]) & looked
            items = lists[clicked]
            clicks += np.bincount(items, minlength=len(clicks))
            first[items] = np.minimum(first[items], round_)
            followed = (self.arrivals >= 0) & (self.arrivals <= round_) & (audiences > 0)
            records.append(
                {"round": round_ + 1, "clicks": clicks.sum()} | self._fates(followed, clicks, first, audiences, round_)
            )
            if round_ + 1 < self.rounds:
                recommender.learn(visitors, lists, clicked, round_)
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


@dataclass
class Updated:
    """A policy that is updated after each round, with its impressions and the items that arrive."""

    world: World
    policy: Policy

    def lists(self, visitors: Ints, round_: int) -> Ints:
        data = self.world.data
        lists = lists_of(self.policy, Vocabulary(data.users.ids.gather(visitors)))
        columns = np.full((len(visitors), self.policy.summary.k), -1)
        columns[lists.user_rows, lists.ranks - 1] = data.items.rows(lists.items.ids)[lists.item_rows]
        return columns

    def learn(self, visitors: Ints, lists: Ints, clicked: Flags, round_: int) -> None:
        world = self.world
        users, places = np.nonzero(lists >= 0)
        shown = world.pairs(visitors[users], lists[users, places])
        arriving = world.catalogue.filter(world.arrivals == round_ + 1)
        self.policy = self.policy.updated(
            items=arriving if arriving.height else None,
            shown=shown.with_columns(rank=places + 1, clicked=clicked[users, places]),
            as_of=date(2000, 1, 1) + timedelta(days=round_),
            threads=workers.count(),
        )
