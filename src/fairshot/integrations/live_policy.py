"""A saved policy that is swapped for its successor while requests go on."""

import logging
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
from pydantic_core import to_json
from scipy import sparse

from fairshot.arrays import Floats, Ints, Sparse
from fairshot.integrations.http.memory import release_memory
from fairshot.policy.saving.storage import MANIFEST, load
from fairshot.policy.serving.arms import CONTROL, FAIR, check_control, in_control
from fairshot.policy.serving.parts import Filter, has_prices, is_priced, narrowed, priced_part
from fairshot.policy.serving.requests import Request
from fairshot.policy.state import PolicyState
from fairshot.ranking.ties import id_keys

_log = logging.getLogger("fairshot")


class UserList(NamedTuple):
    """One user's list, as columns of the pool."""

    user_id: str
    fallback: bool
    arm: str
    columns: Ints
    scores: Floats
    new_slots: int
    unknown_items: int | None  # In the history, if one came.


class LoadedPolicy:
    """One policy, ready to answer. A request uses one snapshot throughout, so no answer mixes two."""

    def __init__(self, policy: PolicyState, version: str, control: float | None = None) -> None:
        self.k = policy.summary.k
        self.version = version
        self.users = policy.data.users
        self.items = policy.pool
        self.new_items = policy.summary.new_items
        self._seed = policy.summary.seed
        self._salt = policy.summary.salt
        self._control = control
        self._policy = policy
        self._ranker = policy.ranker
        self._parts = dict[PolicyState, LoadedPolicy]()
        self._keys = policy.job.user_keys
        self._new = policy.job.pool.new
        self._item_ids = policy.pool.ids.to_list()
        # The first call builds the lookups and loads the kernels, which no request should wait for.
        self.lists([self.users.ids[0]], [1], exclude=[("", "")])
        if control:
            policy.base.ranker.lists(np.zeros(1, np.int64), self._keys[:1], 1)

    @property
    def has_seen_a_history(self) -> bool:
        """The first takes a while."""
        return "visitors" in vars(self._policy)

    def columns(self, candidates: Iterable[str] | None, wanted: Filter | None) -> Ints | None:
        """The part of the pool that a request asks for. Candidates that are not in the pool are passed over."""
        given = None if candidates is None else np.array([self.items.row(item) for item in candidates], np.int64)
        return narrowed(self._policy, given, wanted)

    def must_price(self, columns: Ints | None) -> bool:
        """Whether `priced` will take a while."""
        return columns is not None and has_prices(self._policy) and not is_priced(self._policy, columns)

    def priced(self, columns: Ints | None) -> tuple[LoadedPolicy, Ints | None]:
        """What answers for that part, and the columns to hold it to."""
        if columns is None or not len(columns) or not has_prices(self._policy):
            return self, columns
        part = priced_part(self._policy, columns)
        loaded = self._parts.get(part) or LoadedPolicy(part, self.version, self._control)
        self._parts = {one: self._parts[one] for one in list(self._policy.parts.values()) if one in self._parts} | {
            part: loaded
        }
        return loaded, None

    def lists(
        self,
        user_ids: Sequence[str],
        lengths: Sequence[int],
        columns: Ints | None = None,
        exclude: Sequence[tuple[str, str]] = (),
        history: Sequence[str] = (),
    ) -> list[UserList]:
        """A list of its own length for each user, among these columns. The history is added to each user's."""
        # A user may be asked for many times, and under two spellings, but is ranked once.
        places: dict[int | str, int] = {}
        asked = [places.setdefault(self._identity(user_id), len(places)) for user_id in user_ids]
        distinct = list(dict(zip(asked, user_ids, strict=True)).values())
        rows = np.array([identity if isinstance(identity, int) else -1 for identity in places], np.int64)
        keys = self._keys[rows]
        if len(strangers := np.flatnonzero(rows < 0)):
            keys[strangers] = id_keys([distinct[at].strip() for at in strangers.tolist()], "user", self._seed)
        control = in_control(distinct, self._control, self._salt) if self._control else np.zeros(len(rows), bool)
        excluded = self._excluded(places, exclude)
        liked = unknown = None
        if history:
            items = np.array([self._policy.data.items.row(item) for item in history])
            unknown = int(np.count_nonzero(items < 0))
            liked = _for_each(len(rows), items, len(self._policy.data.items))
            seen = _for_each(len(rows), np.array([self.items.row(item) for item in history]), len(self.items))
            excluded = seen if excluded is None else excluded + seen
        request = Request(rows, keys, control, excluded, liked)
        ranked = request.lists(self._policy, max(lengths), columns)
        fallback = request.fallback(self._policy).tolist()
        lists = []
        for user_id, at, length in zip(user_ids, asked, lengths, strict=True):
            filled = at, slice(min(length, ranked.lengths[at]))
            listed = ranked.columns[filled]
            new_slots = int(np.count_nonzero(self._new[listed]))
            arm = CONTROL if control[at] else FAIR
            lists.append(UserList(user_id, fallback[at], arm, listed, ranked.scores[filled], new_slots, unknown))
        return lists

    def as_json(self, one: UserList) -> bytes:
        """One of this policy's lists, as the API's `Recommendations`."""
        entries = enumerate(zip(one.columns.tolist(), one.scores.tolist(), strict=True), 1)
        items = [{"item_id": self._item_ids[column], "rank": rank, "score": score} for rank, (column, score) in entries]
        answer = {"user_id": one.user_id, "fallback": one.fallback, "policy": self.version, "items": items}
        if one.unknown_items is not None:
            answer["unknown_items"] = one.unknown_items
        return to_json(answer if self._control is None else answer | {"arm": one.arm})

    def _excluded(self, places: dict[int | str, int], pairs: Sequence[tuple[str, str]]) -> Sparse | None:
        if not pairs:
            return None
        users = np.fromiter((places.get(self._identity(user), -1) for user, _ in pairs), np.int64)
        items = np.fromiter((self.items.row(item) for _, item in pairs), np.int64)
        return self._ranker.exclusions(len(places), users, items)

    def _identity(self, user_id: str) -> int | str:
        return row if (row := self.users.row(user_id)) >= 0 else user_id.strip()


def _for_each(users: int, columns: Ints, width: int) -> Sparse:
    """The same row for each user. A column of -1 is passed over."""
    row = np.unique(columns[columns >= 0]).astype(np.int32)
    starts = np.arange(users + 1, dtype=np.int32) * len(row)
    return sparse.csr_array((np.ones(starts[-1], np.float32), np.tile(row, users), starts), (users, width))


class LivePolicy:
    """`snapshot` is always a whole policy: the latest that loaded."""

    def __init__(self, folder: Path, control: float | None = None) -> None:
        self._folder = folder
        self.control = check_control(control)
        self.swaps = 0
        self.failures = 0
        self.stale = False
        self._stamp = self._current_stamp()
        self.snapshot, self.saved_at = self._load()

    def _load(self) -> tuple[LoadedPolicy, float]:
        """And when it was saved. If a save falls between the two, the next look puts that right."""
        policy, version = load(self._folder)
        saved_at = (self._folder / MANIFEST).stat().st_mtime
        return LoadedPolicy(policy, version, self.control), saved_at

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
            snapshot, saved_at = self._load()
        except Exception as error:  # Whatever is wrong with the new policy, the old one goes on serving.
            if not self.stale:
                _log.warning("%s Still serving %s.", error, self.snapshot.version)
                self.failures = self.failures + 1
                self.stale = True
        else:
            self.swaps += snapshot.version != self.snapshot.version
            self.saved_at = saved_at
            self.snapshot = snapshot
            self.stale = False

    @contextmanager
    def watching(self, seconds: float) -> Iterator[None]:
        """Refresh this often, on a thread of its own."""
        stopped = threading.Event()

        def watch() -> None:
            swaps = self.swaps
            while not stopped.wait(seconds):
                if swaps != self.swaps:  # A turn late, so that requests are done with the old policy.
                    swaps = self.swaps
                    release_memory()
                self.refresh()

        threading.Thread(target=watch, daemon=True).start()
        try:
            yield
        finally:
            stopped.set()
