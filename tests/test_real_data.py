"""Published figures, and the least that the default method must give, on real data.

The bounds on MDG-min10% leave room for rounding, which differs between processors.
"""

import numpy as np
import polars as pl
import pytest

import fairshot

# Zhu et al., SIGIR 2021, Table 2: NDCG@15, NDCG@30, MDG-all, MDG-max10%.
PUBLISHED = {
    "heater": (0.5516, 0.5332, 0.0525, 0.2272),
    "dropoutnet": (0.5488, 0.5316, 0.0552, 0.2294),
    "deepmusic": (0.5312, 0.5167, 0.0572, 0.2323),
}


def fair_audits(interactions, truth, k=100, **options):
    """The audits of the base and the fair lists, once those are seen to keep their accuracy."""
    policy = fairshot.fit(interactions, pool="new", k=k, **options)
    before, after = (fairshot.audit(one.recommend(), truth=truth) for one in (policy.base, policy))
    for cutoff in {min(cutoff, k) for cutoff in (5, 15, 30, 100)}:
        assert after[f"ndcg@{cutoff}"] >= 0.985 * before[f"ndcg@{cutoff}"]
    return before, after


@pytest.fixture(params=PUBLISHED)
def movielens(request, shared):
    folder = shared / "data" / "ml1m-cold"
    vectors = {f"{side}_vectors": folder / "vectors" / f"{request.param}.{side}s.npy" for side in ("user", "item")}
    inputs = {"interactions": folder / "interactions.csv", "holdout": folder / "holdout.csv", **vectors}
    return inputs, folder / "test.csv", PUBLISHED[request.param]


def test_none_reproduces_the_papers_table_2(movielens):
    inputs, truth, published = movielens
    audit = fairshot.audit(fairshot.fit(**inputs, pool="new", k=100, method="none").recommend(), truth=truth)
    assert [audit[key] for key in ("ndcg@15", "ndcg@30", "mdg_all", "mdg_max10")] == pytest.approx(published, abs=2e-4)


def test_with_a_holdout_the_worst_off_gain_and_none_is_lost(movielens):
    inputs, truth, _ = movielens
    _, after = fair_audits(**inputs, truth=truth)
    assert after["mdg_min10"] >= 0.027
    assert after["mdg_zero_share"] <= 0.005


def test_with_no_holdout_the_worst_off_still_gain(movielens):
    inputs, truth, _ = movielens
    vectors, held = np.load(inputs["item_vectors"]), pl.read_csv(inputs["holdout"])["item_id"].to_numpy()
    kept = np.setdiff1d(np.arange(len(vectors)), held)
    changes = {"holdout": None, "item_vectors": pl.DataFrame({"item_id": kept, "vector": vectors[kept]})}
    assert fair_audits(**inputs | changes, truth=truth)[1]["mdg_min10"] >= 0.019


def test_twenty_slots_reach_nearly_every_item(movielens):
    inputs, truth, _ = movielens
    before, after = fair_audits(**inputs, truth=truth, k=20)
    assert before["mdg_zero_share"] > 0.5
    assert after["mdg_zero_share"] < 0.1


def test_citeulike_from_its_catalogue_alone(shared):
    folder = shared / "data" / "citeulike-a"
    inputs = {name: folder / f"{name}.csv" for name in ("interactions", "items", "holdout")}
    before, after = fair_audits(**inputs, truth=folder / "test.csv")
    assert after["ndcg@30"] >= 0.36
    assert after["mdg_min10"] >= max(0.023, before["mdg_min10"])
    assert after["mdg_min20"] > before["mdg_min20"]


@pytest.mark.parametrize(
    ("name", "pairs", "items", "columns"),
    [
        ("ml-100k", "interactions.csv", "items.csv", ["item_id", "title", "released", "genres"]),
        ("goodbooks-10k", "ratings.csv", "books.csv", ["book_id", "title", "authors", "original_publication_year"]),
    ],
)
def test_a_random_cold_split_with_no_holdout(name, pairs, items, columns, shared):
    pairs, items = (pl.read_csv(shared / "data" / name / file, infer_schema=False) for file in (pairs, items))
    cold = items[columns[0]].filter(np.random.default_rng(7).random(items.height) < 0.3)
    later = pairs[columns[0]].is_in(cold.implode())
    before, after = fair_audits(pairs.filter(~later), pairs.filter(later), items=items.select(columns))
    assert after["mdg_min20"] > before["mdg_min20"]
