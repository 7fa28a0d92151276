"""Audits that once misled, on a shop small enough to work by hand."""

import json

import polars as pl
import pytest
from reports.small_lists import lists, pairs

import fairshot
from fairshot import FairshotError

PAST = pairs(("u", "o", 5), ("v", "o", 5))
# Everyone, a newcomer too, ranks the new items a, b, c.
OPTIONS = {
    "user_vectors": pl.DataFrame({"user_id": [*"uv"], "x": [1.0, 2.0]}),
    "item_vectors": pl.DataFrame({"item_id": [*"oabc"], "x": [0.5, 3.0, 2.0, 1.0]}),
    "method": "none",
    "k": 3,
}
LATER = pairs(("u", "a", 5), ("v", "c", 5))


@pytest.fixture(scope="module")
def small():
    return fairshot.fit(PAST, **OPTIONS)


def test_the_policy_of_the_lists_day_gives_the_true_figures(small):
    result = fairshot.audit(small.recommend(), truth=LATER, policy=small)
    assert result["ndcg@3"] == result.ages["new"].figures["mdg_all"] == (1 + 0.5) / 2


@pytest.mark.parametrize(
    ("later", "said"),
    [
        (lambda policy: policy.updated(feedback=LATER), "2 of the 2 likes in the truth table"),
        (lambda policy: policy.updated(feedback=LATER.head(1)), "1 of the pairs in the lists table"),
        (lambda policy: policy.updated(feedback=pairs(("u", "b", 5))), "1 of the pairs in the lists table"),
        (lambda _: fairshot.fit(pl.concat([PAST, LATER]), **OPTIONS), "2 of the 2 likes"),
        (lambda _: fairshot.fit(pl.concat([PAST, LATER.head(1)]), **OPTIONS), "1 of the pairs"),
    ],
    ids=["update", "update with a part", "update with other likes", "fit", "fit with a part"],
)
def test_a_policy_that_has_seen_what_followed_the_lists_is_refused(later, said, small, tmp_path):
    with pytest.raises(FairshotError, match=f"(?i)already seen {said}"):
        fairshot.audit(small.recommend(), truth=LATER, policy=later(small), report=tmp_path / "report.html")
    assert not list(tmp_path.iterdir())


def test_an_update_before_the_lists_and_a_repeated_purchase_are_no_fault(small):
    policy = small.updated(feedback=pairs(("u", "a", 5)))
    result = fairshot.audit(policy.recommend(), truth=pairs(("u", "a"), ("u", "b"), ("v", "c")), policy=policy)
    assert result["ndcg@3"] == pytest.approx((1 / 1.63093 + 0.5) / 2)
    assert any(note.startswith("1 likes in") for note in result.notes)


def test_another_system_may_list_what_a_user_has_met(small):
    result = fairshot.audit(lists(u="oa", v="oc"), truth=pairs(("u", "o"), ("v", "c")), policy=small)
    assert result["ndcg@2"] == pytest.approx((1 + 0.63093) / 2)


def test_no_base_is_rebuilt_from_a_policy_that_has_changed_since_the_lists(policy, shop, tmp_path):
    shown = policy.recommend()
    changed = policy.updated(retire=shown["item_id"].unique().sort().head(20))
    for one, names in (policy, ["Base", "These lists"]), (changed, ["These lists"]):
        result = fairshot.audit(shown, truth=shop.truth, policy=one, report=tmp_path / "report.html")
        assert list(result.evaluation.audits) == names
    assert "its base is not shown" in result.notes[-1]


def test_a_like_is_what_the_policy_took_for_one():
    policy = fairshot.fit(PAST, min_rating=4, **OPTIONS)
    truth = pairs(("u", "a", 4), ("v", "c", 3))
    assert fairshot.audit(policy.recommend(), truth=truth, policy=policy)["ndcg@3"] == 1
    assert fairshot.audit(policy.recommend(), truth=truth, policy=policy, min_rating=3)["ndcg@3"] == 0.75


def test_users_who_first_appear_in_the_truth_are_measured_apart_with_the_fallback(small, tmp_path):
    truth = pl.concat([LATER, pairs(("w", "b", 5))])
    (audit,) = fairshot.run(PAST, truth=truth, pool="new", out=tmp_path, **OPTIONS).audits
    assert (audit["ndcg@3"], audit["mdg_all"], audit.counts["matched_users_without_a_list"]) == (0.75, 0.75, 0)
    assert audit.newcomers.figures["ndcg@3"] == pytest.approx(0.63093)
    assert json.loads(audit.to_json())["newcomers"]["counts"] == {"users": 1, "matches": 1}
    assert "1 users first appear in the truth" in (tmp_path / "report.html").read_text()

    theirs = fairshot.audit(lists(u="cba"), truth=truth, policy=small)
    assert theirs["ndcg@3"] == (0.5 + 0) / 2  # The policy knows v, who has no list.
    assert (theirs.newcomers, theirs.counts["newcomers_set_apart"]) == (None, 1)


def test_lists_for_disjoint_users_are_not_compared():
    with pytest.raises(FairshotError, match=r"no user in common.*'u'.*'v'"):
        fairshot.compare([lists(u="abc"), lists(v="abc")], truth=LATER)


def test_lists_for_overlapping_users_are_compared_on_those_in_common():
    truth = pairs(("u", "a"), ("v", "c"), ("w", "a"))
    result = fairshot.compare({"one": lists(u="abc", v="abc"), "two": lists(v="cba", w="xyz")}, truth=truth)
    assert [audit["ndcg@3"] for audit in result.audits.values()] == [0.5, 1]
    assert result.last.by_item["item_id"].to_list() == [*"abc"]
    assert result.last.by_item["exposure"].to_list() == pytest.approx([0.5, 0.63093, 1])
    assert "Only the 1 in common are compared, and the other 2 are left out." in result.last.notes[-1]


@pytest.mark.parametrize(
    ("text", "met"),
    [
        ("ndcg@3>=0.75", True),
        ("ndcg@3 > 75%", False),
        ("new.mdg_min10<=.5", True),
        ("new.mdg_min10<5e-1", False),
        ("counts.listed_users>=3", False),
    ],
)
def test_a_requirement_is_held_against_its_figure(text, met, small):
    assert fairshot.audit(small.recommend(), truth=LATER, policy=small, require=text).passed is met


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("gini=0.5", "takes KEY<=VALUE"),
        ("gini<=nan", "takes KEY<=VALUE"),
        ("ginni<=1", "Did you mean gini"),
        ("ndcg@3>=0", "need --truth"),
    ],
)
def test_a_requirement_that_cannot_be_checked_is_an_error(text, said, tmp_path):
    with pytest.raises(FairshotError, match=said):
        fairshot.audit(lists(u="abc"), require=[text], report=tmp_path / "report.html")
    assert not list(tmp_path.iterdir())


def test_the_command_exits_with_3_where_a_requirement_is_not_met(command):
    lists(u="abc", v="abc").write_csv("lists.csv")
    LATER.write_csv("later.csv")
    arguments = "audit", "lists.csv", "--truth", "later.csv", "--require", "ndcg@3>=0.75"
    assert command(*arguments)[0] == 0
    assert command(*arguments, "--require", "mdg_all>=0.8", "--quiet") == (3, "")
    status, output = command(*arguments, "--require", "mdg_all>=0.8", "--json")
    assert status == 3
    assert json.loads(output)["requirements"][1] == {"text": "mdg_all>=0.8", "value": 0.75, "met": False}
