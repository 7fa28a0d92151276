"""Tables 1 to 5 and Figures 2, 5, 6 and 7 of Zhu et al., from our runs."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from fairshot.reports.evaluation.measuring import Measured
from fairshot.reports.pages.charts import Axis, Chart, Series, sorted_curve
from fairshot.reports.pages.page import Section
from fairshot.reports.text.labels import label
from fairshot.reports.text.text_table import TextTable
from fairshot.workflows.findings import Findings
from fairshot.workflows.studies.published import ZHU, ZHU_KEYS, ZHU_SIZES

MODELS = "heater", "dropoutnet", "deepmusic", "knn"
METHODS = "none", "noise", "scale", "gen", "opportunity"
_HEADERS = "NDCG@15", "NDCG@30", "MDG-all", "MDG-min10%", "MDG-min20%", "MDG-max10%"
_LEGEND = "Each cell has our figure and, in brackets, the published one."


@dataclass(frozen=True)
class Row:
    """One run. `strength` is set in the sweeps of Figure 6."""

    data: str
    model: str
    method: str
    strength: float | None
    origin: str
    audit: Measured


def findings(rows: list[Row], sizes: dict[str, tuple[int, ...]], skipped: list[str]) -> Findings:
    """A table or figure with no run behind it is left out."""
    main = [row for row in rows if row.strength is None]
    films = [row for row in main if row.data == "ML1M"]
    heater = [row for row in main if row.model == "heater"]
    bases = [row for row in films if row.method == "none"]
    tables = [
        _sizes(sizes),
        _table("Table 2: four models on ML1M", bases, "{0.model}"),
        _table("Table 3: Heater on each data set", [row for row in heater if row.method == "none"], "{0.data}"),
        _table("Table 4: every method on ML1M", [row for row in films if row.model in MODELS], "{0.model}, {0.method}"),
        _table("Table 5: every method on Heater", heater, "{0.data}, {0.method}"),
    ]
    charts = [
        _curves("Figure 2: MDG under each model", {row.model: row for row in bases}),
        *_halves({row.method: row for row in films if row.model == "heater"}),
        *_sweeps([row for row in rows if row.strength is not None], [row for row in films if row.model == "heater"]),
        _groups([row for row in films if row.model in MODELS]),
    ]
    origins = sorted({f"{row.data}, {row.model}: {row.origin}." for row in main if row.model in MODELS})
    sections = [
        Section("Tables", _LEGEND, tables=[table for table in tables if table.rows]),
        Section("Figures", charts=[chart for chart in charts if chart.series]),
        Section("Not run", lines=skipped),
        Section(
            "How it was run",
            lines=[
                *origins,
                "Models trained here use the catalogue at hand, which may not be the paper's content.",
                "The budget of noise, scale and gen is the share of NDCG@30 that the paper's row gives up. It holds at "
                "the cutoffs 5, 15, 30 and 100 on the validation items. opportunity has its default, 1%.",
            ],
        ),
    ]
    keys = [*ZHU_KEYS, "ndcg@5", "ndcg@100", "mdg_zero_share", "mdg_min_group"]
    records = [
        {name: getattr(row, name) for name in ("data", "model", "method", "strength", "origin")}
        | {key: row.audit.get(key) for key in keys}
        | {f"published_{key}": value for key, value in zip(ZHU_KEYS, _published(row), strict=True)}
        for row in rows
    ]
    opening = [
        f"{len(main)} rows were run on {', '.join(sizes)}.",
        f"{len(skipped)} parts could not be; see Not run." * bool(skipped),
    ]
    return Findings(
        "Fairness among new items (Zhu et al., SIGIR 2021), rerun",
        opening,
        sections,
        pl.DataFrame(records, infer_schema_length=None),
    )


def _published(row: Row) -> list[float | None]:
    theirs = ZHU.get((row.data, row.model, row.method)) if row.strength is None else None
    return [float(value) for value in theirs] if theirs else [None] * len(ZHU_KEYS)


def _sizes(sizes: dict[str, tuple[int, ...]]) -> TextTable:
    headers = [
        "",
        "Users",
        *(f"{part} {what}" for part in ("Train", "Validation", "Test") for what in ("items", "records")),
    ]
    rows = [
        [name, *(f"{ours:,} ({theirs:,})" for ours, theirs in zip(found, ZHU_SIZES[name], strict=True))]
        for name, found in sizes.items()
    ]
    return TextTable("Table 1: the data sets", headers, rows, _LEGEND)


def _table(title: str, rows: Iterable[Row], name: str) -> TextTable:
    cells = [
        [name.format(row)]
        + [
            f"{row.audit[key]:.4f}" + ("" if theirs is None else f" ({theirs:.4f})")
            for key, theirs in zip(ZHU_KEYS, _published(row), strict=True)
        ]
        for row in rows
    ]
    return TextTable(title, ["Ours (published)", *_HEADERS], cells)


def _curves(title: str, rows: dict[str, Row]) -> Chart:
    series = [sorted_curve(name, row.audit.by_item["mdg"].drop_nulls().to_numpy()) for name, row in rows.items()]
    return Chart(title, Axis("New items, from worst off to best off", ".0%"), Axis("MDG", zero=True), series)


def _halves(rows: dict[str, Row]) -> list[Chart]:
    whole = _curves("", rows)
    return [
        replace(
            whole,
            title=title,
            series=[replace(one, x=np.asarray(one.x)[part], y=np.asarray(one.y)[part]) for one in whole.series],
        )
        for title, part in (
            ("Figure 5a: Heater, the worse-off half", slice(101)),
            ("Figure 5b: Heater, the better-off half", slice(100, None)),
        )
    ]


def _sweeps(rows: list[Row], main: list[Row]) -> list[Chart]:
    swept = {method: found for method in METHODS if (found := [row for row in rows if row.method == method])}
    names = {method: f"{method}, {found[0].strength:g} to {found[-1].strength:g}" for method, found in swept.items()}

    def series(x: str | None, y: str) -> list[Series]:
        return [
            Series(
                names[method],
                [row.audit[x] for row in found] if x else np.linspace(0, 8, len(found)),
                [row.audit[y] for row in found],
                "path",
                colour=METHODS.index(method),
            )
            for method, found in swept.items()
        ]

    charts = [
        Chart(
            f"Figure 6{part}: strength and {label(key)}", Axis("Step of strength"), Axis(label(key)), series(None, key)
        )
        for part, key in zip("abc", ("ndcg@30", "mdg_all", "mdg_min10"), strict=True)
    ]
    ours = [
        Series(row.method, [row.audit["ndcg@30"]], [row.audit["mdg_min10"]], "dots", colour=METHODS.index(row.method))
        for row in main
        if row.method in ("none", "opportunity")
    ]
    axes = Axis("NDCG@30"), Axis(label("mdg_min10"), zero=True)
    return [*charts, Chart("Figure 6d: accuracy against fairness", *axes, series("ndcg@30", "mdg_min10") + ours)]


def _groups(rows: list[Row]) -> Chart:
    models = list(dict.fromkeys(row.model for row in rows))
    series = [
        Series(
            method,
            [models.index(row.model) + 0.1 * (at - 2) for row in found],
            [row.audit["mdg_min_group"] for row in found],
            "dots",
        )
        for at, method in enumerate(METHODS)
        if (found := [row for row in rows if row.method == method])
    ]
    return Chart(
        "Figure 7: the worst-off genre", Axis("Base model", names=models), Axis("MDG-min-group", zero=True), series
    )
