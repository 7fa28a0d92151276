"""A method applied to all of a job's users, and what that adds to a policy."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from fairshot.arrays import Floats, Ints, placed, sample
from fairshot.fairness.base import Earlier, Method, Repair, Trial
from fairshot.fairness.candidates import enough_users
from fairshot.policy.job import Job
from fairshot.policy.summary import Change
from fairshot.progress import track
from fairshot.ranking import workers
from fairshot.ranking.scorer import Product

_USERS_AT_ONCE = 2**15
_WORTH_STREAMING = 4  # Times the sample.


@dataclass(frozen=True)
class Applied:
    """`scorer` ends in the average user."""

    job: Job
    scorer: Product
    repair: Repair
    changed: bool

    @property
    def prices(self) -> Floats:
        """Of every item, in the pool or not."""
        count = len(self.job.data.items)
        prices = self.repair.prices
        return np.zeros(count) if prices is None else placed(prices, self.job.pool_rows, count)

    def summary_fields(self) -> dict[str, Any]:
        """The part of the summary that every update rewrites."""
        job = self.job
        repair = self.repair
        notes = []
        if 0 < len(job.pool_rows) <= job.options.k:
            notes.append(
                f"The pool is no larger than k = {job.options.k}, so every item is listed and only the order matters."
            )
        if unscored := len(job.data.users) + 1 - self.scorer.shape[0]:
            notes.append(
                f"{unscored:,} users have no vector or no like to go by. They get the average user's list, "
                "and the fit's figures leave them out."
            )
        return {
            "users": len(job.data.users),
            "interactions": job.data.seen.nnz,
            "warm_items": int(job.warm.sum()),
            "pool_items": len(job.pool_rows),
            "new_items": int((~job.warm[job.pool_rows]).sum()),
            "notes": notes + repair.notes,
            "repaired": self.changed,
            "expected": repair.expected and Change(before=repair.expected[0], after=repair.expected[1]),
            "frontier": repair.frontier,
        }


def apply(
    method: Method, job: Job, scorer: Product, users: Ints, trial: Trial | None = None, earlier: Earlier | None = None
) -> Applied:
    """With many users, the item side is solved on a sample, and the rest go through in blocks."""
    enough = max(_USERS_AT_ONCE, enough_users(len(job.pool_rows), job.options.k))
    streamed = method.works_on_a_sample and len(users) > _WORTH_STREAMING * enough
    problem = job.problem(
        scorer, sample(users, enough, job.options.seed) if streamed else users, trial=trial, earlier=earlier
    )
    problem = replace(problem, everyone=len(users))
    if len(job.pool_rows):
        repair = method.repair(problem)
    else:
        repair = Repair(
            problem.base, ["The pool is empty, so every list is."], memory=earlier.memory if earlier else {}
        )
    fair = repair.scorer
    if streamed:
        fair = _streamed(repair, job, scorer, users)
    return Applied(job, fair.with_average_user(), repair, repair.scorer is not problem.base)


def _streamed(repair: Repair, job: Job, scorer: Product, users: Ints) -> Product:
    first = repair.scorer
    blocks = workers.blocks(len(users), _USERS_AT_ONCE)
    vectors = np.empty((len(users), first.users.shape[1]), np.float32)
    histories = []
    offers = []
    for block in track(blocks, "Scoring every user", len(blocks)):
        problem = job.problem(scorer, users[block])
        part = repair.for_others(problem) if repair.for_others else problem.base
        vectors[block] = part.users
        histories += [part.terms.history] if part.terms else []
        offers += [] if part.offers is None else [part.offers]
    terms = first.terms and replace(first.terms, history=sparse.csr_array(sparse.vstack(histories, format="csr")))
    return Product(
        vectors, first.items, terms, sparse.csr_array(sparse.vstack(offers, format="csr")) if offers else None
    )
