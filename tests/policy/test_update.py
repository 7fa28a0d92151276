from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest
from reference import assert_same_lists

import fairshot
from fairshot import FairshotError
from fairshot.policy.saving import storage

PAIR = ["user_id", "item_id"]


@pytest.fixture(scope="module")
def exposed(shop):
    return fairshot.fit(shop.interactions, k=3, max_loss=30)


def test_added_items_are_scored_as_their_twins_are(shop):
    policy = fairshot.fit(shop.interactions, items=shop.items, pool="new", method="none")
    twins = shop.items.filter(pl.col("item_id").is_in(policy.state.pool.ids.head(3).implode()))
    copies = twins.select(pl.col("item_id") + "-copy", pl.exclude("item_id").cast(str).name.to_uppercase())
    later = policy.updated(items=copies)
    expected = policy.recommend(candidates=twins).with_columns(pl.col("item_id") + "-copy")
    assert_same_lists(later.recommend(candidates=copies), expected)
    assert_same_lists(later.recommend(candidates=policy.state.pool.ids), policy.recommend())
    with pytest.raises(FairshotError, match="no column named 'genres'"):
        policy.updated(items=copies.drop("GENRES"))


def test_a_retired_item_is_on_no_path_until_it_is_restored(policy, shop, tmp_path):
    gone = policy.recommend(["stranger"])["item_id"].head(3)
    later = policy.updated(retire=gone).updated(items=shop.items)
    later.export(tmp_path)
    shown = [
        later.recommend(),
        later.base.recommend(),
        later.recommend(["stranger"]),
        pl.read_parquet(tmp_path / "items.parquet"),
    ]
    assert not any(set(gone) & set(table["item_id"]) for table in shown)
    assert later.explain("reader-00001", gone[0]).barred == "it is retired"
    assert gone[0] in later.updated(restore=gone).recommend(["stranger"])["item_id"]


def test_an_emptied_pool_lists_nothing_and_can_fill_again(policy, tmp_path):
    policy.updated(retire=policy.state.pool.ids).save(tmp_path)
    assert fairshot.load(tmp_path).recommend().is_empty()
    assert fairshot.update(tmp_path, restore=policy.state.pool.ids).summary.repaired


def test_feedback_adds_users_graduates_items_and_counts_once(shop):
    policy = fairshot.fit(shop.interactions, items=shop.items, pool="new", method="none", warm_after=2)
    first, second = shop.truth["item_id"].unique().sort().head(2)
    old = shop.interactions["item_id"][0]
    feedback = pl.DataFrame(
        [("ann", first, 2), ("bo", first, 3), ("ann", second, 1), ("ann", old, 1)], [*PAIR, "rating"], orient="row"
    )
    once = policy.updated(feedback=feedback)
    twice = once.updated(feedback=feedback)
    assert once.recommend().equals(twice.recommend())
    assert twice.state.data.summed[twice.state.data.items.row(first)] == 5
    assert (first in twice.state.pool.ids, second in twice.state.pool.ids) == (False, True)
    anns = twice.recommend(["ann"], k=1000)
    assert not anns["fallback"].any()
    assert second not in anns["item_id"]


def test_a_folded_in_user_gets_the_list_of_a_trained_one_with_the_same_history(exposed, shop):
    copies = shop.interactions.filter(pl.col("user_id") < "reader-00100").with_columns(pl.col("user_id") + "-copy")
    later = exposed.base.updated(feedback=copies)
    folded = later.recommend(copies, k=20).with_columns(pl.col("user_id").str.strip_suffix("-copy"))
    assert folded.join(later.recommend(k=20), on=PAIR).height > 0.7 * folded.height


def test_fresh_vectors_are_taken_from_the_same_model_only():
    rng = np.random.default_rng(0)
    users, items = rng.normal(size=(50, 8)), rng.normal(size=(9, 8))
    policy = fairshot.fit(pl.DataFrame({"user_id": [0], "item_id": [0]}), user_vectors=users, item_vectors=items, k=1)
    fresh = pl.DataFrame({"user_id": [3, 99], "vector": items[[4, 5]] * 100})
    later = policy.updated(user_vectors=fresh, item_vectors=pl.DataFrame({"item_id": [77], "vector": items[[4]] * 9}))
    assert later.recommend([3])["item_id"].to_list() == [77]
    assert not later.recommend([99])["fallback"].any()
    for retrained in (rng.normal(size=(50, 8)), users[:, :4]):
        with pytest.raises(FairshotError, match="retrained model needs fit"):
            policy.updated(user_vectors=retrained)


def test_exposure_that_is_owed_is_made_up_and_counted_once(exposed):
    policy, total = exposed, 0
    distances = []
    for batch in range(1, 5):
        lists = policy.recommend()
        table = fairshot.audit(lists, policy=policy).by_item
        total = total + table["exposure"] - table["target"] * table["exposure"].sum() / table["target"].sum()
        distances.append(np.linalg.norm(total) / batch)
        policy = policy.updated(shown=lists)
        np.testing.assert_allclose(policy.state.owed, -total, atol=1e-6)
    assert distances[-1] < 0.6 * distances[0]
    assert np.array_equal(policy.updated(shown=lists.reverse()).state.owed, policy.state.owed)


def test_updates_at_once_lose_nothing(policy, tmp_path):
    policy.base.save(tmp_path)
    gone = policy.state.pool.ids.head(6).to_list()
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda item: fairshot.update(tmp_path, retire=[item]), gone))
    later = fairshot.load(tmp_path)
    assert (later.summary.updates, later.state.pool.ids.to_list()) == (6, policy.state.pool.ids[6:].to_list())


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({}, "nothing to update"),
        ({"retire": ["absent"]}, "no item id in common"),
        ({"feedback": pl.DataFrame({"user_id": ["u"], "item_id": ["absent"]})}, "no item id in common"),
        ({"item_vectors": np.ones((1, 1))}, "not fitted from your vectors"),
        ({"shown": pl.DataFrame({"user_id": ["u"], "item_id": ["a"], "rank": [1]})}, "no item id in common"),
    ],
)
def test_a_bad_update_names_the_cause_and_changes_nothing(changes, message, policy, tmp_path):
    policy.save(tmp_path)
    before = storage.load(tmp_path)[1]
    with pytest.raises(FairshotError, match=message):
        fairshot.update(tmp_path, **changes)
    assert storage.load(tmp_path)[1] == before
