"""A fitted policy, and all that can be asked of it."""

import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

import polars as pl

from fairshot import progress as bars
from fairshot.data.interactions import Ids, read_ids
from fairshot.io.files import refuse_overwriting
from fairshot.io.forks import ForkSafe
from fairshot.io.frames import FrameKind, as_kind, kind_of
from fairshot.io.output import format_of, write_table
from fairshot.io.reader import Location, Reader
from fairshot.policy.saving import storage
from fairshot.policy.serving.audience import audience
from fairshot.policy.serving.batch import Batch, ListOptions, Served
from fairshot.policy.serving.explain import Explanation, explain
from fairshot.policy.serving.export import Exported, export
from fairshot.policy.state import PolicyState
from fairshot.policy.summary import Summary
from fairshot.policy.trials.table import trials
from fairshot.policy.updating.inputs import UpdateOptions
from fairshot.policy.updating.update import updated
from fairshot.ranking import workers


@dataclass(frozen=True, eq=False, repr=False)
class Policy(ForkSafe):
    """Fair scores for a pool of items. Make one with `fairshot.fit` or `fairshot.load`.

    Attributes:
        state: Its data, and the fitted `model` and `method`.
    """

    state: PolicyState
    _frame: FrameKind = "polars"  # The kind that the caller fitted it from.

    def __repr__(self) -> str:
        return f"<Policy: {self.summary.method}, {self.summary.users:,} users, {self.summary.pool_items:,} items>"

    @property
    def summary(self) -> Summary:
        """What the fit, or the last update, read, chose, expected and saw."""
        return self.state.summary

    @property
    def base(self) -> Policy:
        """The same policy with the model's own lists, to compare with."""
        return Policy(self.state.base, self._frame)

    def recommend(
        self, users: Ids | None = None, *, frame: FrameKind | None = None, **options: Unpack[ListOptions]
    ) -> Any:
        """The lists, as `user_id, item_id, rank, score, fallback`. The last marks a newcomer's list.

        Args:
            users: An id, a list of ids or a table of them. By default those of `histories`, or else all.
            frame: `polars`, `pandas` or `pyarrow`. By default the kind that this call or `fit` was given, else Polars.
            **options: See `ListOptions`.
        """
        with workers.using(options.get("threads")), bars.showing(options.get("progress", True)):
            batch = Batch(self.state, users, options)
            for note in batch.served.notes:
                warnings.warn(note, stacklevel=3)
            given = (
                kind_of(users)
                or kind_of(options.get("candidates"))
                or kind_of(options.get("exclude"))
                or kind_of(options.get("histories"))
            )
            return as_kind(pl.concat(batch.blocks()), frame or given or self._frame)

    def write(self, path: Location, users: Ids | None = None, **options: Unpack[ListOptions]) -> Served:
        """Write the lists of `recommend`, holding one block at a time. Gives their counts and any notes.

        Args:
            path: A name that ends in .csv, .tsv, .jsonl (each also .gz), .parquet or .xlsx.
            users: As for `recommend`.
            **options: See `ListOptions`.
        """
        format_of(Path(path))
        refuse_overwriting(
            [Path(path)], [users, options.get("candidates"), options.get("exclude"), options.get("histories")]
        )
        with workers.using(options.get("threads")), bars.showing(options.get("progress", True)):
            batch = Batch(self.state, users, options)
            batch.served.notes += write_table(batch.blocks(), Path(path))
        return batch.served

    def explain(self, user: str | int, item: str | int) -> Explanation:
        """Where an item stands for a user in the base lists and in the fair ones, and what moved it.

        Args:
            user: The user's id.
            item: The item's id.
        """
        with workers.using(1):
            return explain(self.state, str(user), str(item))

    def audience(
        self,
        items: Ids,
        *,
        k: int = 100,
        max_per_user: int = 1,
        frame: FrameKind | None = None,
        threads: int | None = None,
    ) -> Any:
        """The users to tell about each item, best first, as `item_id, user_id, rank, score`.

        Args:
            items: An id, a list of ids or a table of them.
            k: The users for each item.
            max_per_user: The most of these items to tell one user about.
            frame: As for `recommend`.
            threads: How many to use. By default one a core.
        """
        with workers.using(threads):
            table = audience(self.state, read_ids(Reader(), items, "item", "items"), k, max_per_user)
        return as_kind(table, frame or kind_of(items) or self._frame)

    def trials(self, *, frame: FrameKind | None = None) -> Any:
        """A row for each new item: `item_id, state, impressions, clicks, likes, progress, estimate, price`.

        Args:
            frame: As for `recommend`.
        """
        return as_kind(trials(self.state), frame or self._frame)

    def export(self, out: Location, *, width: int | None = None, threads: int | None = None) -> Exported:
        """Write the policy as plain vectors for an inner-product index.

        Args:
            out: The folder.
            width: The widest that the vectors may be.
            threads: How many to use. By default one a core.
        """
        with workers.using(threads):
            return export(self.state, Path(out), width)

    def updated(self, **options: Unpack[UpdateOptions]) -> Policy:
        """A new policy that has taken some changes in. `fairshot.update` does the same to a saved one.

        Args:
            **options: See `UpdateOptions`.
        """
        with workers.using(options.get("threads")), bars.showing(options.get("progress", True)):
            return Policy(updated(self.state, options), self._frame)

    def save(self, path: Location) -> None:
        """Save the policy. One that is already there stays whole until this one is, and is kept for `rollback`.

        Args:
            path: The folder.
        """
        storage.save(self.state, Path(path))


def load(path: Location) -> Policy:
    """Open a saved policy. To update one that has a class of your own, import that first.

    Args:
        path: Its folder.
    """
    return Policy(storage.load(Path(path))[0])


def update(path: Location, **options: Unpack[UpdateOptions]) -> Policy:
    """Apply `Policy.updated` to a saved policy, and replace it. Updates at the same time take turns.

    Args:
        path: Its folder.
        **options: See `UpdateOptions`.
    """
    with storage.locked(Path(path)):
        policy = load(path).updated(**options)
        policy.save(path)
    return policy


def rollback(path: Location) -> Policy:
    """Return a saved policy to what it was before its last update or fit, in one step. It goes back once.

    Args:
        path: Its folder.
    """
    return Policy(storage.roll_back(Path(path)))
