"""With the recommender that a team has: python benchmarks/own_model.py DATA SEED [graft] [visitors] [parts] [cap]

Seed 0 gives the published figures. Develop on any other, which takes no test.csv.
"""

import sys
import time
import warnings
from pathlib import Path

import numpy as np
import polars as pl
from exposure import row
from implicit.cpu.als import AlternatingLeastSquares
from scipy import sparse
from threadpoolctl import threadpool_limits

import fairshot
from fairshot.integrations.live_policy import LoadedPolicy
from fairshot.ranking import workers

PAIR = ["user_id", "item_id"]
SETS = "ml1m-cold", "citeulike-a", "goodbooks-10k"


def cold(data: Path, name: str, seed: int) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame]:
    """The old items' likes, the catalogue, and the new items' likes."""

    def read(file: str) -> pl.DataFrame:
        return pl.read_csv(data / name / f"{file}.csv", infer_schema=False).rename({"book_id": "item_id"}, strict=False)

    if name == "goodbooks-10k":
        items = read("books").select("item_id", "authors", "original_publication_year", "title", "language_code")
        parts = fairshot.cold_split(read("ratings").select(PAIR), holdout=0, seed=seed)
        return parts.interactions, items, parts.test
    old, new = read("interactions").select(PAIR), read("holdout" if seed else "test").select(PAIR)
    return old, read("items").join(pl.concat([old, new]), on="item_id", how="semi"), new


def ndcg(lists: pl.DataFrame, truth: pl.DataFrame) -> float:
    return fairshot.audit(lists, truth=truth)["ndcg@20"]


def trained(likes: pl.DataFrame) -> dict:
    users, items = (likes[side].unique().sort() for side in PAIR)
    rows, columns = (likes[side].rank("dense").to_numpy() - 1 for side in PAIR)
    with threadpool_limits(1):
        model = AlternatingLeastSquares(64, 10, 10, iterations=10, random_state=0)
        model.fit(sparse.csr_matrix((np.ones(likes.height, np.float32), (rows, columns))), show_progress=False)
    return dict(fairshot.vectors_from(model, user_ids=users.to_list(), item_ids=items.to_list()))


def graft(data: Path, seed: int) -> None:
    """A fifth of the old items' likes come later too."""
    row("data", "given", "new: content", "new: graft", "share", "all: own lists", "all: graft", "new items listed")
    for name in SETS:
        old, items, new = cold(data, name, seed)
        parts = fairshot.random_split(old, seed=seed)
        past, later = parts.interactions, pl.concat([parts.test, new])
        vectors = trained(past)
        own = fairshot.fit(past, method="none", **vectors).recommend(k=100)
        content = ndcg(fairshot.fit(past, items=items, pool="new").recommend(), new)
        for given, options in ("vectors", vectors), ("scores", {"scores": own.select(*PAIR, "score")}):
            shelf = ndcg(fairshot.fit(past, items=items, pool="new", **options).recommend(), new)
            lists = fairshot.fit(past, items=items, **options).recommend()
            listed = lists.join(past, on="item_id", how="anti")["item_id"].n_unique()
            row(
                name,
                given,
                content,
                shelf,
                f"{shelf / content:.1%}",
                ndcg(own.filter(pl.col("rank") <= 20), later),
                ndcg(lists, later),
                listed,
            )


def visitors(data: Path, seed: int) -> None:
    """A tenth of the users are left out of the fit. A request's time is the server's, less HTTP."""
    row("data", "model", "inside", "by history", "share", "three items", "fallback", "ms known", "ms history")
    old, items, new = cold(data, "ml1m-cold", seed)
    parts = fairshot.random_split(old, seed=seed)
    sales = pl.read_parquet(data / "online-retail/interactions.parquet").with_columns(pl.col(PAIR).cast(str))
    timed = fairshot.time_split(sales, at="2011-08-01" if seed else "2011-11-09")
    gifts = pl.read_csv(data / "online-retail/items.csv", infer_schema=False)
    cases = [
        ("ml1m-cold", "content, new", old, new, lambda _: {"items": items, "pool": "new"}),
        ("ml1m-cold", "content", parts.interactions, parts.test, lambda _: {"items": items}),
        ("ml1m-cold", "als", parts.interactions, parts.test, lambda _: {}),
        ("ml1m-cold", "graft", parts.interactions, parts.test, lambda likes: {"items": items} | trained(likes)),
        ("online-retail", "temporal", timed.interactions, timed.test, lambda _: {"items": gifts}),
    ]
    for name, model, likes, truth, options in cases:
        users = likes["user_id"].unique().sort().sample(fraction=0.1, seed=seed)
        theirs = pl.col("user_id").is_in(users.implode())
        truth = truth.filter(theirs).join(likes, on=PAIR, how="anti").select(PAIR)
        history = likes.filter(theirs).select(PAIR).unique(maintain_order=True)
        inside = ndcg(fairshot.fit(likes, **options(likes)).recommend(users), truth)
        policy = fairshot.fit(likes.filter(~theirs), **options(likes.filter(~theirs)))
        whole = ndcg(policy.recommend(histories=history), truth)
        three = history.sample(fraction=1, shuffle=True, seed=seed).group_by("user_id").head(3).select(PAIR)
        short = ndcg(policy.recommend(histories=three, exclude=history), truth)
        fallback = ndcg(policy.recommend(users, exclude=history), truth)
        loaded = LoadedPolicy(policy.state, "")
        asked = [([loaded.users.ids[5]], ()), ([""], three["item_id"].head(3).to_list())]
        times = np.zeros((200, 2))
        with workers.using(1):
            for at, kind in np.ndindex(times.shape):
                began = time.perf_counter()
                loaded.lists(asked[kind][0], [20], history=asked[kind][1])
                times[at, kind] = 1000 * (time.perf_counter() - began)
        row(name, model, inside, whole, f"{whole / inside:.1%}", short, fallback, *np.median(times, axis=0))


def parts(data: Path, seed: int) -> None:
    """Each of the ten largest genres is a page. The figures are means over them."""
    old, items, new = cold(data, "ml1m-cold", seed)
    split = fairshot.random_split(old, seed=seed)
    genres = items.select("item_id", pl.col("genres").str.split("|")).explode("genres")
    largest = genres["genres"].value_counts().sort("count", "genres", descending=True)["genres"].head(10)
    row("pool", "lists", "mean change of NDCG@20", "worst", "new items that reach nobody")
    # A fifth of the likes of each item come later, old or new.
    later = pl.concat([split.test, new.sample(fraction=0.2, seed=seed)])
    for pool, likes, truth in ("new", old, new), ("all", split.interactions, later):
        policy = fairshot.fit(likes, items=items, pool=pool)
        figures = {}
        for genre in largest:
            page = genres.filter(genres=genre).select("item_id")
            theirs = truth.join(page, on="item_id")
            wanted = theirs.join(likes, on="item_id", how="anti")
            asked = {"base": (policy.base, False), "whole pool's prices": (policy, False), "repriced": (policy, True)}
            for name, (one, reprice) in asked.items():
                lists = one.recommend(candidates=page, reprice=reprice)
                reached = wanted.join(lists, on=PAIR)["item_id"].n_unique() / wanted["item_id"].n_unique()
                figures.setdefault(name, []).append((ndcg(lists, theirs), 1 - reached))
        for name, values in figures.items():
            change = np.array(values)[:, 0] / np.array(figures["base"])[:, 0] - 1
            row(pool, name, f"{change.mean():+.1%}", f"{change.min():+.1%}", f"{np.mean(values, axis=0)[1]:.1%}")


def cap(data: Path, seed: int) -> None:
    likes, items = (getattr(fairshot.load_dataset("amazon-magazine", data), name) for name in ("interactions", "items"))
    row("cap", "lists with over two of a brand", "full lists", "CPU seconds to rank")
    for most in None, 2:
        policy = fairshot.fit(likes, items=items, provider="brand", max_per_provider=most, seed=seed)
        seconds = []
        for _ in range(3):
            began = time.process_time()
            lists = policy.recommend(threads=1)
            seconds.append(time.process_time() - began)
        brands = lists.join(items.select("item_id", "brand").drop_nulls(), on="item_id")
        over = brands.group_by("user_id", "brand").len().filter(pl.col("len") > 2)["user_id"].n_unique()
        users = policy.summary.users
        row(most, f"{over / users:.1%}", f"{lists.filter(rank=20).height / users:.1%}", min(seconds))


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)
    for job in sys.argv[3:] or ("graft", "visitors", "parts", "cap"):
        globals()[job](Path(sys.argv[1]), int(sys.argv[2]))
