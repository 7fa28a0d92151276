import polars as pl
import pytest

import fairshot
from fairshot import FairshotError


def test_a_run_writes_what_it_measured_and_never_learns_from_the_truth(shop, policy, tmp_path):
    run = fairshot.run(shop.interactions, items=shop.items, truth=shop.truth, pool="new", k=10, out=tmp_path)
    assert pl.read_csv(tmp_path / "lists.csv").drop("score").rows() == policy.recommend().drop("score").rows()
    assert fairshot.load(tmp_path / "policy").summary == policy.summary
    assert dict(run.audits[1]) == pytest.approx(
        dict(fairshot.audit(tmp_path / "lists.csv", truth=shop.truth, policy=policy))
    )
    page = (tmp_path / "report.html").read_text()
    assert f"({run.audits[1]['mdg_zero_share']:.1%}). " in page
    assert "reader-" not in page


def test_later_likes_of_old_items_do_not_count_against_a_shelf_of_new_ones(shop, tmp_path):
    mixed = pl.concat([shop.truth, shop.interactions.head(500)])
    run = fairshot.run(shop.interactions, items=shop.items, truth=mixed, pool="new", method="none", out=tmp_path)
    lists = tmp_path / "lists.csv"
    assert [audit["ndcg@15"] for audit in run.audits] == [fairshot.audit(lists, truth=shop.truth)["ndcg@15"]]
    assert fairshot.audit(lists, truth=mixed, policy=tmp_path / "policy").counts["matches_outside_the_pool"] == 500


def test_a_truth_that_does_not_join_stops_the_run_with_nothing_written(shop, tmp_path):
    truth = shop.truth.with_columns(user_id=pl.lit("nobody"))
    with pytest.raises(FairshotError, match="no user id in common"):
        fairshot.run(shop.interactions, items=shop.items, truth=truth, method="none", out=tmp_path / "out")
    assert not list(tmp_path.iterdir())


def test_neither_an_input_nor_a_strangers_file_is_overwritten(shop, write):
    theirs = write("mine", "lists.csv")
    with pytest.raises(FairshotError, match="would overwrite the input"):
        fairshot.run(theirs, items=shop.items, out=theirs.parent)
    with pytest.raises(FairshotError, match="not from an earlier run"):
        fairshot.run(shop.interactions, items=shop.items, out=theirs.parent)
    with pytest.raises(FairshotError, match="something other than a demo"):
        fairshot.demo(theirs.parent)
    assert theirs.read_text() == "mine"


@pytest.mark.parametrize("target", ["twix", "balanced"])
def test_a_run_with_interactions_alone_draws_exposure_against_its_target(target, shop, tmp_path):
    fairshot.run(shop.interactions, k=5, set={"target": target}, out=tmp_path)
    assert "exposure against its fair share" in (tmp_path / "report.html").read_text()
