"""Each command on generated data, small and large: python benchmarks/scale.py [SIZE...]"""

import multiprocessing
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl
from generated import generate
from quality import command

# Users, warm items, new items, interactions.
SIZES = {
    "small": (500, 400, 100, 15_000),
    "items": (20_000, 100_000, 5_000, 2_000_000),
    "ml20m": (112_292, 6_083, 3_041, 10_700_000),
    "ml200m": (1_122_920, 6_083, 3_041, 107_000_000),
}


def commands(folder: Path) -> dict[str, list[object]]:
    interactions, items, truth, lists = (
        folder / f"{name}.parquet" for name in ("interactions", "items", "truth", "lists")
    )
    policy, feedback = folder / "policy", folder / "feedback.parquet"
    pl.scan_parquet(interactions).head(2000).with_columns(pl.col("user_id") + 7).sink_parquet(feedback)
    return {
        "fit": ["fit", interactions, "--items", items, "--pool", "new", "--out", policy],
        "recommend": ["recommend", policy, "--out", lists],
        "audit": ["audit", lists, "--truth", truth],
        "audit --report": ["audit", lists, "--truth", truth, "--policy", policy, "--report", folder / "report.html"],
        "explain": ["explain", policy, 0, 0],
        "export": ["export", policy, "--out", folder / "vectors"],
        "update": ["update", policy, "--feedback", feedback],
    }


def main(*names: str) -> None:
    for name in names or SIZES:
        with TemporaryDirectory() as scratch:
            # In a process of its own, because a command's peak memory starts from its parent's.
            maker = multiprocessing.get_context("spawn").Process(target=generate, args=(Path(scratch), *SIZES[name]))
            maker.start()
            maker.join()
            rows = pl.scan_parquet(Path(scratch, "interactions.parquet")).select(pl.len()).collect().item()
            print(f"{name}: {SIZES[name][0]:,} users, {SIZES[name][1]:,} + {SIZES[name][2]:,} items, {rows:,} rows")
            for label, arguments in list(commands(Path(scratch)).items())[: 3 if name == "ml200m" else None]:
                print("| {} | {:.1f} s, {:.2f} GiB |".format(label, *command(*arguments)), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
