"""`backtest`: what fairshot would have done for a shop, in its last few horizons."""

from dataclasses import replace
from pathlib import Path
from typing import Unpack

import numpy as np
import polars as pl

from fairshot import progress as bars
from fairshot.arrays import Ints, Sparse, column_sizes, row_sizes
from fairshot.data.timeline import date_text, duration_text
from fairshot.errors import FairshotError
from fairshot.io.files import refuse_overwriting
from fairshot.io.reader import Location, Source
from fairshot.methods import Unchanged
from fairshot.metrics.hits import Hits
from fairshot.metrics.ndcg import ndcg
from fairshot.policy.fitting.job import Job
from fairshot.policy.fitting.preparation import Setup, set_up
from fairshot.policy.fitting.splitting import HeldOut, last_horizon
from fairshot.policy.options import FitOptions, reader_of, sources_of
from fairshot.policy.state import PolicyState
from fairshot.ranking import workers
from fairshot.ranking.engine import rank
from fairshot.ranking.kernels.pairs import among
from fairshot.ranking.scorer import Product
from fairshot.workflows.backtest_page import BASE, TRENDING, Replayed, findings
from fairshot.workflows.findings import Findings, claim

_BUDGETS = 1.0, 3.0, 8.0
_HALF_LIVES = 0.125, 0.25, 0.5, 1, 2, 4  # In horizons.


def backtest(
    interactions: Source, *, out: Location, windows: int = 3, title: str | None = None, **options: Unpack[FitOptions]
) -> Findings:
    """Fit as of several past dates, and measure each fit's lists on the horizon that followed.

    It compares a trending list, the base and a few budgets, and recommends a budget or not to launch.

    Args:
        interactions: A table of `user_id`, `item_id` and times.
        out: The folder for `report.html`, `results.csv`, tables and figures.
        windows: How many of the last horizons to replay.
        title: The report's.
        **options: See `FitOptions`. `max_loss` is tried beside 1, 3 and 8.
    """
    if not 1 <= windows <= 100:
        raise FairshotError(f"windows must be from 1 to 100, not {windows}.")
    reader = reader_of(options, FitOptions)
    sources = sources_of(interactions, options)
    refuse_overwriting([Path(out, "results.csv"), Path(out, "report.html")], vars(sources).values())
    with workers.using(options.get("threads")), bars.showing(options.get("progress", True)):
        setup = set_up(reader, sources, **options)
        if (timeline := setup.job.data.timeline) is None:
            raise FairshotError(" ".join(["A backtest needs times that cover a few horizons.", *reader.notes]))
        claim(Path(out), "backtest")
        replayed = []
        window = last_horizon(setup.job)
        for _ in bars.track(range(windows), "Windows", windows):
            # A fit needs a window of its own before this one, to validate on.
            if window is None or (before := last_horizon(window.job)) is None:
                break
            replayed += _replay(setup, window, before, options)
            window = before
    if not replayed:
        raise FairshotError(
            f"The log is too short or thin to replay a horizon of {duration_text(timeline.horizon)}, as that takes "
            "two more before it. Try another --horizon."
        )
    result = findings(replayed, setup, windows, reader.notes)
    result = replace(result, title=title or result.title, options={**options, **result.options})
    result.save(Path(out))
    return result


def _replay(setup: Setup, window: HeldOut, before: HeldOut, options: FitOptions) -> list[Replayed]:
    job = window.job
    assert job.data.timeline
    start = date_text(job.data.timeline.now)
    users, matches = _visitors(window)
    prepared = setup.prepare(job)
    policies: dict[str, PolicyState | None] = {TRENDING: None, BASE: prepared.fair(Unchanged())}
    budgets = sorted({job.options.max_loss, *_BUDGETS})
    for budget in bars.track(budgets, f"Budgets, from {start}", len(budgets)):
        policies[f"{budget:g}%"] = prepared.fair(options.get("method"), options.get("set"), budget)
    half_life = max(_HALF_LIVES, key=lambda half_life: _trending_accuracy(before, half_life))
    new = job.pool.new & (column_sizes(matches) > 0)
    replayed = []
    for name, policy in policies.items():
        if policy is None:
            columns = _trending(job, users, half_life)
        else:
            columns = policy.ranker.lists(users, job.user_keys[users], job.options.k).columns
        hits = _hits(columns, matches)
        by_user = pl.DataFrame({"ndcg": ndcg(hits, job.options.k), "returning": row_sizes(job.data.likes)[users] > 0})
        unreached = np.bincount(hits.item_rows, minlength=len(new))[new] == 0
        replayed.append(Replayed(start, name, policy.summary if policy else None, by_user, unreached))
    return replayed


def _visitors(window: HeldOut) -> tuple[Ints, Sparse]:
    """The users with a like in the window's pool, and those likes."""
    matches = window.matches[:, window.job.pool.rows]
    users = np.flatnonzero(row_sizes(matches))
    return users, matches[users]


def _hits(columns: Ints, matches: Sparse) -> Hits:
    users, places = np.nonzero(among(columns, matches))
    return Hits(users, columns[users, places], places + 1, row_sizes(matches), column_sizes(matches))


def _trending(job: Job, users: Ints, half_life: float) -> Ints:
    """One order for all, by decayed counts of likes, less what each user has seen."""
    data = job.data
    assert data.timeline
    ages = (data.timeline.now - data.timeline.like_times(data.seen, data.likes)) / data.timeline.horizon
    counts = np.bincount(data.likes.indices, np.exp2(-ages / half_life), len(data.items))
    scorer = Product(np.ones((len(users), 1)), counts[job.pool.rows, None])
    return rank(scorer, job.options.k, excluded=data.seen[users][:, job.pool.rows]).columns


def _trending_accuracy(window: HeldOut, half_life: float) -> float:
    users, matches = _visitors(window)
    return float(ndcg(_hits(_trending(window.job, users, half_life), matches), window.job.options.k).mean())
