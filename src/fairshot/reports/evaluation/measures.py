"""Figures with their intervals. NDCG is resampled over users, and all else over items."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np

from fairshot.arrays import Floats, Ints
from fairshot.metrics import exposure as exposures
from fairshot.metrics.hits import Hits
from fairshot.metrics.intervals import bootstrap, resampled_means
from fairshot.metrics.mdg import CUTOFF, family, mdg
from fairshot.metrics.ndcg import ndcg


@dataclass(frozen=True)
class Measures:
    """Figures by name, a 95% bootstrap interval for each that has one, and the counts behind them."""

    figures: dict[str, float] = field(default_factory=dict)
    intervals: dict[str, tuple[float, float]] = field(default_factory=dict)
    counts: dict[str, int] = field(default_factory=dict)

    def joined(self, other: Measures, prefix: str = "") -> Measures:
        """These figures and further ones.

        Args:
            other: The further ones.
            prefix: Put before their names.
        """
        return Measures(
            self.figures | {prefix + name: value for name, value in other.figures.items()},
            self.intervals | {prefix + name: value for name, value in other.intervals.items()},
            self.counts | {prefix + name: value for name, value in other.counts.items()},
        )

    def to_dict(self) -> dict[str, object]:
        """The figures, with `intervals` and `counts` beside them."""
        return {**self.figures, "intervals": self.intervals, "counts": self.counts}


def at_cutoff(name: str, cutoff: int) -> str:
    """The key of a figure. An MDG figure at the paper's cutoff, 100, has the bare name."""
    return name if cutoff == CUTOFF and name != "ndcg" else f"{name}@{cutoff}"


def _measured(figures: Callable[[Ints], dict[str, Floats]], count: int, seed: int) -> Measures:
    whole = figures(np.arange(count)[None])
    return Measures({name: float(values[0]) for name, values in whole.items()}, bootstrap(figures, count, seed))


def of_users(values: Mapping[int, Floats], seed: int) -> Measures:
    """Mean NDCG, or its mean change, from each user's at each cutoff."""
    names = [at_cutoff("ndcg", cutoff) for cutoff in values]
    table = np.column_stack(list(values.values()))
    return _measured(lambda draws: dict(zip(names, resampled_means(table, draws).T, strict=True)), len(table), seed)


def of_hits(hits: Hits, cutoffs: tuple[int, ...], gain: str, seed: int) -> Measures:
    """NDCG and the MDG family at each cutoff."""
    by_user = {cutoff: ndcg(hits, cutoff) for cutoff in cutoffs}
    fairness = of_gains({cutoff: mdg(hits, cutoff, gain) for cutoff in cutoffs}, seed)
    counts = {
        "users": len(by_user[CUTOFF]),
        "items": int((hits.item_matches > 0).sum()),
        "matches": int(hits.user_matches.sum()),
    }
    return of_users(by_user, seed).joined(fairness).joined(Measures(counts=counts))


def of_gains(gains: dict[int, Floats], seed: int) -> Measures:
    """The MDG family, from the items' or the providers' MDG at each cutoff."""
    ascending = {cutoff: np.sort(values) for cutoff, values in gains.items()}

    def figures(draws: Ints) -> dict[str, Floats]:
        ordered = np.sort(draws)
        return {
            at_cutoff(name, cutoff): figure
            for cutoff, values in ascending.items()
            for name, figure in family(values.take(ordered)).items()
        }

    return _measured(figures, len(ascending[CUTOFF]), seed)


def of_exposure(exposure: Floats, targets: Floats | None, whole_catalogue: bool, seed: int) -> Measures:
    """Gini; eRMSE if there are targets; and coverage if the items in no list are known."""
    order = np.argsort(exposure, kind="stable")
    ascending = exposure[order]
    wanted = (exposure if targets is None else targets)[order]
    names = ["ermse"] * (targets is not None) + ["gini"] + ["coverage"] * whole_catalogue

    def figures(draws: Ints) -> dict[str, Floats]:
        ordered = np.sort(draws)
        found = exposures.family(ascending.take(ordered), wanted.take(ordered))
        return {name: found[name] for name in names}

    return _measured(figures, len(exposure), seed)
