"""An update that brings 1% more rows, against the fit, in Python on one thread: python benchmarks/updates.py DATA"""

import sys
import time
from pathlib import Path

import polars as pl
from exposure import row

import fairshot


def main(folder: str, *chosen: str) -> None:
    data = Path(folder)
    films = pl.read_csv(data / "ml1m-cold/interactions.csv").sample(fraction=1, shuffle=True, seed=0)
    vectors = {f"{side}_vectors": data / f"ml1m-cold/vectors/heater.{side}s.npy" for side in ("user", "item")}
    cases = {
        "content": (films, {"items": data / "ml1m-cold/items.csv"}),
        "heater": (films, vectors | {"holdout": data / "ml1m-cold/holdout.csv", "pool": "new"}),
        "als": (films, {}),
    }
    for name in "online-retail", "amazon-games-2018":
        log = pl.read_parquet(data / name / "interactions.parquet").sort("timestamp", "user_id", "item_id")
        cases[name] = log, {"items": data / name / "items.csv"}
    row("case", "fit", "update", "ratio")
    for name, (likes, options) in cases.items():
        if chosen and name not in chosen:
            continue
        past = likes.height * 100 // 101
        times = [time.process_time()]
        policy = fairshot.fit(likes[:past], threads=1, **options)
        times.append(time.process_time())
        policy.updated(feedback=likes[past:], threads=1)
        fit, update = times[1] - times[0], time.process_time() - times[1]
        row(name, f"{fit:.1f} s", f"{update:.1f} s", f"{fit / update:.1f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
