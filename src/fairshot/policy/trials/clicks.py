"""What clicks and their absence say, when read against what was shown.

An item's chances are multiplied by (prior + clicks) / (prior + expected clicks), the mean of a Gamma-Poisson model. A
pair that was looked at with the chance d, and not clicked, has its chance p lowered to p(1 − d) / (1 − pd). Clicks are
expected by today's scores, so what the model has itself learned from them is not counted twice.
"""

from dataclasses import dataclass, replace

import numpy as np

from fairshot.arrays import Floats, Ints, Sparse, entry_rows, kept_entries, with_data, within
from fairshot.policy.trials.record import Record
from fairshot.pricing.calibration import Calibrator, Chances, Standardiser
from fairshot.pricing.evidence import Evidence
from fairshot.pricing.task import Task
from fairshot.ranking.scorer import Product

_PRIOR_NEW = 1  # In clicks.
_PRIOR_OLD = 2
_PRIOR_LEVEL = 20
_LEAST_LEFT = 0.02
_MOST_LIKELY = 0.9
_UNLIKED = -0.3  # The standard score that stands for no chance, and that a multiplier leaves where it is.


@dataclass(frozen=True)
class _Expected:
    """What today's scores make of the record. Looks and clicks count for less as they age."""

    pairs: Sparse  # The task's users × pool: the chance that each shown pair was looked at.
    scores: Floats  # Standardised. This and the next are by entry of `pairs`.
    chances: Floats
    clicks: Floats  # By item, as is the next.
    score_sums: Floats  # Of the scores at which those clicks were expected.

    @classmethod
    def of(cls, task: Task, user_rows: Ints, record: Record, scorer: Product, chances: Chances) -> _Expected:
        pool_rows = task.pool.rows
        size = len(pool_rows)
        looked = -np.expm1(-record.pairs.data)
        recent = looked * np.exp2(-record.ages)
        entries = with_data(record.pairs, np.arange(1, record.pairs.nnz + 1.0))[user_rows][
            :, pool_rows
        ].sorted_indices()
        own = entries.data.astype(np.int64) - 1
        scores = scorer.at(entries)
        of_pairs = chances(scores, entry_rows(entries))
        # All other looks were those of users with no scores of their own, who are taken as average ones.
        looks = (np.bincount(record.pairs.indices, recent, len(record.looks)) + record.strangers)[pool_rows]
        other_looks = np.maximum(looks - np.bincount(entries.indices, recent[own], size), 0)
        newcomer = task.newcomer_base.standardised().table(np.array([0]))[0]
        average = replace(chances, by_user=chances.by_user.mean(axis=1, keepdims=True))
        others = other_looks * average(newcomer, np.zeros(size, int))
        clicks = np.bincount(entries.indices, recent[own] * of_pairs, size) + others
        score_sums = np.bincount(entries.indices, recent[own] * of_pairs * scores, size) + others * newcomer
        return cls(with_data(entries, looked[own]), scores, of_pairs, clicks, score_sums)


def from_clicks(
    task: Task, user_rows: Ints, record: Record, likes: Sparse, calibrator: Calibrator
) -> tuple[Evidence, Floats]:
    """The task's evidence with that of the record, and each item's multiplier.

    The task's users are `user_rows`. The record and the likes have all users and items.
    """
    pool = task.pool
    size = len(pool.rows)
    standard = Standardiser.of(task.prior, task)(task.prior, task)
    chances = calibrator.chances(standard)
    expected = _Expected.of(task, user_rows, record, standard.scorer, chances)
    recent = np.exp2(-record.ages) * within(record.pairs, likes)
    clicks = np.bincount(record.pairs.indices, recent, len(record.looks))[pool.rows]
    # A shop's click rate has its own level, and within that so has that of its new items.
    level = float((clicks.sum() + _PRIOR_LEVEL) / (expected.clicks.sum() + _PRIOR_LEVEL))
    due = level * expected.clicks
    multipliers = np.ones(size)
    shown_at = np.zeros(size)
    for group, prior in (pool.new, _PRIOR_NEW), (~pool.new, _PRIOR_OLD):
        shared = (clicks[group].sum() + _PRIOR_LEVEL) / (due[group].sum() + _PRIOR_LEVEL)
        multipliers[group] = (shared * (prior + clicks) / (prior + shared * due))[group]
        usual = (expected.score_sums[group].sum() + 1e-9) / (expected.clicks[group].sum() + 1e-9)
        shown_at[group] = np.maximum((level * expected.score_sums + usual) / (due + 1), 0)[group]
    # A factor on an item's scores gives its multiplier exactly at the scores that it was shown at.
    factors = np.maximum((chances.raised(shown_at, multipliers) - _UNLIKED) / (shown_at - _UNLIKED), _LEAST_LEFT)
    pairs = expected.pairs
    scores = factors[pairs.indices] * (expected.scores - _UNLIKED) + _UNLIKED
    liked = np.minimum(level * multipliers[pairs.indices] * expected.chances, _MOST_LIKELY)
    drops = chances.raised(scores, np.maximum((1 - pairs.data) / (1 - liked * pairs.data), _LEAST_LEFT)) - scores
    ignored = kept_entries(with_data(pairs, np.minimum(drops, 0).astype(np.float32)), ~within(pairs, task.excluded))
    before = task.evidence or Evidence(
        np.ones(size), np.zeros(size), np.zeros((len(user_rows), 0)), np.zeros((size, 0))
    )
    shifts = factors * (before.shifts - _UNLIKED) + _UNLIKED
    return Evidence(
        factors * before.factors, shifts, before.users, factors[:, None] * before.items, ignored, level
    ), multipliers
