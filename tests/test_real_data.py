"""Published figures, and the least that the defaults must give for new items, on real data.

The bounds leave room for rounding, which differs between processors.
"""

import numpy as np
import polars as pl
import pytest

import fairshot
from fairshot.metrics.ndcg import ideal_dcg
from fairshot.workflows.studies.published import ZHU, ZHU_KEYS

MODELS = "heater", "dropoutnet", "deepmusic"


def fair_audits(interactions, truth, k=100, least=0.985, **options):
    """The audits of the base and the fair lists, once those are seen to keep their accuracy."""
    policy = fairshot.fit(interactions, pool="new", k=k, **{"protect": "mean"} | options)
    before, after = (fairshot.audit(one.recommend(), truth=truth) for one in (policy.base, policy))
    for cutoff in {min(cutoff, k) for cutoff in (5, 15, 30, 100)}:
        assert after[f"ndcg@{cutoff}"] >= least * before[f"ndcg@{cutoff}"]
    return before, after


@pytest.fixture
def movielens(shared):
    def inputs(model="heater"):
        folder = shared / "data" / "ml1m-cold"
        vectors = {f"{side}_vectors": folder / "vectors" / f"{model}.{side}s.npy" for side in ("user", "item")}
        return (
            {name: folder / f"{name}.csv" for name in ("interactions", "holdout")}
            | vectors
            | {"truth": folder / "test.csv"}
        )

    return inputs


@pytest.mark.parametrize("model", MODELS)
def test_the_base_is_the_papers_table_2_and_the_worst_off_gain(model, movielens):
    before, after = fair_audits(**movielens(model))
    assert [before[key] for key in ZHU_KEYS] == pytest.approx(ZHU["ML1M", model, "none"], abs=2e-4)
    assert after["mdg_min10"] >= 0.028
    assert after["mdg_zero_share"] <= 0.005


@pytest.mark.parametrize("model", MODELS)
def test_by_default_all_gain_together_and_every_fifth_keep_to_the_budget(model, movielens):
    inputs = movielens(model)
    before, after = fair_audits(**inputs, protect="everyone")
    truth = pl.read_csv(inputs["truth"], infer_schema=False)
    users = truth["user_id"].value_counts(name="matches").sort("user_id")
    lengths = pl.read_csv(inputs["interactions"], infer_schema=False)["user_id"].value_counts()
    order = users.join(lengths, on="user_id", how="left", maintain_order="left")["count"].arg_sort().to_numpy()
    ideal = ideal_dcg(users["matches"].to_numpy(), 100)
    assert after.by_user[100] @ ideal >= 0.99 * before.by_user[100] @ ideal
    for fifth in np.array_split(order, 5):
        assert after.by_user[100][fifth].sum() >= 0.97 * before.by_user[100][fifth].sum()
    assert after["mdg_min10"] >= (0.025 if model == "heater" else 0.022)


def test_the_catalogue_buys_fairness_at_no_loss(movielens, shared):
    _, after = fair_audits(**movielens(), items=shared / "data/ml1m-cold/items.csv", max_loss=0, least=0.995)
    assert after["mdg_min10"] >= 0.04


def test_with_no_holdout_the_worst_off_still_gain(movielens):
    inputs = movielens()
    vectors, held = np.load(inputs["item_vectors"]), pl.read_csv(inputs["holdout"])["item_id"].to_numpy()
    kept = np.setdiff1d(np.arange(len(vectors)), held)
    changes = {"holdout": None, "item_vectors": pl.DataFrame({"item_id": kept, "vector": vectors[kept]})}
    assert fair_audits(**inputs | changes)[1]["mdg_min10"] >= 0.019


def test_twenty_slots_reach_nearly_every_item(movielens):
    before, after = fair_audits(**movielens(), k=20)
    assert before["mdg_zero_share"] > 0.5
    assert after["mdg_zero_share"] < 0.1


@pytest.mark.parametrize(("method", "least"), [("gen", 0.0065), ("scale", 0.0015)])
def test_the_papers_methods_reach_its_figures_within_the_budget(method, least, movielens):
    _, after = fair_audits(**movielens(), method=method, max_loss=2.5, least=0.97)
    assert after["mdg_min10"] >= least


def test_citeulike_from_its_catalogue_alone(shared):
    folder = shared / "data" / "citeulike-a"
    inputs = {name: folder / f"{name}.csv" for name in ("interactions", "items", "holdout")}
    before, after = fair_audits(**inputs, truth=folder / "test.csv")
    assert after["ndcg@30"] >= 0.37
    assert after["mdg_min10"] >= 0.028
    assert after["mdg_min20"] > before["mdg_min20"]


def test_items_with_next_to_no_text_do_not_flood_the_lists(shared):
    folder = shared / "data" / "citeulike-a"
    pairs = pl.concat(pl.read_csv(folder / f"{name}.csv") for name in ("interactions", "holdout"))
    items = pl.read_csv(folder / "items.csv").join(pairs, on="item_id", how="semi", maintain_order="left")
    later = pairs["item_id"].is_in(
        items["item_id"].filter(np.random.default_rng(11).random(items.height) < 0.3).implode()
    )
    before, after = fair_audits(pairs.filter(~later), pairs.filter(later), items=items, set={"sharpen": False})
    assert after["mdg_min20"] > before["mdg_min20"]


def test_goodbooks_whole_is_as_good_as_without_its_leaking_columns(shared):
    pairs, books = (
        pl.read_csv(shared / "data/goodbooks-10k" / name, infer_schema=False) for name in ("ratings.csv", "books.csv")
    )
    parts = fairshot.cold_split(pairs, holdout=0)
    # Before anyone has rated a book, its counts are 0.
    rated = pl.col("book_id").is_in(parts.interactions["book_id"].unique().implode())
    books = books.with_columns(pl.when(rated).then(pl.col("^.*(rating|reviews).*$")).otherwise(pl.lit("0")).name.keep())
    before, after = fair_audits(parts.interactions, parts.test, items=books)
    clean = fairshot.fit(
        parts.interactions, items=books.select(pl.exclude("^.*(rating|reviews).*$")), pool="new", method="none", k=100
    )
    assert before["ndcg@30"] == fairshot.audit(clean.recommend(), truth=parts.test)["ndcg@30"]
    assert after["mdg_min20"] > before["mdg_min20"]


def test_items_added_by_an_update_fare_as_in_a_fit_with_all(shared):
    folder = shared / "data" / "ml1m-cold"
    items, new = pl.read_csv(folder / "items.csv"), np.unique(pl.read_csv(folder / "test.csv")["item_id"])
    late = pl.col("item_id").is_in(np.random.default_rng(0).permutation(new)[: len(new) // 2])
    whole, half = (
        fairshot.fit(
            folder / "interactions.csv", items=part, holdout=folder / "holdout.csv", pool="new", k=100, protect="mean"
        )
        for part in (items, items.filter(~late))
    )
    fitted, updated = (
        fairshot.audit(one.recommend(), truth=folder / "test.csv")
        for one in (whole, half.updated(items=items.filter(late)))
    )
    assert updated["mdg_min10"] >= 0.9 * fitted["mdg_min10"]
    assert updated["ndcg@30"] >= 0.99 * fitted["ndcg@30"]
