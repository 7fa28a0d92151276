"""One request for lists: who asks, what may be listed, and the rows that come back."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from fairshot.arrays import Flags, Ints, Sparse
from fairshot.data.ids import Vocabulary, as_given, require_shared
from fairshot.data.interactions import Ids, read_exclusions, read_ids
from fairshot.errors import FairshotError
from fairshot.io.reader import Reader, Source
from fairshot.policy.contents import Contents
from fairshot.policy.ranker import Ranker, list_length
from fairshot.progress import track
from fairshot.ranking import workers
from fairshot.ranking.engine import Ranked
from fairshot.ranking.scorer import USER_BLOCK
from fairshot.ranking.ties import id_keys

_ROWS_A_BLOCK = 2**20
_FEWEST_BLOCKS = 8  # Of the engine's, so that its threads have work.


@dataclass
class Served:
    """What a batch of lists holds."""

    users: int = 0
    rows: int = 0
    short_lists: int = 0
    fallback_lists: int = 0
    notes: list[str] = field(default_factory=list)


def list_rows(ranked: Ranked, user_ids: pl.Series, item_ids: pl.Series, fallback: Flags | None = None) -> pl.DataFrame:
    """The lists as a table, with no row for an empty slot."""
    listed = ranked.columns >= 0
    owners, places = np.nonzero(listed)
    columns = {
        "user_id": user_ids.gather(owners),
        "item_id": item_ids.gather(ranked.columns[listed]),
        "rank": (places + 1).astype(np.int32),
        "score": ranked.scores[listed],
    }
    return pl.DataFrame(columns if fallback is None else columns | {"fallback": fallback[owners]})


class Batch:
    """Reads and checks the whole request at once. `served` is complete when `blocks` has run out."""

    def __init__(
        self,
        policy: Contents,
        reader: Reader,
        users: Ids | None,
        k: int | None,
        candidates: Ids | None,
        exclude: Source | None,
    ) -> None:
        self.policy = policy
        self.k = list_length(policy, k)
        self.served = Served(notes=reader.notes)
        if self.k != policy.summary.k and policy.summary.repaired:
            self.served.notes.append(f"Fairness was planned for k = {policy.summary.k}, not {self.k}.")
        self.ranker = Ranker.of(policy)
        self.users = policy.users
        if users is not None:
            self.users = Vocabulary.of(read_ids(reader, users, "user", "users")).respelled(policy.users.ids)
        self.rows = policy.users.rows(self.users.ids)
        self.fallback = self.ranker.is_fallback(self.rows)
        self.served.users = len(self.users)
        self.served.fallback_lists = int(self.fallback.sum())
        if len(self.rows) > 1 and (self.rows < 0).all():
            samples = self.users.ids[0], policy.users.ids[0]
            self.served.notes.append(
                "The policy knows none of these users, such as {!r}. Its own are like {!r}.".format(*samples)
            )
        self.excluded = None if exclude is None else self._excluded(reader, exclude)
        if candidates is not None:
            kept = self._candidates(Vocabulary.of(read_ids(reader, candidates, "item", "candidates")))
            self.ranker = self.ranker.among(kept)
            self.excluded = None if self.excluded is None else self.excluded[:, kept]
        reader.finish()

    def _excluded(self, reader: Reader, source: Source) -> Sparse:
        policy = self.policy
        users = Vocabulary.of(self.policy.users.ids, self.users.ids)
        pairs = read_exclusions(reader, source, {"user": users.ids, "item": policy.data.items.ids})
        excluded = pairs.matrix(self.users, policy.items)
        if len(pairs) and not excluded.nnz:
            require_shared("user", pairs.name, pairs.users.ids, "the policy", users.ids)
            self.served.notes.append(f"No row of {pairs.name} has both a listed user and an item in the pool.")
        return excluded

    def _candidates(self, candidates: Vocabulary) -> Ints:
        pool = self.policy.items
        rows = pool.rows(candidates.ids)
        kept = np.unique(rows[rows >= 0])
        if not len(kept):
            held = repr(pool.ids[0]) if len(pool) else "nothing"
            raise FairshotError(
                f"No candidate is in the policy's pool. They include {candidates.ids[0]!r}; the pool has {held}."
            )
        if len(kept) < len(rows):
            self.served.notes.append(f"{len(rows) - len(kept):,} of the {len(rows):,} candidates are not in the pool.")
        return kept

    def blocks(self, device: str | None = None) -> Iterator[pl.DataFrame]:
        """The lists of one run of users after another."""
        summary = self.policy.summary
        users = as_given(self.users.ids, "user" in summary.integer_ids)
        items = as_given(self.ranker.items, "item" in summary.integer_ids)
        spans = workers.blocks(len(users), USER_BLOCK * max(_FEWEST_BLOCKS, _ROWS_A_BLOCK // (USER_BLOCK * self.k)))
        for span in track(spans, "Ranking", len(spans)):
            keys = id_keys(self.users.ids[span], "user", summary.seed)
            excluded = None if self.excluded is None else self.excluded[span]
            ranked = self.ranker.lists(self.rows[span], keys, self.k, excluded, device)
            self.served.rows += int(ranked.lengths.sum())
            self.served.short_lists += int((ranked.lengths < self.k).sum())
            yield list_rows(ranked, users[span], items, self.fallback[span] if self.served.fallback_lists else None)
