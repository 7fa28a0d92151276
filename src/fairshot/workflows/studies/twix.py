"""The grid of Silva et al.'s TWIX paper, with its Figures 3 to 5 and its Table 5."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl

from fairshot import progress as bars
from fairshot.arrays import Floats, Sparse, column_sizes, row_sizes, sample, with_data
from fairshot.data.inputs import Sources, read_inputs
from fairshot.data.interactions import read_interactions
from fairshot.data.published import load_dataset
from fairshot.data.splits import random_split
from fairshot.errors import FairshotError
from fairshot.io.reader import Reader
from fairshot.metrics.exposure import Targets, exposure_figures, exposure_of
from fairshot.metrics.hits import discount
from fairshot.metrics.intervals import mean_interval
from fairshot.metrics.validation import Holdout
from fairshot.models import ALS, MF, TWIX
from fairshot.policy.fitting.job import Job
from fairshot.policy.fitting.preparation import prepare
from fairshot.policy.options import Options
from fairshot.ranking.engine import rank
from fairshot.ranking.scorer import Product
from fairshot.ranking.tables import Ragged
from fairshot.reports.pages.charts import Axis, Chart, Series
from fairshot.reports.pages.page import Section
from fairshot.reports.text.text_table import TextTable
from fairshot.workflows.findings import Findings
from fairshot.workflows.studies.published import TWIX as PUBLISHED_TWIX

_DATA = {"MovieLens": "ml-100k", "Amazon": "amazon-magazine", "LastFM": "lastfm"}
_KS = (3, 5, 7, 15)
_WIDTHS = (10, 25, 50, 75)
_RUNS = 5
_AMAZON_SAMPLE = 40_000
_EXPOSURE_BUDGET = 25
_MODELS = "mf", "twix, published", "twix, ranked", "als, exposure", "random", "popular"


def reproduce(folder: Path, quick: bool, runs: int = _RUNS) -> Findings:
    """With `quick`: one run of one cell of the grid, on the first data set that is there."""
    ks, widths, runs = ((15,), (25,), 1) if quick else (_KS, _WIDTHS, runs)
    records = list[dict[str, object]]()
    skipped = []
    for name, published in _DATA.items():
        try:
            if quick and records:
                raise FairshotError("--quick runs one data set.")
            pairs = load_dataset(published, folder).interactions
        except FairshotError as error:
            skipped.append(f"{name}: {error}")
            continue
        if name == "Amazon":
            pairs = pairs[sample(np.arange(pairs.height), _AMAZON_SAMPLE, 0)]
        cells = list(product(range(runs), widths))
        for run, width in bars.track(cells, name, len(cells)):
            records += [
                {"data": name, "run": run, "width": width} | figures for figures in _cell(pairs, run, width, ks)
            ]
    if not records:
        raise FairshotError("\n".join(["Nothing could be run.", *skipped]))
    return _findings(pl.DataFrame(records), skipped)


def _cell(pairs: pl.DataFrame, run: int, width: int, ks: tuple[int, ...]) -> Iterator[dict[str, object]]:
    """Every model and k, on one 80/20 split. All items are ranked, for the users who have a training pair."""
    parts = random_split(pairs, seed=run)
    sources = Sources(parts.interactions, pairs.select(pl.col("item_id").unique()))
    data = read_inputs(Reader(), sources, provider=None, quality=None).data
    test = read_interactions(Reader(), parts.test, "test").value_matrix(data.users, data.items)
    training = Job(data, None, Options(seed=run)).training
    everyone = np.ones((len(data.users), 1), np.float32)
    scorers = {
        "mf": MF(factors=width).fit(training).scorer,
        "random": Product(everyone, np.zeros((len(data.items), 1), np.float32)),
        "popular": Product(everyone, column_sizes(data.seen).astype(np.float32)[:, None]),
    }
    for k in ks:
        for objective in "published", "ranked":
            scorers[f"twix, {objective}"] = (
                TWIX.parse({"factors": width, "objective": objective}).fit(replace(training, k=k)).scorer
            )
        prepared = prepare(Reader(), sources, k=k, protect="mean", ignore_time=True, seed=run, model=ALS(factors=width))
        policy = prepared.fair("exposure", max_loss=_EXPOSURE_BUDGET)
        rows = policy.ranker.scorer_rows(np.arange(len(data.users)), policy.job.user_keys)
        scorers["als, exposure"] = policy.method.scorer.for_users(rows)
        matched = np.flatnonzero(row_sizes(test))
        holdout = Holdout(matched, test[matched], data.seen[matched], 0 * matched, (k,), len(data.items))
        for model in _MODELS:
            exposure = exposure_of(rank(scorers[model], k, excluded=data.seen).columns, len(data.items))
            yield {
                "model": model,
                "k": k,
                "ndcg_all_unseen": holdout.accuracy(scorers[model]),
                "ndcg_rated_only": rated_ndcg(scorers[model], test, k),
                **exposure_figures(exposure, Targets().defined_shares(training.quality, data.counts)),
            }


def rated_ndcg(scorer: Product, test: Sparse, k: int) -> float:
    """NDCG@k when each user's test items alone are ranked, with their values as the gains."""
    offered = replace(scorer, offers=with_data(test, np.zeros(test.nnz, np.float32)))
    columns = rank(offered, k).columns
    ideal = rank(Ragged(test.indptr, test.data), k).scores
    rows, places = np.nonzero(columns >= 0)
    gains = np.bincount(rows, test[rows, columns[rows, places]] * discount(places + 1), test.shape[0])
    best: Floats = np.maximum(ideal, 0) @ discount(np.arange(1, ideal.shape[1] + 1))
    return float(np.mean(gains[best > 0] / best[best > 0]))


def _findings(results: pl.DataFrame, skipped: list[str]) -> Findings:
    charts = []
    rows = []
    for number, name in enumerate(_DATA, 3):
        found = results.filter(data=name)
        for (k,), part in found.group_by("k", maintain_order=True):
            series = []
            for model in _MODELS[:-1]:
                by_width = part.filter(model=model).group_by("width", maintain_order=True).agg("ermse")
                means, halves = zip(*(mean_interval(values.to_numpy()) for values in by_width["ermse"]), strict=True)
                series.append(Series(model, by_width["width"], means, "path", halves))
            charts.append(
                Chart(
                    f"Figure {number}: {name}, k = {k}",
                    Axis("Width of the vectors"),
                    Axis("eRMSE (square-root scale)", root=True),
                    series,
                )
            )
        for model in _MODELS if found.height else ():
            own = found.filter(model=model)
            theirs = PUBLISHED_TWIX.get((name, model))
            ours = [
                (own[key].to_numpy().mean(), own[key].to_numpy().std())
                for key in ("ndcg_all_unseen", "ndcg_rated_only", "ermse")
            ]
            cells = [
                f"{figures[0]:.3f} ± {figures[1]:.3f}" if figures else "" for figures in (*ours[:2], theirs, ours[2])
            ]
            rows.append([f"{name}, {model}", *cells])
    note = "The mean and the standard deviation over the grid. The paper does not say which items it ranks."
    table = TextTable(
        "Table 5: utility and fairness",
        ["", "NDCG, all unseen items", "NDCG, rated items only", "NDCG, published", "eRMSE"],
        rows,
        note,
    )
    how = [
        f"k: {results['k'].unique().sort().to_list()}. Widths: {results['width'].unique().sort().to_list()}. "
        f"Runs: {results['run'].n_unique()}.",
        "All unseen items: binary gain, over every item that the user has not met in training.",
        "Rated items only: each user's test items are ranked among themselves, "
        "with their ratings or plays as the gain.",
        f"Amazon is a seeded sample of {_AMAZON_SAMPLE:,} reviews. LastFM is the HetRec 2011 release, "
        "in the place of the paper's sample.",
        f"als, exposure has a budget of {_EXPOSURE_BUDGET}%. Bars are 95% intervals over the runs.",
    ]
    sections = [
        Section("Table", tables=[table]),
        Section("Figures", charts=charts),
        Section("Not run", lines=skipped),
        Section("How it was run", lines=how),
    ]
    opening = [f"{results.height:,} runs on {', '.join(results['data'].unique(maintain_order=True))}."]
    return Findings("TWIX (Silva et al.), rerun", opening, sections, results)
