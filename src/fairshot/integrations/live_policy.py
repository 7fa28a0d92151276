"""A saved policy that is swapped for its successor while requests go on."""

import logging
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from fairshot.arrays import Sparse
from fairshot.policy.saving.storage import MANIFEST, load
from fairshot.policy.state import PolicyState
from fairshot.ranking.ties import id_keys

_log = logging.getLogger("fairshot")


class LoadedPolicy:
    """One policy, ready to answer. A request uses one snapshot throughout, so no answer mixes two."""

    def __init__(self, policy: PolicyState, version: str) -> None:
        self.k = policy.summary.k
        self.version = version
        self.users = policy.data.users
        self.items = policy.pool
        self._seed = policy.summary.seed
        self._ranker = policy.ranker
        self._keys = policy.job.user_keys
        self._item_ids = policy.pool.ids.to_list()
        # The first call builds the lookups and loads the kernels, which no request should wait for.
        self.answers([self.users.ids[0]], [1], exclude=[("", "")])

    def answers(
        self,
        user_ids: Sequence[str],
        lengths: Sequence[int],
        candidates: Iterable[str] | None = None,
        exclude: Sequence[tuple[str, str]] = (),
    ) -> list[dict[str, Any]]:
        """A list of its own length for each user. Candidates that are not in the pool are passed over."""
        rows = np.array([self.users.row(user_id) for user_id in user_ids], np.int64)
        keys = self._keys[rows]
        if len(strangers := np.flatnonzero(rows < 0)):
            keys[strangers] = id_keys(
                pl.Series([user_ids[at].strip() for at in strangers.tolist()]), "user", self._seed
            )
        wanted = None if candidates is None else np.array([self.items.row(item) for item in candidates], np.int64)
        ranked = self._ranker.lists(rows, keys, max(lengths), wanted, self._excluded(user_ids, exclude))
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
                    {"item_id": self._item_ids[columns[at]], "rank": at + 1, "score": scores[at]}
                    for at in range(min(length, len(columns)))
                    if columns[at] >= 0
                ],
            }
            for user_id, length, fallback, columns, scores in zip(*parts, strict=True)
        ]

    def _excluded(self, user_ids: Sequence[str], pairs: Sequence[tuple[str, str]]) -> Sparse | None:
        """A user may be asked for twice, and under two spellings."""
        if not pairs:
            return None
        places: dict[int | str, int] = {}
        asked = [places.setdefault(self._identity(user_id), len(places)) for user_id in user_ids]
        cells = np.array([(places.get(self._identity(user), -1), self.items.row(item)) for user, item in pairs])
        return self._ranker.exclusions(len(places), *cells.T)[np.array(asked)]

    def _identity(self, user_id: str) -> int | str:
        return row if (row := self.users.row(user_id)) >= 0 else user_id.strip()


class LivePolicy:
    """`snapshot` is always a whole policy: the latest that loaded."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.swaps = 0
        self.failures = 0
        self.stale = False
        self._stamp = self._current_stamp()
        self.snapshot = LoadedPolicy(*load(folder))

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
            snapshot = LoadedPolicy(*load(self._folder))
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
