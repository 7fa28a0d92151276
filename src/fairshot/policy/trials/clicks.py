"""What clicks and their absence say, when read against what was shown.

An item's odds are multiplied by (prior + clicks) / (prior + expected clicks), the mean of a Gamma-Poisson model. A pair
that was looked at with the chance d, and not clicked, has its odds multiplied by 1 − d. Clicks are expected by today's
scores, so what the model has itself learned from them is not counted twice.
"""

import os
from dataclasses import replace

import numpy as np

from fairshot.arrays import Floats, Ints, Sparse, entry_rows, kept_entries, with_data, within
from fairshot.policy.trials.record import Record
from fairshot.pricing.calibration import Calibrator, Standardiser
from fairshot.pricing.evidence import Evidence
from fairshot.pricing.task import Task


def T(n, v):
    return float(os.environ.get(n, v))


_PRIOR_NEW = T("PN", 2)  # In clicks.
_PRIOR_OLD = T("PO", 2)
_PRIOR_LEVEL = 20
_LEAST_LEFT = 0.02
_ZERO = T("ZERO", -3)  # The standard score that a multiplier leaves where it is.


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
    weights = np.exp2(-record.ages)
    clicks = np.bincount(record.pairs.indices, weights * within(record.pairs, likes), len(record.looks))[pool.rows]
    entries = with_data(record.pairs, np.arange(1, record.pairs.nnz + 1))[user_rows][:, pool.rows].sorted_indices()
    looked = -np.expm1(-record.pairs.data)
    recent = weights * looked
    own = entries.data - 1
    items = entries.indices
    scores = standard.scorer.at(entries)
    odds = chances(scores, entry_rows(entries), items if T("ITEM", 0) else None)
    # All other looks were those of users with no scores of their own.
    others = (np.bincount(record.pairs.indices, recent, len(record.looks)) + record.strangers)[pool.rows]
    others = np.maximum(others - np.bincount(items, recent[own], size), 0)
    newcomer = task.newcomer_base.standardised().table(np.array([0]))[0]
    average = replace(chances, by_user=chances.by_user.mean(axis=1, keepdims=True))
    others = others * average(newcomer, np.zeros(size, int))
    expected = np.bincount(items, recent[own] * odds, size) + others
    shown_at = np.bincount(items, recent[own] * odds * scores, size) + others * newcomer
    # A shop's click rate has its own level, and so has that of its new items.
    level = (clicks.sum() + _PRIOR_LEVEL) / (expected.sum() + _PRIOR_LEVEL)
    multipliers = np.ones(size)
    anchors = np.zeros(size)
    for group, prior in (pool.new, _PRIOR_NEW), (~pool.new, _PRIOR_OLD):
        shared = (clicks[group].sum() + _PRIOR_LEVEL) / (level * expected[group].sum() + _PRIOR_LEVEL)
        shared = shared ** T("GROUP", 1)
        multipliers[group] = (shared * (prior + clicks) / (prior + shared * level * expected))[group]
        usual = (shown_at[group].sum() + 1e-9) / (expected[group].sum() + 1e-9)
        anchors[group] = ((level * shown_at + usual) / (level * expected + 1))[group]
    anchors = np.maximum(anchors, 0)
    factors = np.maximum((chances.raised(anchors, multipliers) - _ZERO) / (anchors - _ZERO), _LEAST_LEFT)
    scores = factors[items] * (scores - _ZERO) + _ZERO
    ignored = ~within(entries, task.excluded.sorted_indices())
    drops = chances.raised(scores, np.maximum(1 - looked[own], _LEAST_LEFT) ** T("PAIR", 1)) - scores
    before = task.evidence or Evidence(
        np.ones(size), np.zeros(size), np.zeros((len(user_rows), 0)), np.zeros((size, 0))
    )
    evidence = Evidence(
        factors * before.factors,
        factors * (before.shifts - _ZERO) + _ZERO,
        before.users,
        factors[:, None] * before.items,
        kept_entries(with_data(entries, np.minimum(drops, 0).astype(np.float32)), ignored),
    )
    return evidence, multipliers
