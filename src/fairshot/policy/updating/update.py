"""`update`: take in a day's changes without training again, and go on pricing from where it stood."""

from dataclasses import replace
from functools import partial

import numpy as np

from fairshot import progress as bars
from fairshot.arrays import Floats, placed
from fairshot.data.ids import Vocabulary
from fairshot.errors import FairshotError
from fairshot.methods import Diagnostics, Exposure, FittedMethod, Task
from fairshot.methods.base import Carried
from fairshot.metrics.hits import discount
from fairshot.models import FittedModel
from fairshot.models.supplied import SuppliedScorer, with_fresh
from fairshot.policy.fitting.applying import apply, summary_fields
from fairshot.policy.fitting.base import Base
from fairshot.policy.fitting.job import Job
from fairshot.policy.options import reader_of
from fairshot.policy.state import PolicyState
from fairshot.policy.trials.table import tally, trials
from fairshot.policy.updating.inputs import UpdatedInputs, UpdateOptions, read_changes
from fairshot.policy.updating.recording import recorded
from fairshot.policy.updating.shown import Shown

_CHANGES = "items", "item_vectors", "user_vectors", "retire", "restore", "feedback", "shown", "as_of"


def updated(policy: PolicyState, options: UpdateOptions) -> PolicyState:
    """The policy with the changes taken in."""
    summary = policy.summary
    min_rating = summary.min_rating if options.get("min_rating") is None else options["min_rating"]
    reader = reader_of({**options, "min_rating": min_rating}, UpdateOptions)
    reader.recall(summary.reading)
    if all(options.get(name) is None for name in _CHANGES):
        raise FairshotError(
            "There is nothing to update. Give --items, --feedback, --retire, --shown, --as-of or vectors."
        )
    with bars.stage("Reading"):
        today = read_changes(policy, reader, options)
        reader.finish()
    job = Job(today.data, today.features, summary)
    job = replace(job, record=recorded(policy, today, job.new, reader.notes))
    with bars.stage("Scoring"):
        model = _model(policy, job, today)
    base = Base.of(job, model, policy.calibrator)
    # An owner who has left the pool is owed nothing, and one who has joined it nothing yet.
    owed = np.r_[_owed(policy, today.shown, reader.notes), 0][Vocabulary(policy.job.owner_ids).rows(job.owner_ids)]
    prices = placed(policy.prices, today.changes.item_rows, len(today.data.items))[job.pool.rows]
    update = partial(policy.method.update, budget=summary.budget, carried=Carried(prices, owed))

    def idle(task: Task) -> FittedMethod:
        return replace(policy.method, scorer=task.base, prices=None, diagnostics=Diagnostics())

    on_a_sample = policy.method.settings.works_on_a_sample
    method, changed = apply(base, update if len(job.pool.rows) else idle, summary.budget, on_a_sample)
    fields = summary_fields(base, method, changed) | {"read": reader.notes, "updates": summary.updates + 1}
    features = replace(policy.features, matrix=today.features)
    summary = summary.changed(**fields, shown=today.counted)
    later = PolicyState.of(summary, base, features, method, owed)
    if later.record is None or not job.pool.new.any():
        return later
    return replace(later, summary=summary.changed(notes=[*summary.notes, tally(trials(later))]))


def _model(policy: PolicyState, job: Job, today: UpdatedInputs) -> FittedModel:
    if not isinstance(model := policy.model, SuppliedScorer):
        return model.update(job.training, today.changes)
    own = model.moved(today.changes, job.data.seen.shape)
    users = with_fresh(own.users, today.user_vectors, job.data.users)
    items = with_fresh(own.items, today.item_vectors, job.data.items)
    return SuppliedScorer.of(replace(own, users=users, items=items), model.graft, job.training)


def _owed(policy: PolicyState, shown: Shown | None, notes: list[str]) -> Floats:
    """The exposure that each owner in the pool is owed, once these lists have been shown."""
    method = policy.method.settings
    if not isinstance(method, Exposure) or shown is None or not len(shown.pairs):
        return policy.owed
    columns = policy.pool.rows_of(shown.pairs.items)
    exposure = np.bincount(columns + 1, discount(shown.ranks), len(policy.pool) + 1)[1:].astype(np.float64)
    owed: Floats = policy.owed + method.shortfall(policy.job.pool, policy.job.training.quality, exposure)
    notes.append(f"After the lists of {shown.pairs.name}, {np.maximum(owed, 0).sum():,.1f} units of exposure are owed.")
    return owed
