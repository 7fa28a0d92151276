"""Parts of sets of lists."""

import numpy as np

from fairshot.arrays import Ints
from fairshot.data.ids import Vocabulary
from fairshot.data.lists import Lists
from fairshot.errors import FairshotError
from fairshot.io.id_columns import Coded

UNKNOWN_ITEM = -2


def first_slots(lists: Lists, users: Vocabulary, items: Vocabulary, slots: int) -> Ints:
    """Users × slots: the row of each listed item among `items`, or `UNKNOWN_ITEM`. An empty slot is -1."""
    owners = users.rows(lists.users.ids)[lists.user_rows]
    kept = np.flatnonzero((owners >= 0) & (lists.ranks <= slots))
    rows = items.rows(lists.items.ids)[lists.item_rows[kept]]
    table = np.full((len(users), slots), -1)
    table[owners[kept], lists.ranks[kept] - 1] = np.where(rows < 0, UNKNOWN_ITEM, rows)
    return table


def for_common_users(lists: list[Lists], notes: list[str]) -> tuple[list[Lists], Vocabulary | None]:
    """Each set's lists for the users that all the sets have, and any users that this leaves out.

    A user with no list scores zero, so sets for different users would differ however alike their lists were.
    """
    if len(lists) == 1:
        return lists, None
    everyone = Vocabulary.of(*(one.users.ids for one in lists))
    shared = np.all([one.users.rows(everyone.ids) >= 0 for one in lists], axis=0)
    if shared.all():
        return lists, None
    if not shared.any():
        sizes = "; ".join(f"{one.name} has {len(one.users):,}, such as {one.users.ids[0]!r}" for one in lists)
        raise FairshotError(
            f"The lists have no user in common: {sizes}.\n"
            "compare needs each system's lists for the same users. For the arms of an A/B test, use experiment."
        )
    sizes = "; ".join(f"{one.name} has {len(one.users):,}" for one in lists)
    notes.append(
        f"The lists are for different users: {sizes}. "
        f"Only the {shared.sum():,} in common are compared, and the other {(~shared).sum():,} are left out."
    )
    common = Vocabulary(everyone.ids.filter(shared))
    return [_for_users(one, common) for one in lists], Vocabulary(everyone.ids.filter(~shared))


def _for_users(lists: Lists, wanted: Vocabulary) -> Lists:
    kept = (wanted.rows(lists.users.ids) >= 0)[lists.user_rows]
    users = Coded(lists.users.ids, lists.user_rows).where(kept)
    items = Coded(lists.items.ids, lists.item_rows).where(kept)
    name = f"{lists.name}, for the users in common,"
    return Lists(name, Vocabulary(users.ids), Vocabulary(items.ids), users.codes, items.codes, lists.ranks[kept])
