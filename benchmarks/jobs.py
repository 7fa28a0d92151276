"""The slowest jobs, on one thread: python benchmarks/jobs.py DATA SCRATCH [--against PYTHON] [JOB...]

PYTHON is an interpreter that has another release of fairshot. Its run of a job is stopped at the job's cut-off.
"""

import argparse
import multiprocessing
import os
import resource
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import polars as pl
from generated import generate
from scale import SIZES
from scipy import sparse

CUT_OFF = 240  # CPU seconds.
# Users, items, and candidates for each user.
TABLES = {"scores": (100_000, 20_000, 50), "items x10": (100_000, 200_000, 50), "rows /10": (10_000, 20_000, 50)}


def score_table(folder: Path, users: int, items: int, length: int) -> None:
    """A ranker's candidates, of which a tenth are new, and likes that follow the scores."""
    generator = np.random.default_rng(0)
    appeal = generator.lognormal(0, 1.2, items)
    user = np.repeat(np.arange(users), length)
    item = generator.choice(items, len(user), p=appeal / appeal.sum())
    score = generator.normal(size=len(user)) + 0.5 * np.log(appeal[item])
    table = pl.DataFrame({"user_id": user, "item_id": item, "score": score}).unique(
        ["user_id", "item_id"], keep="first"
    )
    table = table.sort("user_id", "item_id")
    liked = table.filter(generator.random(table.height) < 1 / (1 + np.exp(4.5 - table["score"].to_numpy())))
    past = pl.DataFrame(
        {"user_id": user[::5], "item_id": generator.choice(items, len(user) // 5, p=appeal / appeal.sum())}
    )
    past = past.filter(pl.col("item_id") % 10 > 0).join(table, on=["user_id", "item_id"], how="anti")
    table.write_parquet(folder / "scores.parquet")
    past.write_parquet(folder / "interactions.parquet")
    liked.filter(pl.col("item_id") % 20 > 0).drop("score").write_parquet(folder / "holdout.parquet")


def games(folder: Path, data: Path) -> None:
    """The later cut of `cuts.py`."""
    rows = pl.read_parquet(data / "amazon-games-2018" / "interactions.parquet")
    moment = 1463184000
    rows.filter(pl.col("timestamp") < moment).write_parquet(folder / "interactions.parquet")
    items = pl.read_csv(data / "amazon-games-2018" / "items.csv", infer_schema=False)
    items.join(rows.filter(pl.col("timestamp") < moment + 180 * 86400), on="item_id", how="semi").write_parquet(
        folder / "items.parquet"
    )


def timed_log(folder: Path, *sizes: int) -> None:
    """Items are launched over three years, and most of an item's likes come in the months that follow."""
    generate(folder, *sizes)
    likes = pl.read_parquet(folder / "interactions.parquet")
    generator = np.random.default_rng(0)
    launches = generator.uniform(0, 1095, sum(sizes[1:3]))[likes["item_id"].to_numpy()]
    days = launches + (1095 - launches) * generator.random(likes.height) ** 2
    likes.with_columns(timestamp=(1.6e9 + 86400 * days).astype(np.int64)).write_parquet(folder / "interactions.parquet")


def als_seconds(folder: Path) -> str:
    """One training run of `implicit`'s ALS with its defaults, and its own top 20. Reading is not counted."""
    from implicit.cpu.als import AlternatingLeastSquares
    from threadpoolctl import threadpool_limits

    likes = pl.read_parquet(folder / "interactions.parquet")
    matrix = sparse.csr_matrix((np.ones(likes.height, np.float32), likes.select("user_id", "item_id").to_numpy().T))
    began = time.process_time()
    with threadpool_limits(1):
        model = AlternatingLeastSquares(num_threads=1)
        model.fit(matrix, show_progress=False)
        model.recommend(np.arange(matrix.shape[0]), matrix, N=20)
    return f"ALS: {time.process_time() - began:.1f} s"


def jobs(data: Path) -> dict[str, tuple[str, object, tuple, str]]:
    """Each job's folder, what fills it, and its command."""
    scores = "run interactions.parquet --scores scores.parquet --holdout holdout.parquet -k 10 --out OUT"
    catalogue = "interactions.parquet --items items.parquet"
    return {name: (name, score_table, sizes, scores) for name, sizes in TABLES.items()} | {
        "pool all": ("wide", generate, (20_000, 100_000, 10_000, 400_000), f"run {catalogue} --out OUT"),
        "games": ("games", games, (data.resolve(),), f"fit {catalogue} --out OUT"),
        "games, no times": ("games", games, (data.resolve(),), f"fit {catalogue} --out OUT --ignore-time"),
        "shelf": ("shelf", generate, (20_000, 100_000, 5_000, 2_000_000), f"fit {catalogue} --pool new --out OUT"),
        "ml20m fit": ("ml20m", timed_log, SIZES["ml20m"], f"fit {catalogue} --out OUT"),
        "ml20m recommend": ("ml20m", timed_log, (), "recommend OUT --out OUT.parquet"),
        "export": ("shelf", generate, (), "export OUT --out OUT-vectors"),
    }


def timed(python: str, folder: Path, command: str) -> str:
    """CPU seconds and peak memory."""
    process = subprocess.Popen(
        [python, "-m", "fairshot", *command.split(), "--threads", "1", "--quiet"],
        cwd=folder,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CPU, (CUT_OFF, CUT_OFF)),
        env=os.environ | {"POLARS_MAX_THREADS": "1"},
    )
    _, status, usage = os.wait4(process.pid, 0)
    seconds = usage.ru_utime + usage.ru_stime
    outcome = "" if not status else "unfinished at " if seconds > CUT_OFF - 2 else "failed at "
    return f"{outcome}{seconds:.1f} s, {usage.ru_maxrss / 2**20:.2f} GiB"


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("data", type=Path)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--against")
    options = parser.parse_args()
    for name, (place, fill, arguments, command) in jobs(options.data).items():
        if options.names and name not in options.names:
            continue
        if not (folder := options.scratch / place.replace("/", "")).exists():
            folder.mkdir(parents=True)
            # In a process of its own, because a command's peak memory starts from its parent's.
            maker = multiprocessing.get_context("spawn").Process(target=fill, args=(folder, *arguments))
            maker.start()
            maker.join()
        cells = [timed(sys.executable, folder, command.replace("OUT", "ours"))]
        if options.against and name == "ml20m fit":
            cells.append(als_seconds(folder))
        elif options.against and name not in ("ml20m recommend", "games, no times"):
            cells.append(timed(options.against, folder, command.replace("OUT", "theirs")))
        print("|", " | ".join([name, *cells]), "|", flush=True)


if __name__ == "__main__":
    main()
