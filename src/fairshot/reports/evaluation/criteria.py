"""The few figures that lists are judged by, and whether a difference in one is more than chance."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from fairshot.arrays import Flags
from fairshot.policy.summary import Summary
from fairshot.reports.evaluation.measures import Measures, at_cutoff
from fairshot.reports.evaluation.measuring import Measured

# Resampling a handful of users or items gives an interval that is far too narrow.
_FEWEST_RESAMPLED = 10
_LESS_IS_BETTER = "zero_share", "ermse", "gini"


@dataclass(frozen=True)
class Criteria:
    """Keys of `Measured.flat`. One is None where its inputs were not given."""

    reach: str | None
    accuracy: str | None
    evenness: str
    goal: str  # Reach or evenness: the one that a policy was fitted for.
    of_new_items: bool  # Whether reach is.

    @classmethod
    def of(cls, measured: Measured, counted: Flags, summary: Summary | None) -> Criteria:
        def first(*keys: str) -> str | None:
            return next((key for key in keys if key in measured.flat.figures), None)

        part = "new." if measured.ages else ""
        reach = first(f"{part}mdg_zero_share", f"{part}coverage")
        for_exposure = summary is not None and summary.method == "exposure"
        targeted = first("provider_ermse", "ermse") if for_exposure or summary is None else None
        evenness = targeted or "gini"
        table = measured.by_item.filter(counted)
        return cls(
            reach,
            first(at_cutoff("ndcg", measured.shown_cutoffs[-1])),
            evenness,
            goal=evenness if for_exposure else reach or evenness,
            of_new_items=bool(part) or ("new" in table and table["new"].all()),
        )

    @property
    def keys(self) -> list[str]:
        """The goal, then accuracy, then the other."""
        return [key for key in dict.fromkeys([self.goal, self.accuracy, self.reach, self.evenness]) if key]


@dataclass(frozen=True)
class Leader:
    """The best lists by one figure, and the others that they are not clearly ahead of."""

    name: str
    close: list[str]


def better_sign(key: str) -> int:
    """1 if more of the figure is better, and else -1."""
    return -1 if any(name in key for name in _LESS_IS_BETTER) else 1


def direction(measured: Measured, change: Measures, key: str) -> int:
    """1 for a clear gain, -1 for a clear loss, and 0 for a change that may be chance."""
    part, dot, _ = key.rpartition(".")
    resampled = "users" if "ndcg" in key else "items" if "mdg" in key else None
    if resampled and measured.flat.counts[part + dot + resampled] < _FEWEST_RESAMPLED:
        return 0
    low, high = change.intervals[key]
    return better_sign(key) * ((low > 0) - (high < 0))


def leader(audits: Mapping[str, Measured], key: str, between: Callable[[str, str], Measures]) -> Leader:
    """It does not depend on the order of `audits`. `between` gives the second's figures less the first's."""
    best, *others = sorted(audits, key=lambda name: (-better_sign(key) * audits[name].flat.figures[key], name))
    return Leader(best, [name for name in others if direction(audits[best], between(name, best), key) <= 0])
