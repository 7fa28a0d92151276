import json

import numpy as np
import polars as pl
import pytest
import reference
from hypothesis import assume, given
from hypothesis import strategies as st
from sklearn.metrics import ndcg_score

import fairshot
from fairshot import FairshotError

USERS, ITEMS = st.sampled_from("uvwxyz"), st.integers(0, 24).map(str)


def audit(lists, truth, **options):
    listed = [(user, item, rank) for user, items in lists.items() for rank, item in enumerate(items, 1)]
    matches = [(user, item) for user, items in truth.items() for item in items]
    return fairshot.audit(
        pl.DataFrame(listed, ["user_id", "item_id", "rank"], orient="row"),
        truth=pl.DataFrame(matches, ["user_id", "item_id"], orient="row"),
        **options,
    )


@given(
    lists=st.dictionaries(USERS, st.lists(ITEMS, min_size=8, unique=True), min_size=3),
    truth=st.dictionaries(USERS, st.sets(ITEMS, min_size=2), min_size=4),
)
def test_figures_equal_the_slow_reference(lists, truth):
    assume(set().union(*lists.values()) & set().union(*truth.values()))
    result = audit(lists, truth)
    for cutoff, suffix in ((5, "@5"), (15, "@15"), (100, "")):
        values = reference.mdg(lists, truth, cutoff)
        assert result[f"ndcg@{cutoff}"] == pytest.approx(reference.ndcg(lists, truth, cutoff))
        assert result[f"mdg_all{suffix}"] == pytest.approx(np.mean(values))
        assert result[f"mdg_min20{suffix}"] == pytest.approx(np.mean(values[: max(1, len(values) // 5)]))
    assert all(0 <= low <= high <= 1 + 1e-9 for name, (low, high) in result.intervals.items() if name != "gini")


def test_groups_by_hand():
    items = pl.DataFrame({"item_id": ["a", "b", "c"], "Genre": ["Drama|War", "Drama", "Folk"]})
    result = audit({"u": "acb", "v": "ca"}, {"u": "ab", "w": "c"}, items=items, group="genre")
    assert {name: group.figures["mdg_all"] for name, group in result.groups.items()} == {
        "Drama": 0.75,
        "Folk": 0,
        "War": 1,
    }
    assert result.groups["Drama"].figures["ndcg@5"] == pytest.approx(1.5 / 1.63093)
    assert json.loads(result.to_json())["mdg_min_group"] == 0
    assert result.counts["matched_users_without_a_list"] == 1


def test_ids_that_do_not_join_are_an_error_and_not_zeros():
    with pytest.raises(FairshotError, match=r"no item id in common.*'a'.*'A'"):
        audit({"u": "a"}, {"u": "A"})


def test_ndcg_equals_scikit_learns(policy, shop):
    lists = policy.recommend()
    cells = [
        (policy.state.data.users.rows(table["user_id"]), policy.state.pool.rows(table["item_id"]))
        for table in (shop.truth, lists)
    ]
    relevant, scores = np.zeros((2, len(policy.state.data.users), len(policy.state.pool)))
    relevant[cells[0]], scores[cells[1]] = 1, 1 / lists["rank"].to_numpy()
    matched, result = relevant.any(axis=1), fairshot.audit(lists, truth=shop.truth)
    for k in (5, 10):
        assert result[f"ndcg@{k}"] == pytest.approx(ndcg_score(relevant[matched], scores[matched], k=k), abs=1e-12)


@pytest.mark.parametrize(("gain", "expected"), [("log", 0.25), ("recall", 0.5), ("reciprocal", 1 / 6)])
def test_the_three_gains_by_hand(gain, expected):
    assert audit({"u": "xya", "v": "x"}, {"u": "a", "v": "a"}, gain=gain)["mdg_all"] == pytest.approx(expected)


def test_exposure_and_providers_by_hand():
    items = pl.DataFrame({"item_id": [*"abcd"], "by": ["Ann|Bo", "bo", "Cy", None]})
    past = pl.DataFrame({"user_id": [*"uvw"], "item_id": [*"abc"], "rating": [6, 3, 1]})
    lists = pl.DataFrame({"user_id": [*"uvvw"], "item_id": [*"baca"], "rank": [1, 1, 3, 1]})
    result = fairshot.audit(lists, interactions=past, items=items, provider="by", set={"threshold": 2})
    # Exposure is 2, 1, .5 and 0, and the targets are 3.5 × (6, 3, 2, 2) / 10.
    assert result["ermse"] == pytest.approx(np.sqrt((0.1**2 + 0.05**2 + 0.2**2 + 0.7**2) / 4))
    assert (result["gini"], result["coverage"]) == pytest.approx((6.5 / 14, 0.75))
    assert result.by_provider["provider"].to_list() == ["Ann", "Bo", "Cy", "(no provider)"]
    assert result.by_provider["exposure"].to_list() == [1, 2, 0.5, 0]
    assert result.by_provider["target"].to_list() == pytest.approx([1.05, 2.1, 0.7, 0.7])
    assert result.ages["new"].figures == pytest.approx({"exposure_share": 0, "coverage": 0, "target_share": 2 / 13})
    assert "ndcg@5" not in result
    assert set(fairshot.audit(lists)) == {"gini"}


def test_the_optimal_reference_is_perfect_and_the_random_one_is_chance(shop):
    best, chance = (
        fairshot.audit(fairshot.reference_lists(kind, shop.truth), truth=shop.truth) for kind in ("optimal", "random")
    )
    assert best["ndcg@15"] == pytest.approx(1)
    assert chance["mdg_all"] == pytest.approx(np.sum(1 / np.log2(np.arange(2, 102))) / chance.counts["items"], rel=0.05)
