"""A saved policy that is swapped for its successor while requests go on."""

import logging
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from fairshot.arrays import Ints, Sparse, pairs_matrix
from fairshot.policy.policy import Policy, load
from fairshot.policy.ranker import Ranker
from fairshot.policy.storage import MANIFEST
from fairshot.ranking.ties import id_keys

_log = logging.getLogger("fairshot")


class Snapshot:
    """One policy, ready to answer. A request uses one snapshot throughout, so no answer mixes two."""

    def __init__(self, policy: Policy) -> None:
        self.k = policy.summary.k
        self.seed = policy.summary.seed
        self.version = policy.version
        self.users = policy.users
        self.items = policy.items
        self._ranker = Ranker.of(policy)
        self._keys = id_keys(policy.users.ids, "user", self.seed)
        self._item_ids = policy.items.ids.to_list()
        # The first call builds the lookups and loads the kernels, which no request should wait for.
        self.answers([policy.users.ids[0]], [1], exclude=[("", "")])

    def answers(
        self,
        user_ids: Sequence[str],
        lengths: Sequence[int],
        candidates: Iterable[str] | None = None,
        exclude: Iterable[tuple[str, str]] = (),
    ) -> list[dict[str, Any]]:
        """A list of its own length for each user. Candidates that are not in the pool are passed over."""
        rows = np.array([self.users.row(user_id) for user_id in user_ids], np.int64)
        keys = self._keys[rows]
        strangers = np.flatnonzero(rows < 0)
        if len(strangers):
            keys[strangers] = id_keys(pl.Series([user_ids[at].strip() for at in strangers.tolist()]), "user", self.seed)
        ranker = self._ranker
        users = rows
        item_ids = self._item_ids
        excluded = self._excluded(user_ids, rows, exclude)
        if candidates is not None:
            columns = np.setdiff1d(np.array([self.items.row(item_id) for item_id in candidates], np.int64), [-1])
            ranker = ranker.for_users(rows).among(columns)
            users = np.arange(len(rows))
            item_ids = ranker.items.to_list()
            excluded = None if excluded is None else excluded[:, columns]
        ranked = ranker.lists(users, keys, max(lengths), excluded)
        parts = (
            user_ids,
            lengths,
            self._ranker.is_fallback(rows).tolist(),
            ranked.columns.tolist(),
            ranked.scores.tolist(),
        )
        return [
            {
                "user_id": user_id,
                "fallback": fallback,
                "policy": self.version,
                "items": [
                    {"item_id": item_ids[columns[at]], "rank": at + 1, "score": scores[at]}
                    for at in range(min(length, len(columns)))
                    if columns[at] >= 0
                ],
            }
            for user_id, length, fallback, columns, scores in zip(*parts, strict=True)
        ]

    def _excluded(self, user_ids: Sequence[str], rows: Ints, pairs: Iterable[tuple[str, str]]) -> Sparse | None:
        excluded: dict[int | str, set[int]] = {}
        for user_id, item_id in pairs:
            row = self.users.row(user_id)
            excluded.setdefault(user_id.strip() if row < 0 else row, set()).add(self.items.row(item_id))
        if not excluded:
            return None
        owners = (user_id.strip() if row < 0 else row for user_id, row in zip(user_ids, rows.tolist(), strict=True))
        cells = [(at, column) for at, owner in enumerate(owners) for column in excluded.get(owner, ()) if column >= 0]
        places, columns = np.array(cells, np.int64).reshape(-1, 2).T
        return pairs_matrix(places, columns, (len(rows), len(self.items)))


class LivePolicy:
    """`snapshot` is always a whole policy: the latest that loaded."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.swaps = 0
        self.failures = 0
        self.stale = False
        self._stamp = self._current_stamp()
        self.snapshot = Snapshot(load(folder))

    def _current_stamp(self) -> object:
        """Of every file while an update will not load, since any of them may be the one that is put right."""
        try:
            paths = sorted(self._folder.iterdir()) if self.stale else [self._folder / MANIFEST]
            return [(status.st_ino, status.st_mtime_ns, status.st_size) for status in map(Path.stat, paths)]
        except OSError:
            return None

    def refresh(self) -> None:
        """Take up the saved policy if it has changed."""
        if (stamp := self._current_stamp()) == self._stamp:
            return
        self._stamp = stamp
        try:
            snapshot = Snapshot(load(self._folder))
        except Exception as error:  # Whatever is wrong with the new policy, the old one goes on serving.
            if not self.stale:
                _log.warning("%s Still serving %s.", error, self.snapshot.version)
                self.failures = self.failures + 1
                self.stale = True
        else:
            self.swaps += snapshot.version != self.snapshot.version
            self.snapshot = snapshot
            self.stale = False

    @contextmanager
    def watching(self, seconds: float) -> Iterator[None]:
        """Refresh this often, on a thread of its own."""
        stopped = threading.Event()

        def watch() -> None:
            while not stopped.wait(seconds):
                self.refresh()

        threading.Thread(target=watch, daemon=True).start()
        try:
            yield
        finally:
            stopped.set()
