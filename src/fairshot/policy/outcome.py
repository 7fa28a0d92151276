"""What a job and its repair add to a policy."""

from typing import Any

import numpy as np

from fairshot.arrays import Floats, placed
from fairshot.fairness.base import Problem, Repair
from fairshot.policy.job import Job
from fairshot.policy.summary import Change


def summary_fields(job: Job, problem: Problem, repair: Repair) -> dict[str, Any]:
    """The part of the summary that every update rewrites."""
    pool_size, unscored, notes = len(job.pool_rows), len(job.data.users) - problem.scorer.shape[0], []
    if pool_size <= job.options.k:
        notes.append(
            f"The pool is no larger than k = {job.options.k}, so every item is listed and only the order matters."
        )
    if unscored:
        notes.append(f"{unscored:,} users have no vector or no like to go by. They get the average user's list.")
    return {
        "users": len(job.data.users),
        "interactions": job.data.met.nnz,
        "warm_items": len(problem.warm_rows),
        "pool_items": pool_size,
        "new_items": int(problem.new.sum()),
        "notes": notes + repair.notes,
        "repaired": repair.scorer is not problem.base,
        "expected": repair.expected and Change(before=repair.expected[0], after=repair.expected[1]),
        "frontier": repair.frontier,
    }


def item_prices(job: Job, repair: Repair) -> Floats:
    """The price of every item, in the pool or not."""
    count = len(job.data.items)
    return np.zeros(count) if repair.prices is None else placed(repair.prices, job.pool_rows, count)
