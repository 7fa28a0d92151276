"""Exposure, providers, mixed pools and updates on real data: python benchmarks/exposure.py DATA [PART...]"""

import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import fairshot


def row(*cells: object) -> None:
    print("|", " | ".join(f"{cell:.4f}" if isinstance(cell, float) else str(cell) for cell in cells), "|", flush=True)


def audits(
    interactions: object, truth: object, auditing: dict | None = None, **options: object
) -> tuple[fairshot.Audit, fairshot.Audit, str]:
    start = time.perf_counter()
    policy = fairshot.fit(interactions, ignore_time=True, protect="mean", **options)
    seconds = f"{time.perf_counter() - start:.1f} s"
    before, after = (
        fairshot.audit(one.recommend(), truth=truth, policy=policy, **auditing or {}) for one in (policy.base, policy)
    )
    return before, after, seconds


def kept(before: fairshot.Audit, after: fairshot.Audit) -> str:
    return ", ".join(f"{after[f'ndcg@{k}'] / before[f'ndcg@{k}']:.1%}" for k in before.shown_cutoffs)


def items(data: Path) -> None:
    row("ml-100k", "NDCG@15", "eRMSE", "Gini", "coverage", "NDCG kept", "fit")
    for options in (
        {"model": "als", "method": "none"},
        *({"model": "als", "max_loss": budget} for budget in (1, 3, 25)),
        {"model": "twix", "method": "none"},
        {"model": "twix", "method": "none", "set": {"objective": "published"}},
        {"model": "mf", "method": "none"},
    ):
        before, after, seconds = audits(data / "ml-100k/interactions.csv", data / "ml-100k/test.csv", k=15, **options)
        row(options, *(after[key] for key in ("ndcg@15", "ermse", "gini", "coverage")), kept(before, after), seconds)


def providers(data: Path) -> None:
    row("providers", "model", "NDCG@15", "provider eRMSE, base", "fair", "NDCG kept", "fit")
    books, magazines = pl.read_csv(data / "goodbooks-10k/books.csv"), fairshot.load_dataset("amazon-magazine", data)
    ratings = pl.read_csv(data / "goodbooks-10k/ratings.csv")
    for pairs, catalogue, column in (
        (ratings, books.select("book_id", "authors", "title", "original_publication_year", "language_code"), "authors"),
        (magazines.interactions, magazines.items, "brand"),
    ):
        parts = fairshot.random_split(pairs.filter(pl.col(pairs.columns[1]).n_unique().over("user_id") > 1))
        for model in ("content", "als"):
            options = {"items": catalogue, "provider": column, "model": model, "method": "exposure"}
            before, after, seconds = audits(parts.interactions, parts.test, k=15, max_loss=3, **options)
            row(
                column,
                model,
                before["ndcg@15"],
                before["provider_ermse"],
                after["provider_ermse"],
                kept(before, after),
                seconds,
            )


def mixed(data: Path) -> None:
    keys, folder = ("mdg_zero_share", "mdg_min10", "mdg_all", "exposure_share"), data / "ml1m-cold"
    row("new and warm", *keys)
    parts = fairshot.random_split(
        pl.concat(pl.read_csv(folder / f"{name}.csv") for name in ("interactions", "holdout"))
    )
    truth = pl.concat([parts.test, pl.read_csv(folder / "test.csv")])
    before, after, seconds = audits(parts.interactions, truth, items=folder / "items.csv", k=100)
    for age in ("new", "warm"):
        row(age, *(f"{before.ages[age].figures[key]:.4f} → {after.ages[age].figures[key]:.4f}" for key in keys))
    row("NDCG kept", kept(before, after), seconds)


def batches(data: Path) -> None:
    row("batch", "listed so far", "NDCG kept")
    truth, listed = data / "ml-100k/test.csv", set()
    policy = fairshot.fit(
        data / "ml-100k/interactions.csv", model="als", k=15, max_loss=25, ignore_time=True, protect="mean"
    )
    base = fairshot.audit(policy.base.recommend(), truth=truth)
    for batch in range(1, 11):
        lists = policy.recommend()
        listed |= set(lists["item_id"])
        row(batch, len(listed) / len(policy.state.pool), kept(base, fairshot.audit(lists, truth=truth)))
        policy = policy.updated(shown=lists)


def update(data: Path) -> None:
    folder = data / "ml1m-cold"
    new = np.unique(pl.read_csv(folder / "test.csv")["item_id"])
    late = pl.col("item_id").is_in(np.random.default_rng(0).permutation(new)[: len(new) // 2])
    vectors = pl.DataFrame({"vector": np.load(folder / "vectors/heater.items.npy")}).with_row_index("item_id")
    row("update", "scorer", "NDCG@30", "MDG-min10%", "median of five, seconds")
    for side, table, others in (
        ("item_vectors", vectors, {"user_vectors": folder / "vectors/heater.users.npy"}),
        ("items", pl.read_csv(folder / "items.csv"), {}),
    ):
        fit = partial(
            fairshot.fit,
            folder / "interactions.csv",
            holdout=folder / "holdout.csv",
            pool="new",
            k=100,
            protect="mean",
            **others,
        )
        half = fit(**{side: table.filter(~late)})
        for name, work, rows in ("fit with all", fit, table), ("half added", half.updated, table.filter(late)):
            times = []
            for _ in range(5):
                start = time.perf_counter()
                policy = work(**{side: rows})
                times.append(time.perf_counter() - start)
            audit = fairshot.audit(policy.recommend(), truth=folder / "test.csv")
            row(name, side, audit["ndcg@30"], audit["mdg_min10"], float(np.median(times)))


if __name__ == "__main__":
    for part in (items, providers, mixed, batches, update):
        if part.__name__ in sys.argv[2:] or not sys.argv[2:]:
            part(Path(sys.argv[1]))
