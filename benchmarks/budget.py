"""The real loss against the stated budget, under default settings: python benchmarks/budget.py DATA OUT [SEED]

Each run fits on a fresh split or a cut in time, and measures on what the fit never saw. OUT gets budget.csv and
budget.svg. SEED (0 by default) draws the splits and the cuts.
"""

import sys
from collections.abc import Iterator
from datetime import timedelta
from itertools import cycle
from pathlib import Path

import numpy as np
import polars as pl
from cuts import CUTS, PAIR, Cut, load

import fairshot
from fairshot.models import ALS
from fairshot.reports.pages.charts import Axis, Chart, Series

Run = tuple[str, pl.DataFrame, pl.DataFrame, dict]


def shops(data: Path) -> Iterator[tuple[str, pl.DataFrame, pl.DataFrame]]:
    """Likes and a catalogue, small and large. No test.csv is read."""

    def read(name: str) -> pl.DataFrame:
        path = data / name
        table = pl.read_parquet(path) if path.suffix == ".parquet" else pl.read_csv(path, infer_schema=False)
        return table.rename({"book_id": "item_id"}, strict=False).with_columns(pl.col("^(user|item)_id$").cast(str))

    books = read("goodbooks-10k/books.csv").select("item_id", "authors", "original_publication_year", "title")
    tables = {
        "ml-100k": (read("ml-100k/interactions.csv"), read("ml-100k/items.csv")),
        "kuairec": (read("kuairec/interactions.parquet"), read("kuairec/items.csv")),
        "goodbooks": (read("goodbooks-10k/ratings.csv"), books),
        "ml-1m": (read("ml1m-cold/interactions.csv"), read("ml1m-cold/items.csv")),
        "citeulike": (read("citeulike-a/interactions.csv"), read("citeulike-a/items.csv")),
    }
    for name, (likes, items) in tables.items():
        likes = likes.select(PAIR).unique(maintain_order=True)
        yield name, likes, items.join(likes, on="item_id", how="semi", maintain_order="left")
    likes, items = tables["ml-1m"]
    few = likes.filter(pl.col("user_id").cast(int) % 15 == 0)
    yield "400 users of ml-1m", few, items.join(few, on="item_id", how="semi", maintain_order="left")


def own_vectors(likes: pl.DataFrame, items: pl.DataFrame, **options: object) -> dict:
    """A user's own model: ALS, with new items placed by their content."""
    state = fairshot.fit(likes, items=items, model=ALS(factors=32, epochs=6), method="none", **options).state
    sides = ("user", state.data.users, state.model.scorer.users), ("item", state.data.items, state.model.scorer.items)
    return {f"{side}_vectors": pl.DataFrame({"id": ids.ids, "vector": vectors}) for side, ids, vectors in sides}


def splits(data: Path, seed: int) -> Iterator[Run]:
    for at, (name, likes, items) in enumerate(shops(data)):
        for repeat in range(2 if name in ("ml-100k", "kuairec", "400 users of ml-1m") else 1):
            draw = 100 * seed + 10 * at + repeat
            cold = fairshot.cold_split(likes, holdout=0, seed=draw)
            mixed = fairshot.random_split(cold.interactions, seed=draw)
            later = pl.concat([mixed.test, cold.test.sample(fraction=0.2, seed=draw)])
            warm = fairshot.random_split(likes, seed=draw)
            yield f"{name}, new, content", cold.interactions, cold.test, {"items": items, "pool": "new"}
            yield f"{name}, all, content", mixed.interactions, later, {"items": items}
            yield f"{name}, all, als", warm.interactions, warm.test, {}
            if not repeat:
                vectors = own_vectors(cold.interactions, items)
                yield f"{name}, new, own vectors", cold.interactions, cold.test, vectors | {"pool": "new"}
                yield f"{name}, all, own vectors", mixed.interactions, later, own_vectors(mixed.interactions, items)


def cuts(data: Path, seed: int) -> Iterator[Run]:
    generator = np.random.default_rng(seed)
    for cut, repeats in (CUTS[1], 3), (CUTS[3], 3), (CUTS[4], 1):
        for _ in range(repeats):
            day = cut.day - timedelta(int(generator.integers(cut.window, 5 * cut.window)))
            frames = load(data, Cut(cut.data_set, day, cut.window))
            likes, items, horizon = frames.interactions, frames.items, {"horizon": f"{cut.window}d"}
            name = frames.cut.name
            yield f"{name}, all, temporal", likes, frames.returning, horizon | {"items": items}
            if repeats > 1:
                yield f"{name}, all, temporal, exposure", likes, frames.returning, horizon | {"method": "exposure"}
                yield f"{name}, new, temporal", likes, frames.returning, horizon | {"items": items, "pool": "new"}
                vectors = own_vectors(likes, items, ignore_time=True)
                yield f"{name}, all, own vectors", likes, frames.returning, horizon | vectors


def measure(name: str, likes: pl.DataFrame, truth: pl.DataFrame, options: dict) -> dict:
    policy = fairshot.fit(likes, **options)
    k = options["k"]
    truth = truth.join(likes, on="user_id", how="semi")
    lists = {"base": policy.base.recommend(truth), "fair": policy.recommend(truth)}
    compared = fairshot.compare(lists, truth=truth, policy=policy)
    before, after = compared.audits.values()
    exposure = policy.summary.method == "exposure"
    unfair = [
        audit["ermse"] if exposure else (audit.ages["new"] if audit.ages else audit).figures["mdg_zero_share"]
        for audit in (before, after)
    ]
    low, high = compared.differences["fair"].intervals[f"ndcg@{k}"]
    return {
        "run": name,
        "method": policy.summary.method,
        "k": k,
        "budget": options["max_loss"],
        "loss": 100 * (1 - after[f"ndcg@{k}"] / before[f"ndcg@{k}"]),
        "noise": 50 * (high - low) / before[f"ndcg@{k}"],
        "unfairness_before": unfair[0],
        "unfairness_after": unfair[1],
    }


def main(data: str, out: str, seed: str = "0") -> None:
    rows = []
    runs = (run for kind in (splits, cuts) for run in kind(Path(data), int(seed)))
    for (name, likes, truth, options), k, budget in zip(
        runs, cycle([10, 20, 50]), cycle([1, 1, 1, 1, 3, 1, 5]), strict=False
    ):
        rows.append(measure(name, likes, truth, options | {"k": k, "max_loss": budget}))
        print(
            *(f"{cell:.3f}" if isinstance(cell, float) else cell for cell in rows[-1].values()), sep=" | ", flush=True
        )
    table = pl.DataFrame(rows)
    table.write_csv(Path(out, "budget.csv"), float_precision=3)
    over = table["loss"] - table["budget"]
    print(f"{table.height} runs. Mean budget {table['budget'].mean():.2f}, mean loss {table['loss'].mean():.2f}.")
    print(f"Within the budget: {(over <= 0).mean():.0%}. Within one point more: {(over <= 1).mean():.0%}.")
    print(
        table.group_by("budget", "method")
        .agg(pl.len(), pl.col("loss").mean(), fairer=(pl.col("unfairness_after") / pl.col("unfairness_before")).mean())
        .sort("method", "budget")
    )
    spread = table.with_columns(pl.col("budget") + np.random.default_rng(0).uniform(-0.15, 0.15, table.height))
    series = [
        Series(method, part["budget"], part["loss"], "dots")
        for (method,), part in spread.group_by("method", maintain_order=True)
    ]
    series.append(Series("the budget", [0, 6], [0, 6], "guide"))
    chart = Chart("Real loss against the stated budget", Axis("--max-loss (%)"), Axis("NDCG@k really lost (%)"), series)
    Path(out, "budget.svg").write_text(str(chart.svg()))


if __name__ == "__main__":
    main(*sys.argv[1:])
