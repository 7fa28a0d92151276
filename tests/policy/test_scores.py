"""A ranker's table of candidates as the scorer."""

import polars as pl
import pytest

import fairshot
from fairshot import FairshotError

PAIR = ["user_id", "item_id"]


@pytest.fixture(scope="module")
def ranker(shop):
    """Its scores for 100 candidates a user, and likes that it never saw: some to fit by, and some to test by."""
    parts = fairshot.random_split(shop.interactions, holdout=0.2, test=0.2)
    return parts, fairshot.fit(parts.interactions, method="none", k=100).recommend().drop(
        "rank", "fallback", strict=False
    )


def test_none_keeps_the_rankers_order_and_lists_only_its_candidates(tmp_path):
    scores = pl.DataFrame({"user_id": [*"uuuv"], "item_id": [*"abcb"], "score": [-3, 0, 5, -1]})
    fairshot.fit(pl.DataFrame({"user_id": ["u"], "item_id": ["c"]}), scores=scores, method="none").save(tmp_path / "p")
    policy = fairshot.load(tmp_path / "p")
    assert policy.recommend().drop("fallback").rows() == [("u", "b", 1, 0), ("u", "a", 2, -3), ("v", "b", 1, -1)]
    assert policy.updated(retire=["b"]).recommend()["item_id"].to_list() == ["a"]
    with pytest.raises(FairshotError, match="no vectors to export"):
        policy.export(tmp_path / "vectors")


def test_exposure_moves_within_the_candidates_and_the_budget(ranker):
    parts, scores = ranker
    policy = fairshot.fit(parts.interactions, scores=scores, holdout=parts.holdout, k=10, max_loss=5)
    assert not policy.summary.holdout.in_sample
    assert policy.recommend().join(scores, on=PAIR, how="anti").is_empty()
    before, after = (fairshot.audit(one.recommend(), truth=parts.test, policy=policy) for one in (policy.base, policy))
    assert after["ermse"] < 0.8 * before["ermse"]
    assert after["ndcg@10"] > 0.93 * before["ndcg@10"]


def test_with_no_known_like_among_the_candidates_it_says_what_to_give(ranker):
    parts, scores = ranker
    summary = fairshot.fit(parts.interactions, scores=scores).summary
    assert (summary.repaired, "--holdout" in summary.read[-1]) == (False, True)
    assert fairshot.fit(parts.interactions, scores=scores, set={"strength": 1}).summary.repaired
    with pytest.raises(FairshotError, match="cannot use --scores"):
        fairshot.fit(parts.interactions, scores=scores, method="gen")


def test_opportunity_skips_sharpening_and_lifts_new_candidates(shop):
    parts = fairshot.cold_split(shop.interactions, holdout=0, test=0.3)
    model = fairshot.fit(parts.interactions, items=shop.items, pool="new", method="none", k=200)
    scores = model.recommend().select(*PAIR, "score")
    policy = fairshot.fit(parts.interactions, scores=scores, holdout=parts.test, pool="new", k=10, max_loss=3)
    assert any(note.startswith("Not sharpened") for note in policy.summary.notes)
    assert policy.recommend(scores).join(scores, on=PAIR, how="anti").is_empty()
    before, after = (fairshot.audit(one.recommend(), truth=shop.truth) for one in (policy.base, policy))
    assert after["mdg_zero_share"] < 0.85 * before["mdg_zero_share"]
    assert after["ndcg@10"] > 0.96 * before["ndcg@10"]
