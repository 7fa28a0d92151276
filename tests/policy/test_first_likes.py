"""An item's first likes, with no record of what was shown."""

from functools import cache

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fairshot
from fairshot.workflows.generated import generate_shop, in_time

SHOP = generate_shop(users=300, items=240, seed=2)
TIMED = in_time(generate_shop(users=500, items=300, seed=2))
PAIR = ["user_id", "item_id"]
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@cache
def fitted(model, pool):
    if model == "temporal":
        return fairshot.fit(TIMED.interactions, items=TIMED.items, pool=pool, method="none")
    if model != "vectors":
        return fairshot.fit(SHOP.interactions, items=SHOP.items, model=model, pool=pool, method="none")
    state = fitted("als", pool).state
    sides = {"user": (state.data.users, state.model.scorer.users), "item": (state.data.items, state.model.scorer.items)}
    vectors = {
        f"{side}_vectors": pl.DataFrame({"id": ids.ids, "vector": values}) for side, (ids, values) in sides.items()
    }
    return fairshot.fit(SHOP.interactions, pool=pool, method="none", **vectors)


def mean_rank(policy, item, others):
    return policy.recommend(others, k=1000).filter(item_id=item)["rank"].mean()


@pytest.mark.parametrize("pool", ["all", "new"])
@pytest.mark.parametrize("model", ["content", "knn", "als", "vectors", "temporal"])
@settings(max_examples=4)
@given(seed=st.integers(0, 10**6), before=st.sampled_from([0, 1, 4, 19]))
def test_a_like_never_lowers_an_items_mean_rank(model, pool, seed, before):
    policy = fitted(model, pool)
    item = policy.trials().filter(likes=0)["item_id"].sample(seed=seed)[0]
    users = policy.state.data.users.ids.gather(policy.state.scored_rows).shuffle(seed)
    likes = pl.DataFrame({"user_id": users[: before + 1], "item_id": item})
    without, with_it = (
        mean_rank(policy.updated(feedback=one), item, users[before + 1 :]) for one in (likes[1:], likes)
    )
    assert with_it <= without


@pytest.mark.parametrize("pool", ["all", "new"])
def test_items_that_sell_stay_new_and_keep_their_hits(shop, pool):
    policy = fairshot.fit(shop.interactions, items=shop.items, pool=pool)
    new = policy.trials()["item_id"]
    theirs = shop.truth.filter(pl.col("item_id").is_in(new[::2].implode())).select(PAIR)
    first = theirs.group_by("item_id").head(1).select(PAIR)
    later = policy.updated(feedback=first)
    assert later.trials()["item_id"].equals(new)
    before, after = (one.recommend(exclude=first).join(theirs, on=PAIR).height for one in (policy, later))
    assert after >= before > 0


def test_likes_move_an_item_towards_users_like_those_who_gave_them():
    policy = fitted("content", "all")
    state = policy.state
    item = policy.trials().join(SHOP.items, on="item_id").filter(~pl.col("genres").str.contains("Crime"))["item_id"][0]
    crime = SHOP.interactions.join(SHOP.items, on="item_id").group_by("user_id")
    users = crime.agg(share=pl.col("genres").str.contains("Crime").mean()).sort("share", "user_id")["user_id"]
    later = policy.updated(feedback=pl.DataFrame({"user_id": users[-40::2], "item_id": item})).state
    gained = [
        [
            np.argsort(np.argsort(one.method.scorer.table(one.data.users.rows(some))))[:, one.pool.row(item)].mean()
            for one in (state, later)
        ]
        for some in (users[-39::2], users[:100])
    ]
    alike, unlike = np.diff(gained)[:, 0]
    assert alike > 1.5 * max(unlike, 1)


def test_likes_of_new_items_alone_give_a_user_their_own_list():
    policy = fitted("content", "new")
    crime = policy.trials().join(SHOP.items, on="item_id").filter(genres="Crime")["item_id"]
    later = policy.updated(feedback=pl.DataFrame({"user_id": "ann", "item_id": crime[:2]}))
    assert not later.explain("ann", crime[2]).fallback
    assert "Crime" in later.recommend(["ann"], k=1).join(SHOP.items, on="item_id")["genres"][0]
