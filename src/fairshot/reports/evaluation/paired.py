"""Differences between two sets of lists, with intervals from resampling the same users or items for both."""

from collections.abc import Callable

import numpy as np
import polars as pl

from fairshot.arrays import Flags, Floats, Ints
from fairshot.metrics import exposure, mdg
from fairshot.metrics.intervals import bootstrap
from fairshot.reports.evaluation.measures import Measures, of_users
from fairshot.reports.evaluation.measuring import Measured


def differences(first: Measured, second: Measured, counted: Flags, seed: int) -> Measures:
    """The second's figures less the first's."""
    before = first.flat.figures
    intervals: dict[str, tuple[float, float]] = {}
    if first.by_user:
        gaps = {cutoff: second.by_user[cutoff] - values for cutoff, values in first.by_user.items()}
        intervals |= of_users(gaps, seed).intervals
    for prefix, chosen in ("", pl.lit(True)), ("new.", pl.col("new")):
        if f"{prefix}mdg_all" in before:
            gains = [side.by_item.filter(chosen)["mdg"].drop_nulls().to_numpy() for side in (first, second)]
            found = _paired(gains, lambda values, _: mdg.family(values), None, seed)
            intervals |= {prefix + name: interval for name, interval in found.items()}
    tables = [("", [side.by_item.filter(counted) for side in (first, second)])]
    if first.ages:
        tables.append(("new.", [table.filter("new") for table in tables[0][1]]))
    if first.by_owner is not None and second.by_owner is not None:
        tables.append(("provider_", [first.by_owner, second.by_owner]))
    for prefix, sides in tables:
        targets = [side["target" if "target" in side else "exposure"].to_numpy() for side in sides]
        found = _paired([side["exposure"].to_numpy() for side in sides], exposure.family, targets, seed)
        intervals |= {prefix + name: interval for name, interval in found.items() if prefix + name in before}
    return Measures({name: second.flat.figures[name] - before[name] for name in intervals}, intervals)


def reversed_change(change: Measures) -> Measures:
    """The same differences the other way round. Subtracting from 0 gives no negative zero."""
    intervals = {name: (0 - high, 0 - low) for name, (low, high) in change.intervals.items()}
    return Measures({name: 0 - value for name, value in change.figures.items()}, intervals)


def _paired(
    sides: list[Floats], family: Callable[[Floats, Floats], dict[str, Floats]], targets: list[Floats] | None, seed: int
) -> dict[str, tuple[float, float]]:
    """Sorting a resample's places in each side's own order sorts its values, and integers sort faster."""
    orders = [np.argsort(values, kind="stable") for values in sides]
    places = [np.argsort(order).astype(np.int32) for order in orders]

    def figures(draws: Ints) -> dict[str, Floats]:
        before, after = (
            family(values.take(rows), wanted.take(rows))
            for values, wanted, order, place in zip(sides, targets or sides, orders, places, strict=True)
            for rows in [order.take(np.sort(place.take(draws)))]
        )
        return {name: after[name] - before[name] for name in before}

    return bootstrap(figures, len(sides[0]), seed)
