"""Bringing the record of what was shown up to an update's day."""

import numpy as np

from fairshot.arrays import Flags, Floats
from fairshot.data.ids import require_shared
from fairshot.data.inputs import joined_note
from fairshot.data.timeline import Timeline
from fairshot.methods import Exposure
from fairshot.policy.state import PolicyState
from fairshot.policy.trials.record import Impressions, Record
from fairshot.policy.updating.inputs import UpdatedInputs
from fairshot.policy.updating.shown import Shown

# With times, evidence halves in a horizon. With none it does in this many days of a log, or batches of lists.
_HALF_LIFE = 14


def recorded(policy: PolicyState, today: UpdatedInputs, new: Flags, notes: list[str]) -> Record | None:
    """The record with today's impressions, and with a verdict on each trial that is over."""
    data = today.data
    shown = today.shown if today.shown and len(today.shown.pairs) else None
    if policy.record is None and shown is None:
        return None
    # `exposure` takes lists alone, to carry over what is owed. They do not show that anything was ignored.
    clicks_given = today.data.seen.nnz > policy.data.seen.nnz or (shown and shown.has_clicks)
    if policy.record is None and isinstance(policy.method.settings, Exposure) and not clicks_given:
        return None
    shape = data.seen.shape
    record = Record.empty(*shape)
    if policy.record:
        record = policy.record.moved(today.changes.user_rows, today.changes.item_rows, shape)
    if (before := policy.data.timeline) and data.timeline:
        record = record.aged((data.timeline.now - before.now) / before.horizon)
    if shown:
        pairs = shown.pairs
        require_shared("item", pairs.name, pairs.items.ids, "the policy", data.items.ids)
        users, items = data.users.rows_of(pairs.users), data.items.rows_of(pairs.items)
        ages = _ages(shown, data.timeline)
        if not data.timeline:
            record = record.aged(float(ages.max()) + 1 / _HALF_LIFE)
        kept = items >= 0
        if shown.has_clicks:  # A like from before is no click on this list.
            kept &= pairs.liked | (users < 0) | (today.changes.likes[users, items] == 0)
        record = record.with_shown(Impressions(users[kept], items[kept], shown.ranks[kept], ages[kept]))
        notes.append(
            f"{pairs.name} has {len(pairs):,} impressions for {len(pairs.users.ids):,} users. "
            + joined_note(None, "item", pairs.items.ids, "the policy", data.items.ids)
        )
    record = record.trimmed(data.likes, policy.summary.k).with_verdicts(data.likes, new)
    clicks = record.clicks(data.likes).sum()
    advice = "" if clicks else " Give clicks as --feedback, or as a column `clicked`, for items to be judged by them."
    notes.append(f"On record: {record.impressions.sum():,} impressions and {clicks:,} clicks.{advice}")
    return record


def _ages(shown: Shown, timeline: Timeline | None) -> Floats:
    """In half-lives."""
    times = shown.pairs.times
    if times is None:
        return np.zeros(len(shown.ranks))
    if timeline:
        return (timeline.now - times) / timeline.horizon
    later_days: Floats = np.unique(-np.floor(times), return_inverse=True)[1] / _HALF_LIFE
    return later_days
