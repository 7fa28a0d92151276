"""One request for lists: who asks, what may be listed, and the rows that come back."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np
import polars as pl
from scipy import sparse

from fairshot.arrays import Sparse
from fairshot.data.headers import Role
from fairshot.data.ids import Vocabulary, require_shared
from fairshot.data.interactions import read_exclusions
from fairshot.data.tables import Reader, Source
from fairshot.errors import FairshotError
from fairshot.policy.contents import Contents
from fairshot.policy.options import LONGEST_LIST
from fairshot.progress import track
from fairshot.ranking import workers
from fairshot.ranking.engine import rank
from fairshot.ranking.scorer import USER_BLOCK
from fairshot.ranking.ties import Ties, id_keys

Ids: TypeAlias = Source | Sequence[str | int]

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
        self.k = policy.summary.k if k is None else k
        if not 1 <= self.k <= LONGEST_LIST:
            raise FairshotError(f"k must be from 1 to {LONGEST_LIST:,}, not {k}.")
        self.policy, self.served = policy, Served()
        if self.k != policy.summary.k and policy.summary.expected:
            self.served.notes.append(f"Fairness was planned for k = {policy.summary.k}, not {self.k}.")

        self.users = policy.users
        if users is not None:
            asked = _read_ids(reader, users, reader.user, "users")
            self.users = Vocabulary.of(asked).respelled(policy.users.ids)
        known = policy.users.rows(self.users.ids)
        average = policy.scorer.shape[0] - 1
        self.scorer_rows = np.where(known < 0, average, policy.scorer_rows[known])
        self.fallback = self.scorer_rows == average
        self.served.users, self.served.fallback_lists = len(self.users), int(self.fallback.sum())

        barred = sparse.csr_array(sparse.diags_array((known >= 0).astype(np.float32)) @ policy.seen[known])
        if exclude is not None:
            barred = barred + self._excluded(reader, exclude)
        self.items, self.item_keys, self.scorer, self.barred = policy.items.ids, policy.item_keys, policy.scorer, barred
        if candidates is not None:
            self._keep_only(Vocabulary.of(_read_ids(reader, candidates, reader.item, "candidates")))
        reader.finish()

    def _excluded(self, reader: Reader, source: Source) -> Sparse:
        pairs = read_exclusions(reader, source)
        excluded = pairs.matrix(self.users, self.policy.items)
        if len(pairs.liked) and not excluded.nnz:
            known = Vocabulary.of(self.policy.users.ids, self.users.ids)
            require_shared("user", pairs.name, pairs.user_ids, "the policy", known.ids)
            self.served.notes.append(f"No row of {pairs.name} has both a listed user and an item in the pool.")
        return excluded

    def _keep_only(self, candidates: Vocabulary) -> None:
        rows = self.policy.items.rows(candidates.ids)
        kept = np.unique(rows[rows >= 0])
        if not len(kept):
            raise FairshotError(
                "No candidate is in the policy's pool. "
                f"The candidates include {candidates.ids[0]!r}; the pool has {self.items[0]!r}."
            )
        if len(kept) < len(rows):
            self.served.notes.append(f"{len(rows) - len(kept):,} of the {len(rows):,} candidates are not in the pool.")
        self.items, self.item_keys = self.items.gather(kept), self.item_keys[kept]
        self.scorer, self.barred = self.scorer.for_items(kept), self.barred[:, kept]

    def blocks(self) -> Iterator[pl.DataFrame]:
        """The lists of one run of users after another."""
        spans = workers.blocks(
            len(self.users), USER_BLOCK * max(_FEWEST_BLOCKS, _ROWS_A_BLOCK // (USER_BLOCK * self.k))
        )
        for span in track(spans, "Ranking", len(spans)):
            ids = self.users.ids[span]
            ties = Ties(id_keys(ids, "user", self.policy.summary.seed), self.item_keys)
            ranked = rank(self.scorer, self.k, ties, user_rows=self.scorer_rows[span], barred=self.barred[span])
            listed = ranked.columns >= 0
            owners, places = np.nonzero(listed)
            self.served.rows += len(owners)
            self.served.short_lists += int((ranked.lengths < self.k).sum())
            lists = pl.DataFrame(
                {
                    "user_id": ids.gather(owners),
                    "item_id": self.items.gather(ranked.columns[listed]),
                    "rank": (places + 1).astype(np.int32),
                    "score": ranked.scores[listed],
                }
            )
            yield lists.with_columns(fallback=self.fallback[span][owners]) if self.served.fallback_lists else lists


def _read_ids(reader: Reader, ids: Ids, role: Role, label: str) -> pl.Series:
    role = role.or_bare_id()
    if not isinstance(ids, str | os.PathLike) and not hasattr(ids, "columns"):
        values = [None if id_ is None else str(id_) for id_ in ids]
        ids = pl.DataFrame({f"{role.name}_id": values}, schema=[(f"{role.name}_id", pl.String)])
    return reader.read(ids, label, role).ids(role)  # type: ignore[arg-type]
