"""How lists stand to a policy: whether it made them, and whether it has learned anything since."""

import numpy as np

from fairshot.arrays import pairs_matrix, pattern, sample
from fairshot.data.ids import Vocabulary
from fairshot.data.interactions import Pairs
from fairshot.data.lists import Lists
from fairshot.errors import FairshotError
from fairshot.policy.policy import Policy
from fairshot.ranking.engine import Ranked
from fairshot.ranking.ties import id_keys
from fairshot.reports.evaluation.listed import first_slots

_NEARLY_ALL = 0.95
_USERS_CHECKED = 500
_SLOTS_CHECKED = 100


def ranked_by(policy: Policy, users: Vocabulary, k: int) -> Ranked:
    """The policy's lists for these users, who need not be known to it."""
    keys = id_keys(users.ids, "user", policy.summary.seed)
    return policy.state.ranker.lists(policy.state.data.users.rows(users.ids), keys, k)


def maker(policy: Policy, lists: Lists) -> Policy | None:
    """The policy or its base, if that gives nearly all of a sample of users these very lists."""
    users = Vocabulary(lists.users.ids.gather(sample(np.arange(len(lists.users)), _USERS_CHECKED, 0)))
    slots = min(int(lists.ranks.max()), _SLOTS_CHECKED)
    given = first_slots(lists, users, policy.state.pool, slots)

    def agreement(candidate: Policy) -> float:
        columns = ranked_by(candidate, users, slots).columns
        return float((columns == given[:, : columns.shape[1]]).all(axis=1).mean())

    shares = {policy: agreement(policy)}
    if policy.summary.repaired and shares[policy] < 1:
        base = policy.base
        shares[base] = agreement(base)
    best = max(shares, key=shares.__getitem__)
    return best if shares[best] >= _NEARLY_ALL else None


def refuse_later_policy(policy: Policy, lists: list[Lists], truth: Pairs, notes: list[str]) -> None:
    """Refuse a policy that has learned what followed the lists: its base cannot list it, and those items are not new.

    A few known pairs in the truth prove nothing, as people buy things again.
    """
    data = policy.state.data
    seen = pattern(data.seen)
    later = truth.matrix(data.users, data.items)
    known = seen.multiply(later).nnz
    likes = truth.likes().where(data.items.rows_of(truth.likes().items) >= 0)
    liked = likes.matrix(Vocabulary(likes.users.ids), data.items).nnz
    if (repeats := seen.multiply(likes.matrix(data.users, data.items)).nnz) and repeats >= _NEARLY_ALL * liked:
        raise _too_late(f"{repeats:,} of the {liked:,} likes in {truth.name}")
    for one in lists if known or policy.summary.updates else ():
        users = data.users.rows(one.users.ids)[one.user_rows]
        items = data.items.rows(one.items.ids)[one.item_rows]
        kept = (users >= 0) & (items >= 0)
        # A policy never lists a pair that it has seen. Another system may, but not just those of the truth.
        listed = seen.multiply(pairs_matrix(users[kept], items[kept], seen.shape))
        if listed.nnz and (policy.summary.updates or listed.multiply(later).nnz >= _NEARLY_ALL * listed.nnz):
            raise _too_late(f"{listed.nnz:,} of the pairs in {one.name}")
    if repeats:
        notes.append(
            f"{repeats:,} likes in {truth.name} are repeats. They count, though a policy never lists a repeat."
        )


def _too_late(pairs: str) -> FairshotError:
    return FairshotError(
        f"The policy has already seen {pairs}, so it seems to be later than the lists, and the figures would mislead.\n"
        "Give --policy a copy from when the lists were made; rollback on a copy gives the one before. "
        "Or leave it out, and give --interactions from before then."
    )
