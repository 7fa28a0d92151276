"""fairshot and its peers on six cuts in time: python benchmarks/in_time.py DATA LISTS [PART...]

LISTS is the folder that time_peers.py wrote. The parts are cuts, horizon and dead_stock.
"""

import sys
import time
from pathlib import Path

import numpy as np
import polars as pl
from cuts import CUTS, DAY, Frames, load, ndcg
from exposure import row
from time_peers import saved_lists

import fairshot


def fitted(frames: Frames, **options: object) -> fairshot.Policy:
    return fairshot.fit(frames.interactions, **{"items": frames.items, "horizon": f"{frames.cut.window}d"} | options)


def lists_of(policy: fairshot.Policy, frames: Frames) -> pl.DataFrame:
    return policy.recommend(frames.truth.select("user_id"))


def cuts(frames: Frames, folder: Path) -> None:
    start = time.process_time()
    policy = fitted(frames)
    seconds = time.process_time() - start
    bold = fitted(frames, max_loss=8)
    row(frames.cut.name, "trending", frames.best_trending(frames.returning), frames.best_trending(frames.newcomers))
    for name, lists in saved_lists(folder, frames.cut).items():
        row("", name, ndcg(lists, frames.returning), "", frames.unreached(lists))
    for name, one in ("base", policy.base), ("default", policy), ("--max-loss 8", bold):
        lists = lists_of(one, frames)
        expected = one.summary.expected and one.summary.expected.after["ndcg@20"]
        row("", name, ndcg(lists, frames.returning), ndcg(lists, frames.newcomers), frames.unreached(lists), expected)
    row("", "fit, CPU seconds", f"{seconds:.1f}")


def horizon(frames: Frames, _: Path) -> None:
    policy = fitted(frames, horizon=None)
    row(frames.cut.name, "no --horizon", policy.summary.horizon, ndcg(lists_of(policy, frames), frames.returning))


def dead_stock(frames: Frames, _: Path) -> None:
    """As many items again, with the words of real titles, that were listed long ago and never sell."""
    generator = np.random.default_rng(0)
    firsts = frames.interactions.group_by("item_id").agg(listed=pl.col("timestamp").min())
    items = frames.items.join(firsts, on="item_id", how="left").with_columns(
        pl.col("listed").fill_null(frames.cut.moment)
    )
    title = pl.col(items.columns[1])
    words = items.select(title.str.split(" ").explode().drop_nulls()).to_series().to_numpy()
    long_ago = frames.cut.moment - 3 * frames.cut.window * DAY
    dead = items.with_columns(
        pl.col("item_id") + "-dead",
        pl.Series(items.columns[1], [" ".join(generator.choice(words, 4)) for _ in range(items.height)]),
        listed=long_ago - generator.integers(365 * DAY, size=items.height),
    )
    cells = []
    for catalogue in items, pl.concat([items, dead], how="vertical_relaxed"):
        lists = lists_of(fitted(frames, items=catalogue, listed_column="listed", as_of=frames.cut.day), frames)
        cells += [1 - frames.unreached(lists), lists["item_id"].str.ends_with("-dead").mean()]
    row(frames.cut.name, "launches reached, and dead stock's slots: without, with", *cells)


if __name__ == "__main__":
    for part in (cuts, horizon, dead_stock):
        for cut in CUTS if part.__name__ in sys.argv[3:] or not sys.argv[3:] else ():
            part(load(Path(sys.argv[1]), cut), Path(sys.argv[2]))
