"""A fitted policy: it recommends, and it saves."""

import warnings
from dataclasses import replace
from pathlib import Path

import polars as pl

from fairshot import progress as bars
from fairshot.data.files import refuse_overwriting
from fairshot.data.lists import check_format, write_lists
from fairshot.data.tables import Location, Reader, Source
from fairshot.policy import storage
from fairshot.policy.batch import Batch, Ids, Served
from fairshot.policy.contents import Contents
from fairshot.ranking import workers


class Policy(Contents):
    """Fair scores for a pool of items. Make one with `fairshot.fit` or `fairshot.load`."""

    def __repr__(self) -> str:
        return f"<Policy: {self.summary.method}, {len(self.users):,} users, {len(self.items):,} items>"

    @property
    def base(self) -> "Policy":
        """The same policy with the base scorer's lists, to compare with."""
        changes: dict[str, object] = {"method": "none", "notes": [], "expected": None, "holdout": None}
        return replace(self, scorer=self.base_scorer, summary=self.summary.model_copy(update=changes))

    def recommend(
        self,
        users: Ids | None = None,
        *,
        k: int | None = None,
        candidates: Ids | None = None,
        exclude: Source | None = None,
        threads: int | None = None,
        user_column: str | None = None,
        item_column: str | None = None,
        progress: bool = True,
    ) -> pl.DataFrame:
        """The lists, as `user_id, item_id, rank, score`; with a `fallback` column if any is the average user's.

        `users` and `candidates` are tables or lists of ids. `exclude` is a table of pairs never to list.
        """
        with workers.using(threads), bars.showing(progress):
            batch = Batch(self, Reader(user_column, item_column), users, k, candidates, exclude)
            for note in batch.served.notes:
                warnings.warn(note, stacklevel=2)
            return pl.concat(batch.blocks())

    def write(
        self,
        path: Location,
        users: Ids | None = None,
        *,
        k: int | None = None,
        candidates: Ids | None = None,
        exclude: Source | None = None,
        threads: int | None = None,
        user_column: str | None = None,
        item_column: str | None = None,
        progress: bool = True,
    ) -> Served:
        """Write the lists of `recommend` to a .csv, .tsv or .parquet file, a block at a time."""
        check_format(Path(path))
        refuse_overwriting([Path(path)], [users, candidates, exclude])
        with workers.using(threads), bars.showing(progress):
            batch = Batch(self, Reader(user_column, item_column), users, k, candidates, exclude)
            write_lists(batch.blocks(), Path(path))
        return batch.served

    def save(self, path: Location) -> None:
        """Save to a folder. A policy that is already there stays whole until this one is."""
        storage.save(self, Path(path))


def load(path: Location) -> Policy:
    """Open a saved policy."""
    return storage.load(Path(path), Policy)
