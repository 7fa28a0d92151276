"""Histories that come with a request."""

import polars as pl
import pytest
from reference import assert_same_lists

import fairshot

PAIR = ["user_id", "item_id"]


def copies(likes, users=150):
    chosen = likes["user_id"].unique().sort().head(users)
    return likes.filter(pl.col("user_id").is_in(chosen.implode())).select(pl.col("user_id") + "-copy", "item_id")


def overlap(policy, histories):
    theirs = policy.recommend(histories=histories).with_columns(pl.col("user_id").str.strip_suffix("-copy"))
    assert not theirs["fallback"].any()
    return theirs.join(policy.recommend(), on=PAIR).height / theirs.height


@pytest.mark.parametrize(("model", "least"), [("content", 0.92), ("knn", 0.9), ("als", 0.7)])
def test_a_known_users_history_gives_a_stranger_their_base_list(model, least, shop):
    policy = fairshot.fit(shop.interactions, items=shop.items, model=model, method="none")
    assert overlap(policy, copies(shop.interactions)) > least


def test_visitors_get_the_promotion_too(policy, shop):
    histories = copies(shop.interactions, 1200)
    assert overlap(policy, histories) > 0.85
    fair, base = (one.recommend(histories=histories)["item_id"].n_unique() for one in (policy, policy.base))
    assert fair > base


def test_with_times_a_known_user_keeps_the_ages_of_their_likes(timed_policy, timed_shop):
    base = timed_policy.base
    again = timed_shop.interactions.select(PAIR).unique("user_id", keep="first").sort(PAIR).head(100)
    lists = base.recommend(histories=again)
    assert lists.join(base.recommend(), on=[*PAIR, "rank"]).height > 0.99 * lists.height


def test_a_history_adds_to_a_known_users_past_as_an_update_would(shop):
    policy = fairshot.fit(shop.interactions, items=shop.items, method="none", k=10)
    added = policy.recommend(["reader-00001"]).join(shop.interactions, on="item_id", how="semi").head(3).select(PAIR)
    lists = policy.recommend(histories=added)
    assert lists.join(added, on=PAIR).is_empty()
    assert lists.join(policy.updated(feedback=added).recommend(), on=PAIR).height >= 9


def test_one_item_gives_a_shelf_of_similar_ones(policy, shop):
    crime = shop.items.filter(genres="Crime").join(shop.interactions, on="item_id", how="semi")["item_id"][0]
    shelf = policy.recommend(histories={"page": [crime]}, k=5).join(shop.items, on="item_id")
    assert shelf["genres"].str.contains("Crime").sum() >= 4


def test_unknown_items_are_counted_and_alone_give_the_marked_fallback(policy, shop):
    known = shop.interactions["item_id"][0]
    with pytest.warns(UserWarning, match="2 of the histories' 3 items are unknown"):
        lists = policy.recommend(histories={"ann": [known, "absent"], "bo": ["absent"]})
    assert_same_lists(lists.filter(user_id="ann"), policy.recommend(histories={"ann": [known]}))
    assert lists.filter(user_id="bo").equals(policy.recommend(["bo"]))
    assert lists.filter("fallback")["user_id"].unique().to_list() == ["bo"]


def test_the_command_takes_histories_with_arms_and_filters(policy, shop, command):
    policy.save("policy")
    histories = copies(shop.interactions, 40)
    histories.write_csv("histories.csv")
    options = "--histories", "histories.csv", "--control", 50, "--filter", "genres=crime"
    assert command("recommend", "policy", *options, "--out", "lists.parquet")[0] == 0
    lists = pl.read_parquet("lists.parquet")
    for arm, one in ("fair", policy), ("control", policy.base):
        theirs = lists.filter(arm=arm)
        expected = one.recommend(theirs["user_id"], histories=histories, filter={"genres": "Crime"})
        assert theirs.join(expected, on=PAIR).height > (0.999 if arm == "fair" else 0.9) * expected.height
