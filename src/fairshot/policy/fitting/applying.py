"""A method applied to all of a job's users, for `fit` and for `update`."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from fairshot.arrays import sample, with_data
from fairshot.data.timeline import date_text, duration_text
from fairshot.errors import FairshotError
from fairshot.methods import Budget, Diagnostics, FittedMethod, Task
from fairshot.policy.fitting.base import Base, require_sound
from fairshot.policy.summary import Change
from fairshot.pricing.forecast import enough_users
from fairshot.pricing.newcomers import newcomer_scorer
from fairshot.progress import track
from fairshot.ranking import workers
from fairshot.ranking.scorer import Product, stacked

_USERS_AT_ONCE = 2**15
_WORTH_STREAMING = 4  # Times the sample.


def apply(
    base: Base, fit: Callable[[Task], FittedMethod], budget: Budget, on_a_sample: bool
) -> tuple[FittedMethod, bool]:
    """The method with a scorer of all scored users and then of the newcomers, and whether that is not the base's.

    With many users, the item side is solved on a sample, and the rest go through in blocks.
    """
    users = base.scored_rows
    options = base.job.options
    enough = max(_USERS_AT_ONCE, enough_users(len(base.job.pool.rows), options.k))
    streamed = on_a_sample and len(users) > _WORTH_STREAMING * enough
    task = base.task(sample(users, enough, options.seed) if streamed else users)
    fitted = fit(task)
    if fitted.scorer is task.base:
        return replace(fitted, scorer=base.scorer()), False
    require_sound(fitted.scorer, task.base.shape, f"{fitted.settings.label} method")
    _require_possible(fitted.diagnostics)
    newcomers = newcomer_scorer(task, fitted.prices, budget.max_loss)
    blocks = workers.blocks(len(users), _USERS_AT_ONCE if streamed else len(users))
    # The newcomers have columns of their own, which are zero for everyone else.
    width = fitted.scorer.users.shape[1]
    vectors = np.zeros((len(users) + newcomers.shape[0], width + newcomers.users.shape[1]), np.float32)
    vectors[len(users) :, width:] = newcomers.users
    sparse_parts = []
    for block in track(blocks, "Scoring every user", len(blocks)):
        part = fitted.transform(base.task(users[block])) if streamed else fitted.scorer
        vectors[block, :width] = part.users
        sparse_parts.append(replace(part, users=part.users[:, :0].copy(), items=part.items[:, :0]))
    whole = stacked([*sparse_parts, _blank_rows(sparse_parts[0], task, newcomers.shape[0])])
    whole = replace(whole, users=vectors, items=np.hstack([part.items, newcomers.items]), cap=task.pool.cap)
    return replace(fitted, scorer=whole), True


def _blank_rows(like: Product, task: Task, count: int) -> Product:
    """Users with no sparse terms, who may be offered what the base offers a newcomer."""
    terms = like.terms and replace(
        like.terms, history=sparse.csr_array((count, like.terms.history.shape[1]), dtype="f4")
    )
    offers = task.newcomer.offers
    if offers is not None:
        offers = with_data(offers, 0 * offers.data)[:, task.pool.rows][np.zeros(count, int)]
    return Product(np.zeros((count, 0)), like.items, terms, offers)


def _require_possible(diagnostics: Diagnostics) -> None:
    for figures in [*(diagnostics.expected or []), *diagnostics.frontier]:
        for name, value in figures.items():
            if not -1e-6 <= value <= (np.inf if "ermse" in name else 1.001):
                raise FairshotError(
                    f"The fit expects {name} to be {value:.3g}, which is impossible, so its budget cannot be trusted. "
                    "Check the vectors or the scores for values that are far out of scale."
                )


def summary_fields(base: Base, fitted: FittedMethod, changed: bool) -> dict[str, Any]:
    """The part of the summary that every update rewrites."""
    job = base.job
    notes = []
    if not len(job.pool.rows):
        notes.append("The pool is empty, so every list is.")
    elif len(job.pool.rows) <= job.options.k:
        notes.append(
            f"The pool is no larger than k = {job.options.k}, so every item is listed and only the order matters."
        )
    if unscored := len(job.data.users) - len(base.scored_rows):
        notes.append(f"{unscored:,} users have no vector or no like to go by. They get a newcomer's list.")
    if job.visits and (share := job.visits.newcomers / (job.visits.newcomers + job.visits.chances.sum())):
        notes.append(f"Going by the last horizon, {share:.0%} of the users will be newcomers, with no history.")
    if job.pool.dead_stock is not None and (dead := int(job.pool.dead_stock.sum())):
        notes.append(f"{dead:,} items were listed long ago and have never sold. They are dead stock, and not promoted.")
    if changed and len(outliers := np.flatnonzero(base.tempering.factors < 1)):
        names = ", ".join(job.data.items.ids.gather(outliers[:5]))
        notes.append(
            f"The scores of {len(outliers):,} items ({names}) swing far further than any other's, and were scaled down."
        )
    timeline = job.data.timeline
    expected = fitted.diagnostics.expected
    return {
        "method": fitted.settings.label,
        "settings": base.model.settings.model_dump(mode="json") | fitted.settings.model_dump(mode="json"),
        "now": timeline and date_text(timeline.now),
        "horizon": timeline and duration_text(timeline.horizon),
        "users": len(job.data.users),
        "interactions": job.data.seen.nnz,
        "warm_items": int((~job.new).sum()),
        "pool_items": len(job.pool.rows),
        "new_items": int(job.pool.new.sum()),
        "notes": notes + fitted.diagnostics.notes,
        "repaired": changed,
        "expected": expected and Change(before=expected[0], after=expected[1]),
        "frontier": fitted.diagnostics.frontier,
    }
