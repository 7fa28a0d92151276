"""`simulate`: what each method does to clicks and to new items, over many rounds of feedback."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Unpack

import numpy as np
import polars as pl

from fairshot import progress as bars
from fairshot.data.catalogue import read_catalogue
from fairshot.data.inputs import Sources, read_inputs
from fairshot.errors import FairshotError, unknown
from fairshot.io.files import refuse_overwriting
from fairshot.io.reader import Location, Reader, Reading, Source
from fairshot.methods import METHODS
from fairshot.metrics.intervals import mean_interval
from fairshot.models.features.encoders import item_features
from fairshot.policy.fitting.preparation import prepare
from fairshot.policy.options import Options
from fairshot.policy.policy import Policy
from fairshot.ranking import workers
from fairshot.reports.pages.charts import Axis, Chart, Series
from fairshot.reports.pages.page import Section
from fairshot.reports.text.text_table import TextTable
from fairshot.workflows.findings import Findings, claim
from fairshot.workflows.replay import World

COMPARED = "none", "gen", "opportunity", "exposure"
# Each figure's name and style, and whether more is better.
_FIGURES = {
    "clicks": ("Clicks", ",.0f", True),
    "new_item_clicks": ("Clicks on new items", ",.0f", True),
    "never_clicked": ("New items never clicked", ".1%", False),
    "rounds_to_first_click": ("Rounds to a first click", ".2f", False),
    "quality_error": ("Error in estimated quality", ".3f", False),
}
_HOW = (
    "Half of the items are there at the opening, with half of their likes known. "
    "The rest arrive during the first half of the rounds.",
    "In each round half of the users get a list. "
    "They click an item that they truly like with the chance 1 / log2(1 + rank).",
    "After each round the policy is updated with the clicks and the arrivals alone. "
    "exposure also carries over what is owed.",
    "New items are those that arrived and that somebody likes. One with no click counts as waiting until the end.",
    "The error in quality is the part of the new items' clicks that would have to move for each to have its "
    "share of the true likes.",
    "Intervals are Student's, at 95% over the seeds. Changes are paired by seed.",
)


def simulate(
    interactions: Source,
    *,
    items: Source,
    out: Location,
    method: Sequence[str] = (),
    model: str | None = None,
    pool: str = "all",
    k: int = 20,
    max_loss: float = 1.0,
    warm_after: int | None = None,
    rounds: int = 10,
    seeds: int = 5,
    ignore_column: Sequence[str] = (),
    threads: int | None = None,
    progress: bool = True,
    **reading: Unpack[Reading],
) -> Findings:
    """Replay a data set in rounds of lists, clicks and an update, under `none` and under each method.

    Args:
        interactions: The true likes.
        items: The catalogue.
        out: The folder for the results.
        method: Names. By default `gen`, `opportunity` and `exposure`.
        model: As for `fit`, as are the next four and `ignore_column`.
        pool: `all` or `new`.
        k: The slots that users see.
        max_loss: The budget, in percent.
        warm_after: The users who must have seen an item for it to be warm.
        rounds: Of each replay.
        seeds: The replays to take intervals over.
        ignore_column: Catalogue columns to leave out.
        threads: How many to use. By default one a core.
        progress: Whether to show bars.
        **reading: See `Reading`.
    """
    methods = list(dict.fromkeys(["none", *([method] if isinstance(method, str) else method or COMPARED)]))
    for name in methods:
        if name not in METHODS:
            raise unknown("method", name, METHODS)
    if not (1 <= rounds <= 1000 and 1 <= seeds <= 1000):
        raise FairshotError("rounds and seeds must be from 1 to 1,000.")
    options = Options.parse({"pool": pool, "k": k, "max_loss": max_loss, "warm_after": warm_after})
    refuse_overwriting([Path(out, "results.csv")], [interactions, items])
    with workers.using(threads), bars.showing(progress):
        reader = Reader(**reading)
        ignored = [ignore_column] if isinstance(ignore_column, str) else ignore_column
        inputs = read_inputs(reader, Sources(interactions, items), ignore_columns=ignored, provider=None, quality=None)
        claim(Path(out), "simulate")
        # Leaks show best on the whole data, and no round may see one.
        used = [
            encoder.name
            for encoder in item_features(inputs.columns, inputs.data.counts > 0, inputs.data.counts)[0].encoders
        ]
        catalogue = read_catalogue(reader, items).table.frame.select(used).with_columns(item_id=inputs.data.items.ids)
        runs = []
        for seed in bars.track(range(seeds), "Seeds", seeds):
            world = World.drawn(inputs.data, catalogue, rounds, seed)
            prepared = prepare(Reader(), Sources(*world.opening()), **dict(options.changed(seed=seed)), model=model)
            for name in bars.track(methods, "Methods", len(methods)):
                runs.append(
                    world.play(Policy(prepared.fair(name))).select(
                        pl.lit(name).alias("method"), pl.lit(seed).alias("seed"), pl.all()
                    )
                )
    results = pl.concat(runs)
    last = {name: results.filter(method=name, round=rounds) for name in methods}
    setting = (
        f"k = {k}, the pool {pool}, a budget of {max_loss:g}%, {rounds} rounds, {seeds} seeds, "
        f"the {prepared.record['model']} model."
    )
    sections = [
        Section("Results", charts=_charts(results, methods), tables=[_table(last)]),
        Section("How it was run", lines=[setting, *_HOW, *reader.notes]),
    ]
    findings = Findings(
        "New items over time, simulated", [_verdict(name, last) for name in methods[1:]], sections, results
    )
    findings.save(Path(out))
    return findings


def _text(values: pl.Series, style: str) -> str:
    mean, half = mean_interval(values.to_numpy())
    return f"{mean:{style}}" + ("" if np.isnan(half) else f" ± {half:{style.lstrip('+')}}")


def _table(last: Mapping[str, pl.DataFrame]) -> TextTable:
    rows = [[name, *(_text(run[key], style) for key, (_, style, _) in _FIGURES.items())] for name, run in last.items()]
    rows += [
        [
            f"{name} less none",
            *(_text(run[key] - last["none"][key], "+" + style) for key, (_, style, _) in _FIGURES.items()),
        ]
        for name, run in list(last.items())[1:]
    ]
    return TextTable("After the last round", ["", *(title for title, *_ in _FIGURES.values())], rows)


def _verdict(name: str, last: Mapping[str, pl.DataFrame]) -> str:
    """Only a change whose interval leaves out zero is called one."""
    clear: dict[bool, list[str]] = {True: [], False: []}
    for key, (title, style, more_is_better) in _FIGURES.items():
        mean, half = mean_interval((last[name][key] - last["none"][key]).to_numpy())
        if abs(mean) > half:
            before, after = (f"{last[side][key].to_numpy().mean():{style}}" for side in ("none", name))
            clear[(mean > 0) == more_is_better].append(f"{title.lower()} ({before} to {after})")
    parts = [
        f"{word} on {', '.join(clear[better])}"
        for better, word in ((True, "does better"), (False, "does worse"))
        if clear[better]
    ]
    return f"Against none, {name} {'; it '.join(parts) or 'makes no clear difference'}."


def _charts(results: pl.DataFrame, methods: list[str]) -> list[Chart]:
    charts = []
    for key, (title, style, _) in _FIGURES.items():
        series = []
        for name in methods:
            values = results.filter(method=name)[key]
            if key == "clicks":  # The totals lie too close together to be told apart.
                values = values / results.filter(method="none")[key].clip(1) - 1
            by_round = values.to_numpy().reshape(results["seed"].n_unique(), -1).T
            means, halves = zip(*map(mean_interval, by_round), strict=True)
            series.append(Series(name, np.arange(1, len(means) + 1), means, "path", halves))
        charts.append(
            Chart(
                title,
                Axis("Round"),
                Axis("Change from none", "+.1%") if key == "clicks" else Axis(title, style),
                series,
            )
        )
    return charts
