"""Time the reading of clean interactions: python benchmarks/reading.py [--rows N] [--against SRC]

`--against` is the `src` folder of another version. Each reading is a process of its own, and the versions take turns.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

READ = """
import sys, time
from fairshot.data.interactions import Reader, read_interactions
start = time.process_time(), time.perf_counter()
reader = Reader()
read_interactions(reader, sys.argv[1], "interactions")
reader.finish()
print(time.process_time() - start[0], time.perf_counter() - start[1])
"""


def seconds(source: Path, file: Path) -> list[float]:
    """Of the processor, and on the clock."""
    output = subprocess.check_output([sys.executable, "-c", READ, file], env=os.environ | {"PYTHONPATH": str(source)})
    return list(map(float, output.split()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--against", type=Path)
    options = parser.parse_args()
    versions = {"this": Path(__file__).parents[1] / "src"} | ({"other": options.against} if options.against else {})
    rng = np.random.default_rng(0)
    sizes = {"user_id": options.rows // 50, "item_id": options.rows // 200}
    numbers = pl.DataFrame({name: rng.integers(size, size=options.rows) for name, size in sizes.items()})
    text = numbers.select((name[0] + pl.col(name).cast(pl.String)).alias(name) for name in sizes)
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, name) for name in ("text.csv", "text.parquet", "integers.parquet")]
        text.write_csv(files[0])
        text.write_parquet(files[1])
        numbers.write_parquet(files[2])
        print("| File | Version | CPU seconds | Seconds |\n|---|---|---|---|")
        for file in files:
            runs = [[seconds(source, file) for source in versions.values()] for _ in range(options.repeats)]
            for version, timings in zip(versions, zip(*runs, strict=True), strict=True):
                cpu, clock = map(statistics.median, zip(*timings, strict=True))
                print(f"| {file.name} | {version} | {cpu:.2f} | {clock:.2f} |", flush=True)


if __name__ == "__main__":
    main()
