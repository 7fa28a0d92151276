"""A model that was trained on interactions alone, with a catalogue."""

import numpy as np
import polars as pl
import pytest
from reference import assert_same_lists

import fairshot
from fairshot import FairshotError
from fairshot.ranking.low_rank import factors
from fairshot.workflows.generated import generate_shop

SHOP = generate_shop(users=600, items=400, seed=3)
PAIR = ["user_id", "item_id"]
IS_NEW = ~pl.col("item_id").is_in(SHOP.interactions["item_id"].unique().implode())
NEW = SHOP.items.filter(IS_NEW)["item_id"]


@pytest.fixture(scope="module")
def vectors():
    data = fairshot.fit(SHOP.interactions, items=SHOP.items.filter(~IS_NEW), method="none").state.data
    sides = zip(("user", "item"), (data.users, data.items), factors(data.likes, 12), strict=True)
    return {f"{side}_vectors": pl.DataFrame({"id": ids.ids, "vector": values}) for side, ids, values in sides}


@pytest.fixture(scope="module")
def theirs(vectors):
    return fairshot.fit(SHOP.interactions, method="none", **vectors)


@pytest.fixture(scope="module", params=["vectors", "scores"])
def own(request, vectors, theirs):
    return vectors if request.param == "vectors" else {"scores": theirs.recommend(k=60).select(*PAIR, "score")}


@pytest.fixture(scope="module")
def grafted(own):
    return fairshot.fit(SHOP.interactions, items=SHOP.items, **own)


def ndcg(policy, truth=SHOP.truth):
    return fairshot.audit(policy.recommend(), truth=truth)["ndcg@20"]


def test_new_items_are_listed_and_old_ones_keep_their_order(grafted, theirs):
    lists = grafted.recommend()
    assert grafted.summary.repaired
    assert lists.filter(IS_NEW)["item_id"].n_unique() > len(NEW) / 2
    old = lists.filter(~IS_NEW).select(*PAIR, rank=pl.col("rank").rank("ordinal").over("user_id").cast(pl.Int32))
    assert old.join(theirs.recommend(), on=old.columns).height > 0.999 * old.height
    by_chance = SHOP.truth.height / (600 * len(NEW))
    assert lists.join(SHOP.truth, on=PAIR).height > 2 * by_chance * lists.filter(IS_NEW).height


def test_a_shelf_of_new_items_is_about_as_good_as_the_content_models(own):
    options = {"items": SHOP.items, "pool": "new", "method": "none"}
    truth = SHOP.truth.filter(IS_NEW)
    assert ndcg(fairshot.fit(SHOP.interactions, **options, **own), truth) > 0.95 * ndcg(
        fairshot.fit(SHOP.interactions, **options), truth
    )


def test_an_update_places_an_item_from_its_content_and_the_policy_is_saved_whole(grafted, tmp_path):
    grafted.base.save(tmp_path)
    twin = grafted.base.recommend().filter(IS_NEW)["item_id"].mode().sort()[0]
    later = fairshot.update(tmp_path, items=SHOP.items.filter(item_id=twin).with_columns(item_id=pl.lit("twin")))
    lists = [later.recommend(candidates=[item]).filter(~pl.col("fallback")) for item in (twin, "twin")]
    both = lists[0].join(lists[1], on="user_id")
    assert both.height > 100
    np.testing.assert_allclose(both["score"], both["score_right"], atol=1e-5)
    assert_same_lists(fairshot.load(tmp_path).recommend(), later.recommend())


def test_later_clicks_as_a_holdout_leave_new_items_new(own):
    old = SHOP.interactions.sort("item_id").with_row_index()
    later = pl.col("index") % 20 == 1
    holdout = pl.concat([old.filter(later).select(PAIR), SHOP.truth[::2].select(PAIR)])
    policy = fairshot.fit(old.filter(~later).select(PAIR), items=SHOP.items, holdout=holdout, **own)
    assert set(NEW) <= set(policy.trials()["item_id"])
    assert not policy.summary.holdout.in_sample


def test_a_visitor_gets_old_items_and_new(grafted):
    history = SHOP.interactions.filter(user_id="reader-00003").select("item_id", user_id=pl.lit("ann"))
    lists = grafted.recommend(histories=history, k=50)
    assert not lists["fallback"].any()
    assert 0 < lists.filter(IS_NEW).height < 50


def test_with_no_catalogue_it_says_that_no_new_item_can_be_promoted(theirs, vectors):
    assert any("no new item can be promoted" in note for note in theirs.summary.read)
    with pytest.raises(FairshotError, match="catalogue that has the new items"):
        fairshot.fit(SHOP.interactions, pool="new", **vectors)
