"""A fitted model on held-out likes."""

from dataclasses import replace

import numpy as np

from fairshot.arrays import Ints, row_sizes, sample
from fairshot.methods import Validation
from fairshot.metrics.validation import Holdout
from fairshot.models import FittedModel
from fairshot.models.base import ValidationScore
from fairshot.policy.fitting.base import Base
from fairshot.policy.fitting.splitting import HeldOut
from fairshot.ranking.scorer import Product

_MOST_USERS = 2**14
_FEWEST_USERS = 2**12
_MOST_CELLS = 2**28
# To choose between settings, which takes many scores, a large job is cut down further.
_CELLS_TO_CHOOSE = 2**25
_ITEMS_TO_CHOOSE = 2**12  # The most popular, and as many of the others.


def _holdout(held: HeldOut, scored: Ints, pool_size: int, by_rows: bool = False) -> tuple[Ints, Holdout | None]:
    """A sample of the users, and the holdout of those who have a match. Going forwards, they are those who came."""
    job = held.job
    most = _MOST_USERS if by_rows else int(np.clip(_MOST_CELLS // len(job.pool.rows), _FEWEST_USERS, _MOST_USERS))
    users = sample(scored[row_sizes(held.matches)[scored] > 0] if held.forward else scored, most, job.options.seed)
    matches, seen = (pairs[users][:, job.pool.rows] for pairs in (held.matches, job.data.seen))
    if not matches.nnz:
        return users, None
    if held.forward and job.options.pool == "all":  # The shop's own lists of that day need no scaling.
        pool_size = len(job.pool.rows)
    lengths = row_sizes(job.data.seen)
    return users, Holdout.of(matches, seen, lengths[users], job.options.k, pool_size, job.options.seed)


def validation_of(held: HeldOut, model: FittedModel, pool_size: int, in_sample: bool) -> Validation | None:
    base = Base.of(held.job, model)
    users, holdout = _holdout(held, base.scored_rows, pool_size, model.scorer.offers is not None)
    if holdout is None:
        return None
    task = replace(base.task(users), cutoffs=holdout.cutoffs)
    if held.forward:
        visits = np.full(len(users), np.count_nonzero(row_sizes(held.matches)[base.scored_rows]) / len(users))
        task = replace(task, traffic=replace(task.traffic, visits=visits))
    return Validation(task, held.matches[users][:, held.job.pool.rows], holdout, in_sample)


def scoring(held: HeldOut, pool_size: int) -> ValidationScore | None:
    """What gives the accuracy of a scorer of all users and items, if any user has a match."""
    users, holdout = _holdout(held, np.flatnonzero(held.job.history_lengths), pool_size)
    if holdout is None:
        return None
    pool = held.job.pool
    columns = np.arange(len(pool.rows))
    if len(columns) * len(holdout.user_rows) > _CELLS_TO_CHOOSE:
        order = np.argsort(-pool.popularity * ~pool.new, kind="stable")
        others = sample(np.sort(order[_ITEMS_TO_CHOOSE:]), _ITEMS_TO_CHOOSE, held.job.options.seed)
        columns = np.sort(np.r_[order[:_ITEMS_TO_CHOOSE], others])
        holdout = replace(holdout.for_items(columns), pool_size=holdout.pool_size * len(columns) // len(pool.rows))
        holdout = holdout.thinned(_CELLS_TO_CHOOSE // len(columns), held.job.options.seed)
    chosen = holdout
    cap = pool.cap and pool.cap.for_items(columns)

    def validation_score(scorer: Product) -> float:
        scorer = replace(scorer.for_users(users).for_items(pool.rows[columns]), cap=cap)
        return chosen.accuracy(scorer) if scorer.is_finite else 0.0

    return validation_score
