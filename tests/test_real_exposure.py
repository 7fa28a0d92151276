"""Exposure, the studies and the publishers' own files, on real data."""

import polars as pl
import pytest

import fairshot


@pytest.fixture
def measured(shared):
    def measured(**options):
        folder = shared / "data" / "ml-100k"
        policy = fairshot.fit(folder / "interactions.csv", k=15, ignore_time=True, protect="mean", **options)
        return policy, *(
            fairshot.audit(one.recommend(), truth=folder / "test.csv", policy=policy) for one in (policy.base, policy)
        )

    return measured


def test_a_small_budget_takes_a_third_off_the_distance(measured):
    _, before, after = measured(max_loss=3)
    assert before["ndcg@15"] >= 0.42
    assert after["ermse"] <= 0.65 * before["ermse"]
    assert after["ndcg@15"] > 0.96 * before["ndcg@15"]


def test_a_large_budget_meets_the_targets_and_later_batches_list_the_rest(measured):
    policy, _, after = measured(max_loss=25)
    assert after["ermse"] <= 0.3
    assert after["ndcg@15"] >= 0.34
    listed = set()
    for _ in range(4):
        listed |= set((lists := policy.recommend())["item_id"])
        policy = policy.updated(shown=lists)
    assert after["coverage"] < 0.85 < 0.95 <= len(listed) / len(policy.state.pool)


def test_the_twix_study_has_the_papers_order_and_our_variants_ahead(shared, tmp_path):
    results = fairshot.reproduce("twix", data=shared / "data", out=tmp_path, quick=True).results
    ermse, ndcg = (dict(results.select("model", key).rows()) for key in ("ermse", "ndcg_all_unseen"))
    assert ermse["twix, ranked"] <= 0.5 < ermse["twix, published"] < ermse["mf"]
    assert ndcg["twix, ranked"] >= 0.32 > ndcg["popular"] > ndcg["twix, published"]
    assert "0.646 ± 0.134" in next((tmp_path / "tables").glob("table-5*.md")).read_text()


def test_the_zhu_study_says_what_it_could_not_run(shared, tmp_path):
    results = fairshot.reproduce("zhu2021", data=shared / "data" / "ml1m-cold", out=tmp_path, quick=True).results
    rows = {(row["model"], row["method"]): row for row in results.filter(pl.col("strength").is_null()).to_dicts()}
    for reference in ("optimal", "random"):
        assert rows[reference, "none"]["mdg_all"] == pytest.approx(
            rows[reference, "none"]["published_mdg_all"], abs=0.001
        )
    worst_genre = {method: rows["heater", method]["mdg_min_group"] for method in ("none", "scale", "gen")}
    assert min(worst_genre["scale"], worst_genre["gen"]) > worst_genre["none"]
    assert "ML20M, every row: ml-20m needs" in (tmp_path / "report.html").read_text()
    assert len(list((tmp_path / "figures").iterdir())) == 8


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (
            "ml-100k/raw/u.data --items ml-100k/raw/u.item --encoding latin1",
            "column 1 as the user, column 2 as the item",
        ),
        (
            "amazon-magazine-2018/Magazine_Subscriptions.csv --items "
            "amazon-magazine-2018/meta_Magazine_Subscriptions.json.gz",
            "column 1 as the item, column 2 as the user",
        ),
        ("hetrec2011-lastfm-2k/user_artists.dat --items hetrec2011-lastfm-2k/artists.dat", "All 17,632 items"),
    ],
)
def test_run_works_straight_on_the_publishers_files(arguments, said, shared, command):
    words = [shared / "data" / word if "/" in word else word for word in arguments.split()]
    status, output = command("run", *words, "--method", "none", "--out", "out")
    assert status == 0
    assert said in output
