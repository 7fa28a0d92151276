"""`simulate`: what each method does to clicks and to new items, over many rounds of feedback."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Unpack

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
from fairshot.workflows.controls import CONTROLS, Control, FirstChances
from fairshot.workflows.findings import Findings, claim
from fairshot.workflows.replay import Recommender, Updated, World

COMPARED = "none", "gen", "opportunity", "exposure"
BUDGETS = 3.0, 10.0
# Each figure's name and style, and whether more is better.
_FIGURES = {
    "clicks": ("Clicks", ",.0f", True),
    "new_item_clicks": ("Clicks on new items", ",.0f", True),
    "never_clicked": ("New items never clicked", ".1%", False),
    "rounds_to_first_click": ("Rounds to a first click", ".2f", False),
    "quality_error": ("Error in estimated quality", ".3f", False),
}
_HOW = (
    "Seven in ten items are there at the opening, with half of their likes known. The rest are new.",
    "In each round half of the users get a list. They click an item that they truly like with the chance "
    "1 / log2(1 + rank), times what is left of its appeal.",
    "After each round a policy is updated with its impressions, their clicks and the items that arrive. "
    "none promotes nothing, but learns as every policy does.",
    "The controls rank by the model's first scores, calibrated on the true likes, and pass over ignored pairs. greedy "
    "multiplies them by (2 + clicks) / (2 + expected clicks), thompson by a draw around that for each list, and "
    "random slots gives greedy's last two slots to new items. They learn nothing of a user's taste.",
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
    budget: Sequence[float] = BUDGETS,
    rounds: int = 10,
    arrivals: int | None = None,
    fade: float = 20,
    seeds: int = 5,
    threads: int | None = None,
    progress: bool = True,
    **reading: Unpack[Reading],
) -> Findings:
    """Replay a data set in rounds of lists, clicks and an update, under each method and under simple controls.

    Args:
        interactions: The true likes.
        items: The catalogue.
        out: The folder for the results.
        method: Names. By default `gen`, `opportunity` and `exposure`.
        model: As for `fit`, as are the next four.
        pool: `all` or `new`.
        k: The slots that users see.
        max_loss: The budget, in percent.
        warm_after: The users who must have seen an item for it not to be new.
        budget: Further budgets to run `opportunity` under. By default 3 and 10.
        rounds: Of each replay.
        arrivals: The rounds over which new items arrive. By default the first half.
        fade: The median half-life of an item's appeal, in rounds. With 0, none fades.
        seeds: The replays to take intervals over.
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
    arrivals = (rounds + 1) // 2 if arrivals is None else arrivals
    if not (1 <= arrivals <= rounds and fade >= 0):
        raise FairshotError("arrivals must be from 1 to the number of rounds, and fade at least 0.")
    policies = {name: (name, max_loss) for name in methods}
    for other in sorted({options.changed(max_loss=one).max_loss for one in budget} - {max_loss}):
        policies |= {f"opportunity at {other:g}%": ("opportunity", other)} if "opportunity" in methods else {}
    refuse_overwriting([Path(out, "results.csv")], [interactions, items])
    with workers.using(threads), bars.showing(progress):
        reader = Reader(**reading)
        inputs = read_inputs(reader, Sources(interactions, items), provider=None, quality=None)
        claim(Path(out), "simulate")
        # Leaks show best on the whole data, and no round may see one.
        used = [
            encoder.name
            for encoder in item_features(inputs.columns, inputs.data.counts > 0, inputs.data.counts)[0].encoders
        ]
        read = read_catalogue(Reader.of(reading), items, inputs.data.items.ids)
        catalogue = read.table.frame.select(used).with_columns(item_id=inputs.data.items.ids)
        kinds = {column: kind for column, kind in read.kinds.items() if column in used}

        runs = []
        for seed in bars.track(range(seeds), "Seeds", seeds):
            world = World.drawn(inputs.data, catalogue, rounds, seed, arrivals, fade)
            for name, recommender in bars.track(recommenders(world, options, model, policies, kinds), "Methods", None):
                runs.append(
                    world.play(recommender).select(pl.lit(name).alias("method"), pl.lit(seed).alias("seed"), pl.all())
                )
    results = pl.concat(runs)
    names = [*policies, *CONTROLS]
    last = {name: results.filter(method=name, round=rounds) for name in names}
    fading = f"Half-lives of appeal lie around {fade:g} rounds." if fade else "No item fades."
    setting = (
        f"k = {k}, the pool {pool}, a budget of {max_loss:g}%, {rounds} rounds, {seeds} seeds. "
        f"New items arrive over the first {arrivals}. {fading}"
    )
    sections = [
        Section("Results", charts=[_frontier(last, policies), *_charts(results, methods)], tables=[_table(last)]),
        Section("How it was run", lines=[setting, *_HOW, *reader.notes]),
    ]
    findings = Findings(
        "New items over time, simulated",
        [_verdict(name, last) for name in names[1:]],
        sections,
        results,
        dict(options) | {"model": model, "rounds": rounds, "arrivals": arrivals, "fade": fade, "seeds": seeds},
    )
    findings.save(Path(out))
    return findings


def recommenders(
    world: World,
    options: Options,
    model: str | None,
    policies: Mapping[str, tuple[str, float]],
    kinds: Mapping[str, str] | None = None,
) -> Iterator[tuple[str, Recommender]]:
    """Each of the policies, by its method and its budget, and then the controls, ready for the opening."""
    interactions, items = world.opening()
    settings: dict[str, Any] = dict(options.changed(seed=world.seed)) | {"model": model}
    prepared = prepare(Reader(column_kind=kinds), Sources(interactions, items), **settings)
    for name, (method, max_loss) in policies.items():
        yield name, Updated(world, Policy(prepared.fair(method, max_loss=max_loss)))
    if items.height < world.catalogue.height:
        prepared = prepare(Reader(column_kind=kinds), Sources(interactions, world.catalogue), **settings)
    first = FirstChances.of(prepared.base, world)
    for name in CONTROLS:
        yield name, Control(name, first, world, options.k)


def _frontier(last: Mapping[str, pl.DataFrame], policies: Mapping[str, tuple[str, float]]) -> Chart:
    """`opportunity` is a line through its budgets."""
    budgets = sorted(
        (name for name in policies if policies[name][0] == "opportunity"), key=lambda name: policies[name][1]
    )
    label = f"opportunity at {', '.join(f'{policies[name][1]:g}' for name in budgets)}%"
    groups = ({label: budgets} if budgets else {}) | {name: [name] for name in last if name not in budgets}

    def means(key: str, names: list[str]) -> list[float]:
        return [float(last[name][key].to_numpy().mean()) for name in names]

    series = [
        Series(name, means("never_clicked", names), means("clicks", names), "path" if len(names) > 1 else "dots")
        for name, names in groups.items()
    ]
    return Chart(
        "Clicks against new items never clicked", Axis("New items never clicked", ".0%"), Axis("Clicks", ",.0f"), series
    )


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
