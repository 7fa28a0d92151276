"""Each command on generated data, small and large: python benchmarks/scale.py"""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from quality import command

# Users, warm items, new items, interactions.
SIZES = ((500, 400, 100, 15_000), (20_000, 100_000, 5_000, 2_000_000), (112_292, 6_083, 3_041, 10_000_000))
TOPICS, WORDS = 200, 50_000


def generate(folder: Path, users: int, warm: int, new: int, interactions: int) -> None:
    """Items have a topic, which their words give away; users keep to three topics; popularity is skewed."""
    generator, items = np.random.default_rng(0), warm + new
    topics = min(TOPICS, items // 25)
    topic = np.sort(generator.integers(topics, size=items))
    words = (generator.zipf(1.3, (items, 20)) + np.where(np.arange(20) < 8, 1 + topic[:, None], 0) * 211) % WORDS
    pl.DataFrame(
        {
            "item_id": np.arange(items),
            "description": [" ".join(f"w{word}" for word in row) for row in words],
            "category": [f"shelf {number // 5}" for number in topic],
            "price": generator.lognormal(3, 1, items).round(2),
        }
    ).write_csv(folder / "items.csv")
    activity, appeal = generator.lognormal(0, 1, users), np.cumsum(generator.lognormal(0, 1.5, items))
    user = generator.choice(users, interactions * items // warm, p=activity / activity.sum())
    tastes = (topics * generator.random((users, 3)) ** 2).astype(int)[user, generator.integers(3, size=len(user))]
    edges = np.r_[0, appeal][np.searchsorted(topic, np.arange(topics + 1))]
    item = np.searchsorted(appeal, generator.uniform(edges[tastes], edges[tastes + 1]))
    item[:items] = np.arange(items)  # So that every warm item has an interaction.
    pairs, later = pl.DataFrame({"user_id": user, "item_id": item}), (generator.permutation(items) < new)[item]
    pairs.filter(~later).write_csv(folder / "interactions.csv")
    pairs.filter(later).write_csv(folder / "truth.csv")


def main() -> None:
    print("| users | warm items | new items | rows | fit | recommend | audit |")
    for size in SIZES:
        with TemporaryDirectory() as name:
            folder = Path(name)
            generate(folder, *size)
            policy, lists = folder / "policy", folder / "lists.parquet"
            costs = [
                command(
                    "fit",
                    folder / "interactions.csv",
                    "--items",
                    folder / "items.csv",
                    "--pool",
                    "new",
                    "--out",
                    policy,
                ),
                command("recommend", policy, "--out", lists),
                command("audit", lists, "--truth", folder / "truth.csv"),
            ]
        cells = [
            *(f"{count:,}" for count in size),
            *(f"{seconds:.1f} s, {memory:.2f} GiB" for seconds, memory in costs),
        ]
        print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
