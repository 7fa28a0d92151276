"""A few users' lists, to show what a change looks like. Neither their ids nor their histories are kept."""

from collections.abc import Mapping

import numpy as np

from fairshot.arrays import Ints, sample
from fairshot.data.ids import Vocabulary
from fairshot.data.lists import Lists
from fairshot.errors import FairshotError
from fairshot.reports.evaluation.listed import first_slots

EXAMPLES = 3
_MOST_EXAMPLES = 20
_USERS_SAMPLED = 2000
_MOST_SLOTS = 20

type ListExample = dict[str, Ints]  # One user's item rows in each set of lists, best first.


def check_count(count: int) -> None:
    """Before the long work, not after."""
    if not 0 <= count <= _MOST_EXAMPLES:
        raise FairshotError(f"examples must be from 0 to {_MOST_EXAMPLES}, not {count}.")


def examples(named: Mapping[str, Lists], items: Vocabulary, count: int, seed: int) -> list[ListExample]:
    """Of users whose list changed, evenly spaced from a small change to a large one, so that they are typical."""
    if len(named) < 2 or not count:
        return []
    everyone = next(iter(named.values())).users
    users = Vocabulary(everyone.ids.gather(sample(np.arange(len(everyone)), _USERS_SAMPLED, seed)))
    slots = min(_MOST_SLOTS, max(int(one.ranks.max()) for one in named.values()))
    tables = {name: first_slots(one, users, items, slots) for name, one in named.items()}
    first, *others = tables.values()
    moved = sum((table != first).mean(axis=1) for table in others)
    added = sum((table[:, :, None] != first[:, None, :]).all(axis=2).sum(axis=1) for table in others)
    sizes = np.asarray(added + moved)
    changed = np.argsort(sizes, kind="stable")[np.count_nonzero(sizes == 0) :]
    count = min(count, len(changed))
    chosen = changed[((np.arange(count) + 0.5) * len(changed) / max(count, 1)).astype(int)]
    return [{name: table[user][table[user] >= 0] for name, table in tables.items()} for user in chosen]
