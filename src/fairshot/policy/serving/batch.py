"""One request for lists: who asks, what may be listed, and the rows that come back."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from fairshot.arrays import Flags, Ints, Sparse
from fairshot.data.ids import Vocabulary, as_given, require_shared
from fairshot.data.interactions import Ids, Pairs, read_exclusions, read_feedback, read_ids
from fairshot.errors import FairshotError
from fairshot.io.reader import Reader, Reading, Source
from fairshot.policy.options import Working, reader_of
from fairshot.policy.serving.arms import CONTROL, FAIR, check_control, in_control
from fairshot.policy.serving.parts import Filter, has_prices, narrowed, priced_part
from fairshot.policy.serving.ranker import list_length
from fairshot.policy.serving.requests import Request
from fairshot.policy.state import PolicyState
from fairshot.progress import track
from fairshot.ranking import workers
from fairshot.ranking.engine import Ranked
from fairshot.ranking.scorer import USER_BLOCK
from fairshot.ranking.ties import id_keys

_ROWS_A_BLOCK = 2**20
_FEWEST_BLOCKS = 8  # Of the engine's, so that its threads have work.


class ListOptions(Reading, Working, total=False):
    """The keywords of `Policy.recommend` and `Policy.write`, beside those of `Reading` and `Working`.

    Attributes:
        k: The length of a list. By default the policy's.
        candidates: The only items that may be listed: a list of ids or a table of them.
        filter: Catalogue columns, each with a value or a list of values. An item must have one in every column.
        reprice: Whether to set prices afresh for the items that `candidates` and `filter` leave, so that the budget
            and the promotion hold among them. True by default.
        histories: Likes that the policy has not seen, as a table or as a dictionary from a user's id to items' ids.
            They give a stranger a list of their own, and add to a known user's past. Nothing is stored.
        exclude: A table of `user_id` and `item_id`: pairs never to list.
        device: One of PyTorch's to rank on, such as `cuda`.
        control: The percentage of users who get the base lists. It adds a column `arm`: `control` or `fair`.
    """

    k: int | None
    candidates: Ids | None
    filter: Filter | None
    reprice: bool
    histories: Source | Mapping[Any, Iterable[str | int]] | None
    exclude: Source | None
    device: str | None
    control: float | None


@dataclass
class Served:
    """What a batch of lists holds."""

    users: int = 0
    rows: int = 0
    short_lists: int = 0
    fallback_lists: int = 0
    notes: list[str] = field(default_factory=list)
    control_lists: int | None = None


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

    def __init__(self, policy: PolicyState, users: Ids | None, options: ListOptions) -> None:
        min_rating = policy.summary.min_rating if options.get("min_rating") is None else options["min_rating"]
        reader = reader_of({**options, "min_rating": min_rating}, ListOptions)
        notes = reader.notes
        known = policy.data.users
        self._device = options.get("device")
        self._k = list_length(options.get("k"), policy.summary.k)
        if self._k != policy.summary.k and policy.summary.repaired:
            notes.append(f"Fairness was planned for k = {policy.summary.k}, not {self._k}.")
        candidates = None if (ids := options.get("candidates")) is None else read_candidates(reader, ids, policy.pool)
        self._candidates = narrowed(policy, candidates, options.get("filter"))
        histories = None if (given := options.get("histories")) is None else _read_histories(reader, given, policy)
        self._users = known
        if users is not None:
            self._users = Vocabulary.of(read_ids(reader, users, "user", "users")).respelled(known.ids)
        elif histories is not None:
            self._users = Vocabulary.of(histories.users.ids).respelled(known.ids)
        rows = known.rows(self._users.ids)
        if len(rows) > 1 and (rows < 0).all() and histories is None:
            notes.append(
                f"The policy knows none of these users, such as {self._users.ids[0]!r}. "
                f"Its own are like {known.ids[0]!r}."
            )
        self._policy = policy
        excluded = None if (pairs := options.get("exclude")) is None else self._read_exclusions(reader, pairs)
        percent = check_control(options.get("control"))
        reader.finish()
        liked = None
        if histories is not None:
            liked = histories.likes().matrix(self._users, policy.data.items)
            seen = histories.matrix(self._users, policy.data.items)[:, policy.job.pool.rows]
            excluded = seen if excluded is None else excluded + seen
            if policy.visitors is None:
                notes.append("This policy's model cannot score a history, so its items are only kept out of the lists.")
        if (
            (columns := self._candidates) is not None
            and len(columns)
            and has_prices(policy)
            and options.get("reprice", True)
        ):
            self._policy = priced_part(policy, columns)
            self._candidates = None
            excluded = None if excluded is None else excluded[:, columns]
        control = in_control(self._users.ids, percent, policy.summary.salt) if percent else np.zeros(len(rows), bool)
        keys = id_keys(self._users.ids, "user", policy.summary.seed)
        self._request = Request(rows, keys, control, excluded, liked)
        self._fallback = self._request.fallback(self._policy)
        self.served = Served(len(rows), fallback_lists=int(self._fallback.sum()), notes=notes)
        if percent is not None:
            self.served.control_lists = int(control.sum())
            if not policy.summary.repaired:
                notes.append("This policy's lists are the base scorer's, so the two arms do not differ.")

    def _read_exclusions(self, reader: Reader, source: Source) -> Sparse:
        policy = self._policy
        users = Vocabulary.of(policy.data.users.ids, self._users.ids)
        pairs = read_exclusions(reader, source, {"user": users.ids, "item": policy.data.items.ids})
        places = self._users.rows_of(pairs.users)
        excluded = policy.ranker.exclusions(len(self._users), places, policy.pool.rows_of(pairs.items))
        if len(pairs) and not excluded.nnz:
            require_shared("user", pairs.name, pairs.users.ids, "the policy", users.ids)
            reader.notes.append(f"No row of {pairs.name} has both a listed user and an item in the pool.")
        return excluded

    def blocks(self, kept: list[Ints] | None = None) -> Iterator[pl.DataFrame]:
        """The lists of one run of users after another. Their ranked columns are added to `kept`."""
        summary = self._policy.summary
        users = as_given(self._users.ids, "user" in summary.integer_ids)
        items = as_given(self._policy.pool.ids, "item" in summary.integer_ids)
        spans = workers.blocks(len(users), USER_BLOCK * max(_FEWEST_BLOCKS, _ROWS_A_BLOCK // (USER_BLOCK * self._k)))
        for span in track(spans, "Ranking", len(spans)):
            request = self._request if len(spans) == 1 else self._request.part(span)
            ranked = request.lists(self._policy, self._k, self._candidates, self._device)
            if kept is not None:
                kept.append(ranked.columns)
            self.served.rows += int(ranked.lengths.sum())
            self.served.short_lists += int((ranked.lengths < self._k).sum())
            rows = list_rows(ranked, users[span], items, self._fallback[span])
            if self.served.control_lists is not None:
                by_row = np.repeat(request.control, (ranked.columns >= 0).sum(axis=1))
                rows = rows.with_columns(arm=pl.Series([FAIR, CONTROL]).gather(by_row.astype(np.uint32)))
            yield rows


def _read_histories(reader: Reader, source: Source | Mapping[Any, Iterable[str | int]], policy: PolicyState) -> Pairs:
    if isinstance(source, Mapping):
        lists = {user: [items] if isinstance(items, str | int) else items for user, items in source.items()}
        rows = [(str(user), str(item)) for user, items in lists.items() for item in items]
        source = pl.DataFrame(rows, dict.fromkeys(("user_id", "item_id"), pl.String), orient="row")
    pairs = read_feedback(reader, source, {"item": policy.data.items.ids}, timed=False)
    if not len(pairs):
        raise FairshotError("The histories have no rows.")
    if unknown := int((policy.data.items.rows_of(pairs.items) < 0).sum()):
        reader.notes.append(f"{unknown:,} of the histories' {len(pairs):,} items are unknown, and were passed over.")
    return pairs


def read_candidates(reader: Reader, source: Ids, pool: Vocabulary) -> Ints:
    """Their columns in the pool, with -1 for any that are not in it."""
    ids = Vocabulary.of(read_ids(reader, source, "item", "candidates")).ids
    columns = pool.rows(ids)
    if (columns < 0).all():
        held = repr(pool.ids[0]) if len(pool) else "nothing"
        raise FairshotError(f"No candidate is in the policy's pool. They include {ids[0]!r}; the pool has {held}.")
    if missing := int((columns < 0).sum()):
        reader.notes.append(f"{missing:,} of the {len(ids):,} candidates are not in the pool.")
    return columns
