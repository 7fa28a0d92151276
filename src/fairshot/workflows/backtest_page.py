"""A backtest's figures, and what they advise."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from fairshot.arrays import Flags, Floats
from fairshot.metrics.intervals import mean_interval
from fairshot.policy.fitting.preparation import Setup
from fairshot.policy.summary import Summary
from fairshot.reports.pages.charts import Axis, Chart, Series
from fairshot.reports.pages.page import Section
from fairshot.reports.text.options_text import fitted_options
from fairshot.reports.text.text_table import TextTable
from fairshot.workflows.findings import Findings

TRENDING = "Trending"
BASE = "Base"


@dataclass(frozen=True)
class Replayed:
    """One set of lists in one window."""

    start: str
    name: str
    summary: Summary | None
    by_user: pl.DataFrame  # `ndcg`, and whether they are `returning`.
    unreached: Flags  # By new item that somebody chose.


@dataclass(frozen=True)
class Estimate:
    """A mean, and half the width of its 95% interval."""

    value: float
    half: float

    @classmethod
    def of(cls, values: Floats | Flags) -> Estimate:
        return cls(*mean_interval(values.astype(np.float64))) if len(values) else cls(np.nan, np.nan)

    def text(self, style: str) -> str:
        if np.isnan(self.value):
            return ""
        return f"{self.value:{style}}" + ("" if np.isnan(self.half) else f" ± {self.half:{style.lstrip('+')}}")


@dataclass(frozen=True)
class Performance:
    """Of one set of lists over some windows. Changes are paired, by user or by item."""

    ndcg: Estimate
    returning: Estimate
    newcomers: Estimate
    change: Estimate  # In NDCG, relative to the base's.
    over_trending: Estimate
    unreached: Estimate
    unreached_change: Estimate

    @classmethod
    def of(cls, runs: list[Replayed], name: str) -> Performance:
        own, base, trending = (
            pl.concat(run.by_user for run in runs if run.name == one) for one in (name, BASE, TRENDING)
        )
        unreached, base_unreached = (
            np.concatenate([run.unreached for run in runs if run.name == one]) for one in (name, BASE)
        )
        ndcg = own["ndcg"].to_numpy()
        returning = own["returning"].to_numpy()
        changes = (
            (ndcg - other) / (other.mean() or 1) for other in (base["ndcg"].to_numpy(), trending["ndcg"].to_numpy())
        )
        values = ndcg, ndcg[returning], ndcg[~returning], *changes, unreached, unreached - base_unreached.astype(float)
        return cls(*map(Estimate.of, values))


def advice(figures: dict[str, Performance]) -> str:
    """The budget that does most for new items, less what it costs, point for point; if any is worth having."""
    base = figures[BASE]
    if base.over_trending.value < 0:
        lead = base.over_trending.text("+.1%")
        return f"Do not launch: the base lists are less accurate than a plain trending list ({lead})."
    worth = {
        name: one.change.value - one.unreached_change.value
        for name, one in figures.items()
        if name not in (TRENDING, BASE)
        and one.over_trending.value >= 0
        and one.unreached_change.value + one.unreached_change.half < 0
        and -one.change.value - one.change.half <= float(name[:-1]) / 100
    }
    if not worth:
        return (
            "Do not launch the promotion: no budget clearly reached more new items while it held its cost and kept "
            "ahead of trending. The base lists (--method none) are at least as accurate as trending."
        )
    name = max(worth, key=worth.__getitem__)
    best = figures[name]
    return (
        f"Recommended: --max-loss {name[:-1]}. With that budget, new items that reached nobody went from "
        f"{base.unreached.value:.1%} to {best.unreached.value:.1%}. Accuracy was {best.change.text('+.1%')} against "
        f"the base, which promotes nothing, and {best.over_trending.text('+.1%')} against a trending list."
    )


def _shown(name: str) -> str:
    return name if name in (TRENDING, BASE) else f"Budget {name}"


def _expected(run: Replayed, runs: list[Replayed]) -> dict[str, float | None]:
    """What the fit expected for returning users. The base's is what the first budget's fit expected before it."""
    summary = run.summary
    if run.name == BASE:
        summary = next(one.summary for one in runs if one.start == run.start and one.name not in (TRENDING, BASE))
    if summary is None or summary.expected is None:
        return {"expected_ndcg_returning": None, "expected_unreached": None}
    figures = summary.expected.before if run.name == BASE else summary.expected.after
    return {
        "expected_ndcg_returning": figures[f"ndcg@{summary.k}"],
        "expected_unreached": figures.get("mdg_zero_share"),
    }


def _results(runs: list[Replayed]) -> pl.DataFrame:
    rows = []
    for run in runs:
        row = {
            "window_start": run.start,
            "lists": run.name,
            "users": run.by_user.height,
            "new_items": len(run.unreached),
        }
        for name, estimate in vars(Performance.of([one for one in runs if one.start == run.start], run.name)).items():
            key = name if name.startswith(("ndcg", "unreached")) else f"ndcg_{name}"
            row |= {key: estimate.value, f"{key}_margin": estimate.half}
        rows.append(row | _expected(run, runs))
    results = pl.DataFrame(rows, infer_schema_length=None).with_columns(pl.col("^expected.*$").cast(pl.Float64))
    return results.fill_nan(None).sort("window_start", maintain_order=True)


def findings(runs: list[Replayed], setup: Setup, asked: int, notes: list[str]) -> Findings:
    """The page and the table of a backtest."""
    k = setup.job.options.k
    figures = {name: Performance.of(runs, name) for name in dict.fromkeys(run.name for run in runs)}
    results = _results(runs)
    overall = TextTable(
        f"All windows together, by NDCG@{k}",
        ["Lists", "Accuracy: all users", "Returning users", "Newcomers", "Change from the base", "New items unreached"],
        [
            [
                _shown(name),
                *(estimate.text(".4f") for estimate in (one.ndcg, one.returning, one.newcomers)),
                "" if name == BASE else one.change.text("+.1%"),
                one.unreached.text(".1%"),
            ]
            for name, one in figures.items()
        ],
        "The base promotes nothing. After ± comes half of the interval, over users or over new items.",
    )
    styles = {
        "ndcg_returning": ".4f",
        "expected_ndcg_returning": ".4f",
        "ndcg_change": "+.1%",
        "unreached": ".1%",
        "expected_unreached": ".1%",
    }
    by_window = TextTable(
        "Each window, beside what its fit expected",
        [
            "Lists and window",
            "Accuracy: returning users",
            "Accuracy expected",
            "Change from the base",
            "New items unreached",
            "Unreached expected",
        ],
        [
            [
                f"{_shown(row['lists'])}, from {row['window_start']}",
                *("" if row[key] is None else f"{row[key]:{style}}" for key, style in styles.items()),
            ]
            for row in results.to_dicts()
        ],
    )
    charts = []
    if not np.isnan(figures[BASE].unreached.value):
        series = [
            Series(_shown(name), [one.ndcg.value], [one.unreached.value], "dots", [one.unreached.half])
            for name, one in figures.items()
        ]
        axes = Axis(f"Accuracy (NDCG@{k})"), Axis("New items that reach nobody", ".0%")
        charts.append(
            Chart("Accuracy and reach", *axes, series, "Lower and further right is better. A bar is an interval.")
        )
    replayed = results["window_start"].n_unique()
    how = [
        f"{replayed} windows of one horizon each were replayed"
        + (", as the log has no more." if replayed < asked else "."),
        "Each fit knew only the interactions before its window, and the items that were there by its end. Its lists "
        "stood for the whole window, with no update.",
        "A new item is unreached if nobody who chose it in the window had it in their list. People chose under the "
        "shop's own lists of the time, which favours lists like those.",
        "Trending ranks by decayed counts of likes, at the half-life that did best in the window before.",
        *(
            ["Your own model was not trained again, so it may know each window. That flatters the base."]
            * setup.supplied
        ),
        *notes,
    ]
    sections = [
        Section("What would each budget have gained and cost?", charts=charts, tables=[overall]),
        Section("Did the forecasts hold?", tables=[by_window]),
        Section("How was this made?", lines=how),
    ]
    fitted = next(run.summary for run in reversed(runs) if run.summary)
    options = fitted_options(fitted) | {"max_loss": None, "windows": asked}
    return Findings("What fairshot would have done", [advice(figures)], sections, results, options)
