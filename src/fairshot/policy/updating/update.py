"""`update`: take in a day's changes without training again, and go on pricing from where it stood."""

import hashlib
from dataclasses import replace
from functools import partial

import numpy as np

from fairshot import progress as bars
from fairshot.arrays import Floats, placed
from fairshot.data.ids import Vocabulary, require_shared
from fairshot.data.lists import read_lists
from fairshot.errors import FairshotError
from fairshot.io.reader import Reader, Source
from fairshot.methods import Diagnostics, Exposure, FittedMethod, Task
from fairshot.methods.base import Carried
from fairshot.metrics.hits import discount
from fairshot.models.supplied import with_fresh
from fairshot.policy.fitting.applying import Base, apply, summary_fields
from fairshot.policy.fitting.job import Job
from fairshot.policy.options import reader_of
from fairshot.policy.state import PolicyState
from fairshot.policy.updating.inputs import UpdateOptions, read_changes

_SHOWN_REMEMBERED = 1000
_CHANGES = "items", "item_vectors", "user_vectors", "retire", "restore", "feedback", "shown", "as_of"


def updated(policy: PolicyState, options: UpdateOptions) -> PolicyState:
    """The policy with the changes taken in."""
    summary = policy.summary
    min_rating = summary.min_rating if options.get("min_rating") is None else options["min_rating"]
    reader = reader_of({**options, "min_rating": min_rating}, UpdateOptions)
    if all(options.get(name) is None for name in _CHANGES):
        raise FairshotError(
            "There is nothing to update. Give --items, --feedback, --retire, --shown, --as-of or vectors."
        )
    with bars.stage("Reading"):
        today = read_changes(policy, reader, options)
        shown = options.get("shown")
        owed, digests = (policy.owed, summary.shown) if shown is None else _after_showing(policy, reader, shown)
        reader.finish()
    job = Job(today.data, today.features, summary)
    with bars.stage("Scoring"):
        model = policy.model.update(job.training, today.changes)
    if today.user_vectors or today.item_vectors:
        users = with_fresh(model.scorer.users, today.user_vectors, today.data.users)
        items = with_fresh(model.scorer.items, today.item_vectors, today.data.items)
        model = replace(model, scorer=replace(model.scorer, users=users, items=items))
    base = Base.of(job, model)
    # An owner who has left the pool is owed nothing, and one who has joined it nothing yet.
    owed = np.r_[owed, 0][Vocabulary(policy.job.owner_ids).rows(job.owner_ids)]
    prices = placed(policy.prices, today.changes.item_rows, len(today.data.items))[job.pool.rows]
    update = partial(policy.method.update, budget=summary.budget, carried=Carried(prices, owed))

    def idle(task: Task) -> FittedMethod:
        return replace(policy.method, scorer=task.base, prices=None, diagnostics=Diagnostics())

    on_a_sample = policy.method.settings.works_on_a_sample
    method, changed = apply(base, update if len(job.pool.rows) else idle, summary.budget, on_a_sample)
    fields = summary_fields(base, method, changed) | {"read": reader.notes, "updates": summary.updates + 1}
    features = replace(policy.features, matrix=today.features)
    summary = summary.changed(**fields, shown=digests)
    return PolicyState(summary, today.data, features, model, base.newcomer, base.scored_rows, method, owed)


def _after_showing(policy: PolicyState, reader: Reader, source: Source) -> tuple[Floats, tuple[str, ...]]:
    """What each owner in the pool is owed once these lists have been shown, and the digests of all that were."""
    method = policy.method.settings
    if not isinstance(method, Exposure):
        raise FairshotError(
            f"--shown carries exposure over, so it needs the exposure method, not {policy.summary.method}."
        )
    lists = read_lists(reader, source, {"user": policy.data.users.ids, "item": policy.data.items.ids})
    require_shared("item", lists.name, lists.items.ids, "the policy's pool", policy.pool.ids)
    entries = np.column_stack([lists.user_rows, lists.ranks, lists.item_rows]).astype("<i8")
    entries = entries[np.argsort(entries[:, 0] << 32 | entries[:, 1])]
    names = "\n".join([*lists.users.ids, *lists.items.ids]).encode()
    if (digest := hashlib.sha256(entries.tobytes() + names).hexdigest()[:24]) in policy.summary.shown:
        reader.notes.append(f"The lists of {lists.name} have been counted before, and are not counted again.")
        return policy.owed, policy.summary.shown
    columns = policy.pool.rows(lists.items.ids)[entries[:, 2]]
    exposure = np.bincount(columns + 1, discount(entries[:, 1]), len(policy.pool) + 1)[1:].astype(np.float64)
    owed: Floats = policy.owed + method.shortfall(policy.job.pool, policy.job.training.quality, exposure)
    reader.notes.append(
        f"After the lists of {lists.name}, {np.maximum(owed, 0).sum():,.1f} units of exposure are owed."
    )
    return owed, (*policy.summary.shown, digest)[-_SHOWN_REMEMBERED:]
