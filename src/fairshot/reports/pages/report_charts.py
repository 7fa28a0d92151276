"""The report's charts."""

import numpy as np

from fairshot.arrays import sample
from fairshot.metrics.exposure import lorenz
from fairshot.policy.summary import Summary
from fairshot.reports.evaluation.results import Evaluation
from fairshot.reports.pages.charts import Axis, Chart, Mark, Series, sorted_curve
from fairshot.reports.text.labels import plain_label

_SPECKS = 700


def measured_charts(evaluation: Evaluation) -> list[Chart]:
    """Those whose inputs were given."""
    return [*_gains(evaluation), *_measured_trade(evaluation), *_targets(evaluation)]


def _gains(evaluation: Evaluation) -> list[Chart]:
    tables = {name: audit.by_item for name, audit in evaluation.audits.items()}
    if "mdg_all" not in evaluation.first:
        return []
    only_new = "mdg_all" in evaluation.first.ages.get("new", evaluation.first).figures and bool(evaluation.first.ages)
    series = [
        sorted_curve(name, (table.filter("new") if only_new else table)["mdg"].drop_nulls().to_numpy())
        for name, table in tables.items()
    ]
    items = Axis(f"{'New items' if only_new else 'Items'}, from worst off to best off", ".0%")
    gains = Axis("Reach (MDG), square-root scale", root=True)
    note = "Where a line lies on zero, those items reach nobody. Higher is better."
    return [Chart("How well each item reaches its audience", items, gains, series, note)]


def _measured_trade(evaluation: Evaluation) -> list[Chart]:
    accuracy = evaluation.criteria.accuracy
    reach = evaluation.criteria.reach
    if not (evaluation.leaders and accuracy and reach and "mdg" in reach):
        return []
    series = [
        Series(name, [audit[accuracy]], [audit.flat.figures[reach]], "dots", [np.ptp(audit.flat.intervals[reach]) / 2])
        for name, audit in evaluation.audits.items()
    ]
    missed = Axis(f"{'New items' if evaluation.criteria.of_new_items else 'Items'} that reach nobody", ".0%", zero=True)
    note = "Lower and further right is better. A bar is an interval."
    return [Chart("Accuracy against reach", Axis(plain_label(accuracy)), missed, series, note)]


def _targets(evaluation: Evaluation) -> list[Chart]:
    owners, first = evaluation.owners(evaluation.first)
    tables = {name: evaluation.owners(audit)[1] for name, audit in evaluation.audits.items()}
    if "target" not in first:
        return []
    title = f"Each {owners}'s exposure against its fair share"
    exposure = Axis("Exposure, square-root scale", root=True)
    top = float(first["target"].to_numpy().max())
    if first["target"].n_unique() == 1:
        series = [sorted_curve(name, table["exposure"].to_numpy()) for name, table in tables.items()]
        guide = Series("An equal share", [0, 1], [top, top], "guide")
        return [Chart(title, Axis(f"{owners.title()}s, from least to most exposed", ".0%"), exposure, [*series, guide])]
    largest = first["target"].arg_sort(descending=True).head(_SPECKS // 7).to_numpy()
    rows = np.union1d(largest, sample(np.arange(first.height), _SPECKS, 0))
    series = [
        Series(name, first["target"].gather(rows), table["exposure"].gather(rows), "specks")
        for name, table in tables.items()
    ]
    series.append(Series("A fair share", [0, top], [0, top], "guide"))
    note = f"Below the line is less than a fair share. Drawn: {len(rows):,} of {first.height:,} {owners}s."
    return [Chart(title, Axis("Fair share, square-root scale", root=True), exposure, series, note)]


def lorenz_chart(evaluation: Evaluation) -> Chart:
    """The share of all exposure that the least exposed items have."""
    shares = np.linspace(0, 1, 201)
    series = []
    for name, audit in evaluation.audits.items():
        curve = lorenz(audit.by_item["exposure"].to_numpy()[evaluation.counted])
        series.append(Series(name, shares, np.interp(shares, np.linspace(0, 1, len(curve)), curve)))
    series.append(Series("All equal", [0, 1], [0, 1], "guide"))
    axes = Axis("Items, from least to most exposed", ".0%"), Axis("Their share of all exposure", ".0%")
    note = "Equal exposure for all items would follow the dashed line. The deeper the bend, the more a few items take."
    return Chart("How exposure is shared out", *axes, series, note)


def trade_charts(summary: Summary) -> list[Chart]:
    """The strengths that the fit tried, and the one that it chose."""
    change = summary.expected or summary.holdout
    accuracy = f"ndcg@{summary.k}"
    if not (change and summary.frontier and (base := change.before[accuracy])):
        return []
    key: str = next(name for name in ("provider_ermse", "ermse", "mdg_min10") if name in change.after)
    if key == "mdg_min10" and change.after.get("mdg_zero_share", 0) >= 0.1:  # That tenth then lies on zero.
        key = "mdg_zero_share"
    points = sorted(summary.frontier, key=lambda figures: figures[key])

    def drawn(name: str, figures: list[dict[str, float]], mark: Mark, colour: int) -> Series:
        changes = [one[accuracy] / base - 1 for one in figures]
        return Series(name, changes, [one[key] for one in figures], mark, colour=colour)

    series = [
        drawn("Base", [change.before], "dots", 0),
        drawn("Tried", points, "path", 5),
        drawn("Chosen", [change.after], "ring", 1),
    ]
    fairness = Axis(plain_label(key), ".0%") if key == "mdg_zero_share" else Axis(plain_label(key), zero=True)
    title = f"The trade-off, {'as expected' if summary.expected else 'on held-out likes'}"
    note = (
        "Each dot is a strength of promotion that the fit tried. "
        "The budget also holds nearer the top of the lists, and keeps a margin for noise."
    )
    return [Chart(title, Axis("Change in accuracy", "+.1%"), fairness, series, note)]
