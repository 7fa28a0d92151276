"""Accuracy against fairness on ml1m-cold, for every method: python benchmarks/frontier.py DATA PYTHON OUT

PYTHON has fairdiverse, NumPy, SciPy and tqdm. OUT gets frontier-30.svg and frontier-100.svg.
"""

import json
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

import fairshot
from fairshot.reports.pages.charts import Axis, Chart, Series

OURS = {
    "opportunity": [
        *({"set": {"floor": floor}} for floor in (0, 0.3)),
        *({"max_loss": budget} for budget in (0, 1, 2, 5, 10)),
    ],
    "opportunity, unsharpened": [{"max_loss": budget, "set": {"sharpen": False}} for budget in (0.3, 1, 2, 5, 10)],
    "gen": [{"method": "gen", "set": {"alpha": alpha}} for alpha in (50, 200, 800, 3200)],
    "scale": [{"method": "scale", "set": {"beta": beta}} for beta in (1, 2, 2.5, 3, 3.5)],
    "noise": [{"method": "noise", "set": {"gamma": gamma}} for gamma in (0, 0.2, 0.4, 0.6)],
}
Run = tuple[str, object, float, pl.DataFrame]


def ours(folder: Path) -> Iterator[Run]:
    """Times are from the files to the lists, the choice of strength included."""
    vectors = {f"{side}_vectors": folder / "vectors" / f"heater.{side}s.npy" for side in ("user", "item")}
    inputs = {"interactions": folder / "interactions.csv", "holdout": folder / "holdout.csv", "pool": "new", "k": 100}
    fairshot.fit(**inputs, **vectors, method="none")  # Loads the kernels.
    for name, settings in OURS.items():
        for options in settings:
            start = time.perf_counter()
            lists = fairshot.fit(**inputs, **vectors, **options, protect="mean").recommend()
            yield name, options, time.perf_counter() - start, lists


def peers(folder: Path, python: str) -> Iterator[Run]:
    """Times are of the re-ranking alone, at one given strength."""
    users, items = (np.load(folder / "vectors" / f"heater.{side}.npy") for side in ("users", "items"))
    new = np.unique(pl.read_csv(folder / "test.csv")["item_id"])
    scores = (users @ items[new].T).astype(float)
    with TemporaryDirectory() as scratch:
        np.save(f"{scratch}/scores.npy", (scores - scores.min()) / np.ptp(scores))
        command = [python, Path(__file__).with_name("fairdiverse_lists.py"), f"{scratch}/scores.npy", scratch]
        for run in map(json.loads, subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL).splitlines()):
            columns = np.load(run["file"])
            owners, places = np.indices(columns.shape).reshape(2, -1)
            lists = pl.DataFrame({"user_id": owners, "item_id": new[columns.ravel()], "rank": places + 1})
            yield run["method"], run["setting"], run["seconds"], lists


def main(data: str, python: str, out: str) -> None:
    folder, points = Path(data, "ml1m-cold"), {}
    print("| method | setting | NDCG@30 | NDCG@100 | MDG-min10% | MDG-min10%@30 | seconds |")
    for runs in (ours(folder), peers(folder, python)):
        for name, setting, seconds, lists in runs:
            audit = fairshot.audit(lists, truth=folder / "test.csv")
            points.setdefault(name, []).append((audit, seconds))
            figures = " | ".join(f"{audit[key]:.4f}" for key in ("ndcg@30", "ndcg@100", "mdg_min10", "mdg_min10@30"))
            print(f"| {name} | {setting} | {figures} | {seconds:.1f} |", flush=True)
    for cutoff in (30, 100):
        series = [
            Series(
                f"{name}, {np.median([seconds for _, seconds in runs]):.1f} s",
                *([audit[key] for audit, _ in runs] for key in (f"ndcg@{cutoff}", "mdg_min10")),
                "path",
            )
            for name, runs in points.items()
        ]
        chart = Chart("MovieLens 1M, Heater's vectors", Axis(f"NDCG@{cutoff}"), Axis("MDG-min10%", zero=True), series)
        Path(out, f"frontier-{cutoff}.svg").write_text(chart.svg())


if __name__ == "__main__":
    main(*sys.argv[1:])
