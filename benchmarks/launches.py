"""New items under `update`: python benchmarks/launches.py DATA [first_likes] [added] [days]"""

import sys
import tempfile
import time
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl
from exposure import row

import fairshot

PAIR = ["user_id", "item_id"]


def first_likes(data: Path, truth_name: str = "test") -> None:
    """450 of the new films get a few likes each. Their slots and their hits on the other likes, after over before."""
    folder = data / "ml1m-cold"
    likes, items, truth = (pl.read_csv(folder / f"{name}.csv") for name in ("interactions", "items", truth_name))
    films = truth["item_id"].unique().sort().sample(min(450, truth["item_id"].n_unique() // 2), seed=0).implode()
    theirs = truth.filter(pl.col("item_id").is_in(films)).sample(fraction=1, shuffle=True, seed=0)
    row("pool", "likes", "slots", "slots before", "hits", "hits before", "hits kept", "NDCG@20 kept")
    for pool in "all", "new":
        policy = fairshot.fit(likes, items=items, pool=pool)
        for count in 1, 5, 20:
            given = theirs.group_by("item_id").head(count).select(PAIR)
            left = truth.join(given, on=PAIR, how="anti")
            lists = policy.updated(feedback=given).recommend(), policy.recommend(exclude=given)
            slots = [one.filter(pl.col("item_id").is_in(films)) for one in lists]
            hits = [one.join(left, on=PAIR).height for one in slots]
            after, before = (fairshot.audit(one, truth=left)["ndcg@20"] for one in lists)
            row(pool, count, *map(len, slots), *hits, f"{hits[0] / hits[1]:.0%}", f"{after / before:.0%}")


def added(data: Path) -> None:
    """Half of the new films come by an update. MDG-min10%, as a share of that of a fit with all."""
    folder = data / "ml1m-cold"
    truth = pl.read_csv(folder / "test.csv")
    new = np.unique(truth["item_id"])
    row("vectors", "fit", *(f"half {seed}" for seed in range(5)), "mean")
    for model in "heater", "dropoutnet", "deepmusic":
        users, vectors = (np.load(folder / "vectors" / f"{model}.{side}s.npy") for side in ("user", "item"))
        table = pl.DataFrame({"item_id": np.arange(len(vectors)), "vector": vectors})
        options = {"user_vectors": users, "holdout": folder / "holdout.csv", "pool": "new", "k": 100}
        whole = fairshot.fit(folder / "interactions.csv", item_vectors=table, **options)
        fitted = fairshot.audit(whole.recommend(), truth=truth)["mdg_min10"]
        shares = []
        for seed in range(5):
            late = pl.col("item_id").is_in(np.random.default_rng(seed).permutation(new)[: len(new) // 2])
            half = fairshot.fit(folder / "interactions.csv", item_vectors=table.filter(~late), **options)
            lists = half.updated(item_vectors=table.filter(late)).recommend()
            shares.append(fairshot.audit(lists, truth=truth)["mdg_min10"] / fitted)
        row(model, fitted, *(f"{share:.0%}" for share in (*shares, np.mean(shares))))


def days(data: Path, start: date = date(2011, 6, 1)) -> None:
    """A gift shop's sales, a day at a time. With `shows`, the day's customers are taken to have seen their lists."""
    sales = pl.read_parquet(data / "online-retail" / "interactions.parquet")
    items = pl.read_csv(data / "online-retail" / "items.csv", infer_schema=False)
    sales = sales.select(pl.col(PAIR).cast(str), "timestamp")

    def between(first: float, last: float) -> pl.DataFrame:
        opening = datetime(start.year, start.month, start.day, tzinfo=UTC).timestamp()
        return sales.filter(((pl.col("timestamp") - opening) / 86400).is_between(first, last, closed="left"))

    def listed_by(day: int) -> pl.DataFrame:
        return items.join(between(-np.inf, day), on="item_id", how="semi")

    truth = between(100, 130).join(between(-np.inf, 100), on=PAIR, how="anti")
    truth = truth.join(between(-np.inf, 100), on="user_id", how="semi").select(PAIR)
    row("times", "shown", "day", "MB", "pairs on record", "CPU seconds an update", "NDCG@20", "of a fresh fit")
    for timed, shows in (True, False), (True, True), (False, True):
        policy = fairshot.fit(between(-np.inf, 0), items=listed_by(7), ignore_time=not timed)
        seconds = []
        for day in range(1, 101):
            today = between(day - 1, day)
            shown = policy.recommend(today["user_id"].unique()) if shows and today.height else None
            arriving = listed_by(day + 7).join(listed_by(day + 6), on="item_id", how="anti")
            began = time.process_time()
            policy = policy.updated(
                feedback=today,
                items=arriving if arriving.height else None,
                shown=shown,
                as_of=start + timedelta(day) if timed else None,
            )
            seconds.append(time.process_time() - began)
            if day % 25:
                continue
            with tempfile.TemporaryDirectory() as folder:
                policy.save(folder)
                size = sum(path.stat().st_size for path in Path(folder).rglob("*")) / 1e6
            record = policy.state.record
            accuracy = []
            if day == 100:
                fresh = fairshot.fit(between(-np.inf, 100), items=listed_by(107), ignore_time=not timed)
                accuracy = [fairshot.audit(one.recommend(), truth=truth)["ndcg@20"] for one in (policy, fresh)]
            row(timed, shows, day, size, record and record.pairs.nnz, float(np.median(seconds[-25:])), *accuracy)


if __name__ == "__main__":
    for name in sys.argv[2:] or ("first_likes", "added", "days"):
        globals()[name](Path(sys.argv[1]))
