"""A fitted policy, and all that can be asked of it."""

import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

import polars as pl

from fairshot import progress as bars
from fairshot.data.interactions import Ids
from fairshot.data.vectors import VectorSource
from fairshot.io.files import refuse_overwriting
from fairshot.io.forks import ForkSafe
from fairshot.io.frames import FrameKind, as_kind, kind_of
from fairshot.io.output import format_of, write_table
from fairshot.io.reader import Location, Reader, Reading, Source
from fairshot.policy import storage
from fairshot.policy.batch import Batch, Served
from fairshot.policy.contents import Contents
from fairshot.policy.explain import Explanation, explain
from fairshot.policy.export import Exported, export
from fairshot.policy.news import News
from fairshot.policy.update import updated
from fairshot.ranking import workers


class Policy(Contents, ForkSafe):
    """Fair scores for a pool of items. Make one with `fairshot.fit` or `fairshot.load`."""

    def __repr__(self) -> str:
        return f"<Policy: {self.summary.method}, {len(self.users):,} users, {self.summary.pool_items:,} items>"

    @property
    def base(self) -> Policy:
        """The same policy with the base scorer's lists, to compare with."""
        model = self.parts[0]
        summary = self.summary.changed(
            method="none",
            settings=model.model_dump() if model else {},
            notes=[],
            repaired=False,
            expected=None,
            holdout=None,
            frontier=[],
        )
        return replace(self, scorer=self.base_scorer, summary=summary, memory={}, prices=0 * self.prices)

    def recommend(
        self,
        users: Ids | None = None,
        *,
        k: int | None = None,
        candidates: Ids | None = None,
        exclude: Source | None = None,
        frame: FrameKind | None = None,
        threads: int | None = None,
        device: str | None = None,
        progress: bool = True,
        **reading: Unpack[Reading],
    ) -> Any:
        """The lists, as `user_id, item_id, rank, score`; with a `fallback` column if any is the average user's.

        `users` and `candidates` are tables or lists of ids. `exclude` is a table of pairs never to list.
        The result is the kind of data frame that this call or `fit` was given, or that `frame` names; else Polars'.
        """
        with workers.using(threads), bars.showing(progress):
            batch = Batch(self, Reader(**reading), users, k, candidates, exclude)
            for note in batch.served.notes:
                warnings.warn(note, stacklevel=3)
            kind = frame or kind_of(users) or kind_of(candidates) or kind_of(exclude) or self.frame_kind
            return as_kind(pl.concat(batch.blocks(device)), kind)

    def write(
        self,
        path: Location,
        users: Ids | None = None,
        *,
        k: int | None = None,
        candidates: Ids | None = None,
        exclude: Source | None = None,
        threads: int | None = None,
        device: str | None = None,
        progress: bool = True,
        **reading: Unpack[Reading],
    ) -> Served:
        """Write the lists of `recommend` in the format that the name ends in, a block at a time."""
        format_of(Path(path))
        refuse_overwriting([Path(path)], [users, candidates, exclude])
        with workers.using(threads), bars.showing(progress):
            batch = Batch(self, Reader(**reading), users, k, candidates, exclude)
            batch.served.notes += write_table(batch.blocks(device), Path(path))
        return batch.served

    def explain(self, user: str | int, item: str | int) -> Explanation:
        """Where the item stands for the user in the base lists and in the fair ones, and what moved it."""
        with workers.using(1):
            return explain(self, str(user), str(item))

    def export(self, out: Location, *, width: int | None = None, threads: int | None = None) -> Exported:
        """Write the policy as plain vectors for an inner-product index, at most `width` wide."""
        with workers.using(threads):
            return export(self, Path(out), width)

    def updated(
        self,
        *,
        items: Source | None = None,
        item_vectors: VectorSource | None = None,
        user_vectors: VectorSource | None = None,
        retire: Ids | None = None,
        restore: Ids | None = None,
        feedback: Source | None = None,
        shown: Source | None = None,
        semantic: str | None = None,
        threads: int | None = None,
        progress: bool = True,
        **reading: Unpack[Reading],
    ) -> Policy:
        """A new policy that has taken these changes in. `fairshot.update` does the same to a saved one."""
        if reading.get("min_rating") is None:
            reading["min_rating"] = self.summary.min_rating
        news = News(items, item_vectors, user_vectors, retire, restore, feedback, shown, semantic)
        with workers.using(threads), bars.showing(progress):
            return updated(self, Reader(**reading), news)

    def save(self, path: Location) -> None:
        """Save to a folder. A policy that is already there stays whole until this one is."""
        storage.save(self, Path(path))


def load(path: Location) -> Policy:
    """Open a saved policy."""
    return storage.load(Path(path), Policy)


def update(path: Location, **changes: Any) -> Policy:
    """Apply `Policy.updated` to a saved policy, and replace it. Updates at the same time take turns."""
    with storage.locked(Path(path)):
        policy = load(path).updated(**changes)
        policy.save(path)
    return policy
