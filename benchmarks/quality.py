"""Accuracy, fairness and time on real data, through the command: python benchmarks/quality.py DATA [NAME...]

DATA holds ml1m-cold, citeulike-a, ml-100k and goodbooks-10k. NAME keeps the cases whose names contain it.
"""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

import fairshot

SPLIT_SEEDS = range(3)
COLD_SHARE = 0.3
FIGURES = ("ndcg@15", "ndcg@30", "ndcg@100", "mdg_all", "mdg_min10", "mdg_min20", "mdg_max10", "mdg_zero_share")

Case = tuple[str, list[object], Path]


def read(path: Path) -> pl.DataFrame:
    return pl.read_csv(path, infer_schema=False)


def movielens(data: Path, scratch: Path) -> Iterator[Case]:
    folder = data / "ml1m-cold"
    held = read(folder / "holdout.csv")["item_id"].cast(int).unique().to_numpy()
    for model in ("heater", "dropoutnet", "deepmusic"):
        users, items = (folder / "vectors" / f"{model}.{side}.npy" for side in ("users", "items"))
        common = [folder / "interactions.csv", "--user-vectors", users]
        whole = [*common, "--item-vectors", items, "--holdout", folder / "holdout.csv"]
        vectors, rest = np.load(items), scratch / f"{model}.parquet"
        kept = np.setdiff1d(np.arange(len(vectors)), held)
        pl.DataFrame({"item_id": kept, "vector": vectors[kept]}).write_parquet(rest)
        yield model, [*whole, "-k", 100], folder / "test.csv"
        yield f"{model}, no holdout", [*common, "--item-vectors", rest, "-k", 100], folder / "test.csv"
        yield f"{model}, k = 20", [*whole, "-k", 20], folder / "test.csv"
        if model == "heater":
            described = [*whole, "--items", folder / "items.csv", "-k", 100]
            yield f"{model}, with items.csv, no loss", [*described, "--max-loss", 0], folder / "test.csv"
            yield f"{model}, 2% loss", [*whole, "-k", 100, "--max-loss", 2], folder / "test.csv"


def catalogues(data: Path, scratch: Path) -> Iterator[Case]:
    for name in ("citeulike-a", "ml1m-cold"):
        folder = data / name
        inputs = [folder / "interactions.csv", "--items", folder / "items.csv", "--holdout", folder / "holdout.csv"]
        yield f"{name}, content", [*inputs, "-k", 100], folder / "test.csv"


def cold_splits(data: Path, scratch: Path) -> Iterator[Case]:
    films = pl.concat([read(data / "ml-100k" / name) for name in ("interactions.csv", "test.csv")])
    # The other columns of books.csv count or average the ratings, and so give the future away.
    books = read(data / "goodbooks-10k" / "books.csv").rename({"book_id": "item_id"})
    books = books.select("item_id", "authors", "original_publication_year", "original_title", "title", "language_code")
    ratings = read(data / "goodbooks-10k" / "ratings.csv").rename({"book_id": "item_id"})
    for name, pairs, items in ("ml-100k", films, read(data / "ml-100k" / "items.csv")), ("goodbooks", ratings, books):
        items.write_csv(scratch / "items.csv")
        for seed in SPLIT_SEEDS:
            cold = items["item_id"].filter(np.random.default_rng(seed).random(len(items)) < COLD_SHARE)
            later = pairs["item_id"].is_in(cold.implode())
            pairs.filter(~later).write_csv(scratch / "warm.csv")
            pairs.filter(later).write_csv(scratch / "truth.csv")
            inputs = [scratch / "warm.csv", "--items", scratch / "items.csv", "-k", 100]
            yield f"{name}, split {seed}", inputs, scratch / "truth.csv"


def command(*arguments: object) -> tuple[float, float]:
    """Seconds, and peak memory in GiB."""
    start = time.perf_counter()
    child = subprocess.Popen([sys.executable, "-m", "fairshot", *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"fairshot {arguments[0]} failed.")
    return time.perf_counter() - start, usage.ru_maxrss / 2**20


def measure(name: str, inputs: list[object], truth: Path, scratch: Path) -> None:
    policy, lists, base = scratch / "policy", scratch / "lists.csv", {}
    for method in ("none", "opportunity"):
        costs = [
            command(
                "fit",
                *inputs,
                "--pool",
                "new",
                "--protect",
                "mean",
                "--ignore-time",
                "--method",
                method,
                "--out",
                policy,
            ),
            command("recommend", policy, "--out", lists),
        ]
        audit = fairshot.audit(lists, truth=truth, progress=False)
        base = base or dict(audit)
        cutoffs = [cutoff for cutoff in audit.cutoffs if cutoff <= audit.counts["longest_list"]]
        kept = " ".join(f"{audit[f'ndcg@{cutoff}'] / base[f'ndcg@{cutoff}']:.1%}" for cutoff in cutoffs)
        seconds = sum(cost[0] for cost in costs)
        cells = [name, method, *(f"{audit[key]:.4f}" for key in FIGURES), kept, f"{seconds:.1f}"]
        print("|", " | ".join(cells), "|", flush=True)


def main(data: str, *names: str) -> None:
    print("|", " | ".join(["case", "method", *FIGURES, "NDCG kept at 5, 15, 30, k", "s"]), "|")
    with TemporaryDirectory() as folder:
        for cases in (movielens, catalogues, cold_splits):
            for name, inputs, truth in cases(Path(data), Path(folder)):
                if not names or any(part in name for part in names):
                    measure(name, inputs, truth, Path(folder))


if __name__ == "__main__":
    main(*sys.argv[1:])
