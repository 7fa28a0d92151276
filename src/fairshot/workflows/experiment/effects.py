"""How two arms differ, with intervals over users.

A few users make most of the clicks, and a small arm holds too few of them for a normal interval. So the logarithm of
the arms' ratio is divided by its standard error, and the limits of that come from dealing the users into arms afresh
(a studentised permutation test). It is exact where the arms do not differ, and does not assume equal variances.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from fairshot.arrays import Flags, Floats, Sparse, row_sizes
from fairshot.metrics.intervals import LEVEL
from fairshot.ranking import workers

# Sizes are planned a little above four in five, as a log so far has seldom met its heaviest users.
PLANNED_POWER = 0.85
_DEALS = 1000
_CELLS_AT_ONCE = 2**20
_Z = float(special.ndtri((1 + LEVEL) / 2))
_LEAST_LIMIT = _Z / np.sqrt(2)  # The jackknife overstates a variance by up to about two; ties can give less still.


@dataclass(frozen=True)
class Effect:
    """A figure in each arm. With 0 in the control arm, the change and its high end are None."""

    control: float
    fair: float
    change: float | None
    interval: tuple[float | None, float | None]


class ArmFigure(NamedTuple):
    """A figure of one arm, in each of several deals."""

    value: Floats
    variance: Floats
    unit: float  # What one more click would add.


# From deals × users, with 1 for the control arm, and that arm's size: the control arm's figure, then the fair arm's.
type ArmMeasure = Callable[[Floats, int], tuple[ArmFigure, ArmFigure]]


def mean_of(values: Floats) -> ArmMeasure:
    """The mean over an arm's users."""
    powers = np.column_stack([values, values**2])
    totals = powers.sum(axis=0)

    def arm(sums: Floats, size: int) -> ArmFigure:
        mean = sums[:, 0] / size
        return ArmFigure(mean, (sums[:, 1] / size - mean**2) / (size - 1), 1 / size)

    def measure(control: Floats, size: int) -> tuple[ArmFigure, ArmFigure]:
        sums = control @ powers
        return arm(sums, size), arm(totals - sums, len(values) - size)

    return measure


def reach_of(clicked: Sparse) -> ArmMeasure:
    """The items that as many users as the smaller arm has would click, from users × items with a 1 for each click.

    For the larger arm it is the exact mean over all groups of that size (rarefaction). The variance is the jackknife's.
    """
    users = clicked.shape[0]
    active = np.flatnonzero(row_sizes(clicked))
    pairs = clicked[active][:, np.unique(clicked.indices)].astype(np.float64)
    totals = np.bincount(pairs.indices, minlength=pairs.shape[1])[:, None]

    def arm(members: Floats, counts: Floats, size: int, equal: int) -> ArmFigure:
        # The chance that a group holds none of an item's 0, 1, 2... clickers.
        steps = np.arange(min(size, int(totals.max(initial=0))))
        missed = np.r_[1, np.cumprod(np.maximum(size - equal - steps, 0) / (size - steps))]
        clickers = np.rint(counts).astype(np.int64)
        lost = members * (pairs @ np.r_[0, -np.diff(missed)][clickers])  # By leaving out each user's clicks.
        variance = (lost**2).sum(axis=0) - lost.sum(axis=0) ** 2 / size
        return ArmFigure((1 - missed[clickers]).sum(axis=0), variance, equal / size)

    def measure(control: Floats, size: int) -> tuple[ArmFigure, ArmFigure]:
        members = np.ascontiguousarray(control[:, active].T)
        counts = pairs.T @ members
        equal = min(size, users - size)
        return arm(members, counts, size, equal), arm(1 - members, totals - counts, users - size, equal)

    return measure


def _log_ratio(control: ArmFigure, fair: ArmFigure) -> tuple[Floats, Floats]:
    """And its standard error. An arm with no click counts as having half of one."""
    values = [np.where(arm.value > arm.unit * 1e-6, arm.value, arm.unit / 2) for arm in (control, fair)]
    variances = [np.maximum(arm.variance, arm.unit**2 / 2) for arm in (control, fair)]
    return np.log(values[1] / values[0]), np.sqrt(variances[0] / values[0] ** 2 + variances[1] / values[1] ** 2)


def effects(measures: Mapping[str, ArmMeasure], control: Flags, seed: int) -> dict[str, Effect]:
    """Each figure in both arms, and the relative change with its 95% interval."""
    users = len(control)
    size = int(control.sum())

    def deal(block: slice) -> Floats:
        generator = np.random.default_rng([seed, block.start])
        dealt = np.zeros((block.stop - block.start, users))
        for row in dealt:
            row[generator.choice(users, size, replace=False, shuffle=False)] = 1
        return np.array([np.divide(*_log_ratio(*measure(dealt, size))) for measure in measures.values()])

    ratios = np.hstack(workers.each(deal, workers.blocks(_DEALS, max(1, _CELLS_AT_ONCE // users))))
    limits = np.quantile(ratios, [(1 - LEVEL) / 2, (1 + LEVEL) / 2], axis=1).T
    return {
        name: _effect(
            *measure(control[None].astype(np.float64), size), min(low, -_LEAST_LIMIT), max(high, _LEAST_LIMIT)
        )
        for (name, measure), (low, high) in zip(measures.items(), limits, strict=True)
    }


def _effect(control: ArmFigure, fair: ArmFigure, lowest: float, highest: float) -> Effect:
    before, after = (float(arm.value[0]) if arm.value[0] > arm.unit * 1e-6 else 0.0 for arm in (control, fair))
    if not before and not after:
        return Effect(0, 0, None, (None, None))
    estimate, error = (float(part[0]) for part in _log_ratio(control, fair))
    low = float(np.expm1(estimate - highest * error)) if after else -1.0
    high = float(np.expm1(estimate - lowest * error)) if before else None
    return Effect(before, after, after / before - 1 if before else None, (low, high))


def users_to_tell(change: float, limit: float, clicks: Floats, control: Flags, control_share: float) -> int | None:
    """The users, in both arms together, at which the interval of a true change would lie clear of a limit.

    The spread of clicks comes from all users, each against their own arm's mean.
    """
    means = np.where(control, clicks[control].mean(), clicks[~control].mean())
    if not means.all() or not (gap := abs(np.log1p(change) - np.log1p(limit))):
        return None
    spread = np.sum((clicks / means - 1) ** 2) / (len(clicks) - 2)
    errors = _Z + special.ndtri(PLANNED_POWER)
    return int(np.ceil(spread * (errors / gap) ** 2 / (control_share * (1 - control_share))))
