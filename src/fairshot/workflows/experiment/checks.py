"""What a log cannot say alone: which items were new, and whether the split is the one planned."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from fairshot.arrays import Flags, column_sizes, pairs_matrix, pattern
from fairshot.data.ids import Vocabulary, require_shared
from fairshot.data.interactions import Ids, read_ids
from fairshot.io.reader import Reader
from fairshot.policy.serving.arms import arm_positions
from fairshot.policy.state import PolicyState
from fairshot.workflows.experiment.log import ShownLog

_TOO_RARE = 0.001  # The check runs at every look, so a false alarm must be rare.
_FEWEST_TO_INFER = 30


@dataclass(frozen=True)
class SplitCheck:
    """Shares are of the users who are in the control arm. With no plan, nothing is checked."""

    observed: float
    planned: float | None = None
    p_value: float | None = None
    ok: bool | None = None


def check_split(log: ShownLog, percent: float | None, salt: str) -> SplitCheck:
    """A two-sided binomial test. Where fairshot drew the arms, the users' ids give the plan away."""
    users = len(log.control)
    count = int(log.control.sum())
    if percent is None and (percent := _planned_percent(log, salt)) is None:
        return SplitCheck(count / users)
    share = percent / 100
    p_value = min(1.0, 2 * float(min(special.bdtr(count, users, share), special.bdtrc(count - 1, users, share))))
    return SplitCheck(count / users, share, p_value, p_value >= _TOO_RARE)


def _planned_percent(log: ShownLog, salt: str) -> float | None:
    """The roundest number above the place of every control user, and no higher than that of any other."""
    positions = arm_positions(log.users.ids, salt)
    low = positions[log.control].max()
    high = positions[~log.control].min()
    if low >= high or len(positions) < _FEWEST_TO_INFER:
        return None
    rounded = (np.floor(high * scale) / scale for scale in (0.1, 0.2, 1, 10, 100))
    return float(next((percent for percent in rounded if percent > low), high))


def new_rows(log: ShownLog, reader: Reader, named: Ids | None, policy: PolicyState | None) -> Flags | None:
    """Which rows show a new item: by the items named, else by the log's own column, else by the policy."""
    if named is not None:
        items = Vocabulary.of(read_ids(reader, named, "item", "new items"))
        require_shared("item", "The list of new items", items.ids, log.name, log.items.ids)
        new = items.rows(log.items.ids) >= 0
    elif log.new is not None:
        return log.new
    elif policy:
        new = _new_in_policy(log, policy, reader.notes)
    else:
        reader.notes.append("Nothing says which items are new. Give --policy, --new-items or a column named new.")
        return None
    reader.notes.append(f"{new.sum():,} of the {len(new):,} items shown count as new.")
    return new[log.item_rows]


def _new_in_policy(log: ShownLog, policy: PolicyState, notes: list[str]) -> Flags:
    """Its new items, and those that it does not know, which came later."""
    data = policy.data
    require_shared("item", log.name, log.items.ids, "the policy", data.items.ids)
    item_rows = data.items.rows(log.items.ids)
    users = data.users.rows(log.users.ids)[log.user_rows]
    items = item_rows[log.item_rows]
    clicks = (log.clicks > 0) & (users >= 0) & (items >= 0)
    clicked = pairs_matrix(users[clicks], items[clicks], data.seen.shape)
    learned = clicked.multiply(pattern(data.seen)).tocsr()
    new = policy.job.new
    # A list holds nothing that its user has seen, so the policy has these pairs from the experiment itself.
    if 2 * learned.nnz > clicked.nnz:
        notes.append(
            "The policy has taken in this log's clicks, and items may have stopped being new since the launch. "
            "To count those too, give a copy of the policy from the launch."
        )
        if data.timeline is None:  # Else the very click that is to be counted would make its item warm.
            new = new | (data.counts - column_sizes(learned) < (policy.summary.warm_after or 1))
    flags: Flags = np.r_[new, True][item_rows]
    return flags
