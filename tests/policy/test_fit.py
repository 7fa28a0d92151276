import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

import fairshot
from fairshot import FairshotError
from fairshot.policy.fitting import applying


def test_lists_do_not_depend_on_threads_or_on_the_order_of_rows_and_columns(shop, policy):
    interactions, items = (table.sample(fraction=1, shuffle=True, seed=0) for table in (shop.interactions, shop.items))
    repeated = pl.concat([interactions, interactions.head(99)])
    for threads in (1, 2, 3):
        other = fairshot.fit(repeated, items=items.select(items.columns[::-1]), pool="new", k=10, threads=threads)
        assert other.recommend(threads=threads).equals(policy.recommend())


def test_pandas_frames_give_the_same_lists(shop, policy):
    interactions, items = (pd.DataFrame(table.to_dict(as_series=False)) for table in (shop.interactions, shop.items))
    lists = fairshot.fit(interactions, items=items.set_index("item_id"), pool="new", k=10).recommend()
    assert isinstance(lists, pd.DataFrame)
    assert pl.from_pandas(lists).equals(policy.recommend())


def test_frames_come_back_in_the_callers_kind_and_integer_ids_as_integers():
    pairs = pl.DataFrame({"user_id": [1, 2], "item_id": [10, 11]})
    lists = fairshot.fit(pairs.to_arrow(), k=1).recommend()
    assert lists.select(["user_id", "item_id"]).to_pylist() == [
        {"user_id": 1, "item_id": 11},
        {"user_id": 2, "item_id": 10},
    ]
    assert fairshot.fit(sparse.eye_array(2), k=1).recommend(frame="pandas")["item_id"].tolist() == [1, 0]


def test_the_summary_says_what_was_read_and_chosen(shop, policy):
    summary = policy.summary
    assert (summary.interactions, summary.warm_items) == (
        shop.interactions.height,
        shop.interactions["item_id"].n_unique(),
    )
    assert summary.pool_items == summary.new_items == shop.items.height - summary.warm_items
    assert summary.columns == {
        "author": "category",
        "genres": "list",
        "pages": "number",
        "title": "text",
        "written": "number",
    }
    assert (summary.model, summary.method, summary.holdout.in_sample) == ("content", "opportunity", False)


def test_the_defaults_follow_from_the_inputs(shop):
    for items, expected in ((shop.items, ("content", "opportunity")), (None, ("als", "exposure"))):
        policy = fairshot.fit(shop.interactions, items=items)
        assert (policy.summary.model, policy.summary.method, policy.summary.repaired) == (*expected, True)
        assert policy.recommend().join(shop.interactions, on=["user_id", "item_id"]).is_empty()


def test_repeats_merge_to_the_highest_value_in_any_order():
    rows = [("u", "a", 1), ("u", "a", 4), ("u", "b", 0), ("u", "b", -2), ("v", "c", 2)]
    for order in (rows, rows[::-1]):
        policy = fairshot.fit(pl.DataFrame(order, ["user_id", "item_id", "rating"], orient="row"))
        assert policy.state.data.seen.data.tolist() == [4, 0, 2]
        assert "5 rows, 2 users and 3 items; 2 repeats were merged; 1 pairs are not likes" in policy.summary.read[1]
        assert policy.recommend(["u"])["item_id"].to_list() == ["c"]


@pytest.mark.parametrize("options", [{"pool": "new"}, {"method": "exposure", "max_loss": 5}])
def test_users_streamed_past_a_sample_get_as_good_a_policy(options, shop, monkeypatch):
    whole = fairshot.fit(shop.interactions, items=shop.items, k=10, **options)
    monkeypatch.setattr(applying, "_USERS_AT_ONCE", 500)
    monkeypatch.setattr(applying, "_WORTH_STREAMING", 2)
    monkeypatch.setattr(applying, "enough_users", lambda *_: 1)
    streamed = fairshot.fit(shop.interactions, items=shop.items, k=10, **options)
    assert not np.array_equal(streamed.state.prices, whole.state.prices)
    assert streamed.recommend().join(whole.recommend(), on=["user_id", "item_id"]).height > 0.85 * 12_000


@pytest.mark.parametrize("new", [1, 3, 12])
def test_a_pool_of_few_items_is_listed_whole(new, shop):
    kept = pl.concat([shop.interactions["item_id"].unique(), shop.truth["item_id"].unique().sort().head(new)])
    policy = fairshot.fit(
        shop.interactions, items=shop.items.filter(pl.col("item_id").is_in(kept.implode())), pool="new"
    )
    assert "no larger than k" in policy.summary.notes[0]
    assert policy.recommend().height == new * len(policy.state.data.users)


def test_a_holdout_too_small_to_measure_on_does_not_switch_fairness_off(shop):
    summary = fairshot.fit(shop.interactions, items=shop.items, holdout=shop.truth.head(3), pool="new").summary
    assert "holdout is too small" in summary.read[-1]
    assert summary.notes[-2].startswith("Promoted")


def test_new_items_with_no_content_are_ranked_soundly(shop):
    blank = pl.col("item_id").is_in(shop.truth["item_id"].unique().sort().head(30).implode())
    items = shop.items.with_columns(pl.when(~blank).then(pl.exclude("item_id")).name.keep())
    policy = fairshot.fit(shop.interactions, items=items, pool="new", k=15)
    before, after = (fairshot.audit(one.recommend(), truth=shop.truth)["ndcg@15"] for one in (policy.base, policy))
    assert after > 0.98 * before


@pytest.mark.parametrize("values", [np.ones((250, 2)), 1e-20 * np.linspace((0, 1), (1, 3), 250)])
def test_vectors_that_tell_no_items_apart_give_whole_lists(values):
    users, items = np.nonzero(np.random.default_rng(0).random((100, 200)) < 0.1)
    pairs = pl.DataFrame({"user_id": users, "item_id": items})
    lists = fairshot.fit(pairs, user_vectors=values[:100], item_vectors=values, pool="new").recommend()
    assert lists.height == 100 * 20
    assert lists["score"].is_finite().all()


def test_vectors_keep_their_owners_when_only_some_ids_were_saved_as_floats():
    pairs = pl.DataFrame({"user_id": [0.0], "item_id": [0.0]})
    policy = fairshot.fit(pairs, user_vectors=np.array([[1], [-1]]), item_vectors=np.array([[5], [2], [3]]), k=1)
    assert policy.recommend().rows() == [("0.0", "2", 1, 3, False), ("1", "1", 1, -2, False)]


def test_ids_are_spelled_as_in_the_catalogue_else_as_in_the_interactions():
    pairs = pl.DataFrame({"user_id": ["0.0"], "item_id": ["0"]})
    items = pl.DataFrame({"item_id": ["0.0", "1.0", "7.0"]})
    policy = fairshot.fit(pairs, items=items, user_vectors=np.ones((1, 1)), item_vectors=np.ones((2, 1)))
    assert policy.recommend().rows() == [("0.0", "1.0", 1, 1.0, False)]
    assert "2 of the 3 items of The items table are in The item vectors" in policy.summary.read[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (lambda shop: {"items": None}, "There are no new items"),
        (lambda shop: {"items": shop.items.select("item_id")}, "needs a catalogue .* with a column"),
        (lambda shop: {"items": shop.items.select(pl.col("item_id") + "x")}, "no item id in common"),
        (lambda shop: {"items": shop.items.join(shop.interactions, on="item_id", how="semi")}, "no new items"),
        (lambda shop: {"holdout": shop.interactions.head(3)}, "3 pairs of The holdout table are also in"),
        (lambda shop: {"user_vectors": np.ones((1, 1))}, "together"),
        (lambda shop: {"warm_after": 10**6}, "nothing to learn from"),
        (lambda shop: {"method": "oportunity"}, "Did you mean opportunity"),
        (lambda shop: {"set": {"sharpn": False}}, "Did you mean sharpen"),
        (lambda shop: {"set": {"penalty": -1}}, "penalty cannot be -1"),
        (lambda shop: {"provider": "author", "method": "gen"}, "cannot work by provider"),
        (lambda shop: {"items": None, "provider": "author"}, "needs --items"),
        (lambda shop: {"method": "exposure", "set": {"quality": "title"}}, "expected a quality from 0 up"),
        (lambda shop: {"min_rating": 4}, "needs ratings"),
        (lambda shop: {"model": "als", "scores": shop.truth}, "only one of"),
        (lambda shop: {"k": 10**9}, "k cannot be"),
        (lambda shop: {"max_loss": float("nan")}, "max_loss cannot be"),
        (lambda shop: {"threads": 0}, "threads must be"),
        (lambda shop: {"item_column": "skew"}, "No input has a column named 'skew'"),
        (lambda shop: {"ignore_column": "autor"}, "No input has a column named 'autor'"),
    ],
)
def test_a_fit_that_cannot_be_done_names_the_cause(options, message, shop):
    with pytest.raises(FairshotError, match=message):
        fairshot.fit(shop.interactions, **{"items": shop.items, "pool": "new"} | options(shop))
