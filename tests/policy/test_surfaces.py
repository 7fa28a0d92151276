"""Parts of the catalogue, caps on providers, audiences, and the shape of the lists."""

from collections import Counter

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import fairshot
from fairshot import FairshotError
from fairshot.ranking.caps import Cap
from fairshot.ranking.engine import rank
from fairshot.ranking.scorer import Product

PAIR = ["user_id", "item_id"]


@pytest.fixture(scope="module")
def labelled(shop):
    return shop.items.with_columns(house=pl.col("genres").str.extract(r"^(\w+)"))


@pytest.fixture(scope="module")
def capped(shop, labelled):
    return fairshot.fit(shop.interactions, items=labelled, provider="house", max_per_provider=2, k=10)


def most_of_a_house(lists, labelled):
    return lists.join(labelled, on="item_id").group_by("user_id", "house").len()["len"].max()


def test_lists_always_have_the_same_columns(policy):
    schemas = [policy.recommend(users).schema for users in (["reader-00001"], ["stranger"])]
    assert schemas[0] == schemas[1]
    assert schemas[0].names() == [*PAIR, "rank", "score", "fallback"]


def test_a_filter_is_the_candidates_that_have_the_value(policy, shop):
    page = shop.items.filter(pl.col("genres").str.contains("Crime|Poetry")).join(policy.trials(), on="item_id")
    lists = policy.recommend(filter={"Genres": ["crime ", "Poetry"]})
    assert lists.equals(policy.recommend(candidates=page["item_id"]))
    for wrong, message in ({"genre": "Crime"}, "no filter named 'genre'"), ({"genres": "Crim"}, "Did you mean crime"):
        with pytest.raises(FairshotError, match=message):
            policy.recommend(filter=wrong)


def test_an_update_changes_what_a_filter_lets_through(policy, shop):
    moved = shop.items.join(policy.trials().head(1), on="item_id", how="semi").with_columns(genres=pl.lit("Opera"))
    lists = policy.base.updated(items=moved).recommend(filter={"genres": "opera"})
    assert lists["item_id"].unique().equals(moved["item_id"])


def test_the_budget_and_the_promotion_hold_on_a_part(shop):
    policy = fairshot.fit(shop.interactions, items=shop.items, pool="new", k=5, max_loss=3, set={"sharpen": False})
    changes = []
    for start in range(3):
        part = policy.state.pool.ids[start::3]
        truth = shop.truth.filter(pl.col("item_id").is_in(part.implode()))
        base, fair = (fairshot.audit(one.recommend(candidates=part), truth=truth) for one in (policy.base, policy))
        changes.append([fair["ndcg@5"] / base["ndcg@5"], fair["mdg_zero_share"] - base["mdg_zero_share"]])
    kept, unreached = np.mean(changes, axis=0)
    assert kept > 0.97
    assert unreached < 0


@given(st.integers(0, 10**6), st.integers(1, 3), st.integers(1, 12))
def test_a_capped_list_is_the_greedy_one(seed, most, k):
    rng = np.random.default_rng(seed)
    providers = rng.random((40, 5)) < 0.3
    scorer = Product(rng.normal(size=(4, 3)), rng.normal(size=(40, 3)), cap=Cap(sparse.csr_array(providers), most))
    excluded = rng.random((4, 40)) < 0.2
    ranked = rank(scorer, k, excluded=sparse.csr_array(excluded))
    for user, scores in enumerate(scorer.table(np.arange(4))):
        counts, expected = Counter(), []
        for item in np.argsort(-scores):
            own = np.flatnonzero(providers[item]).tolist()
            if not excluded[user, item] and all(counts[one] < most for one in own):
                counts.update(own)
                expected.append(item)
        assert ranked.columns[user, : ranked.lengths[user]].tolist() == expected[:k]


def test_the_cap_holds_on_every_path_and_lists_stay_full(capped, shop, labelled, tmp_path):
    capped.save(tmp_path / "policy")
    users = [*capped.state.data.users.ids.head(50), "stranger"]
    paths = [
        fairshot.load(tmp_path / "policy").recommend(),
        capped.base.recommend(users),
        capped.recommend(users, control=50),
        capped.recommend(users, candidates=labelled["item_id"][::2]),
        capped.recommend(users, candidates=labelled["item_id"][::2], reprice=False),
        capped.recommend(histories={"ann": shop.interactions["item_id"][:2]}),
        capped.updated(shown=capped.recommend()).recommend(users),
    ]
    for lists in paths:
        assert most_of_a_house(lists, labelled) == 2
        assert lists.height == 10 * lists["user_id"].n_unique()
    assert "cannot carry --max-per-provider 2" in str(capped.export(tmp_path / "vectors", width=16))


def test_the_forecast_is_of_the_capped_lists(capped):
    looks = capped.recommend().group_by("item_id").agg(looks=(1 / (1 + pl.col("rank")).log(2)).sum())
    expected = pl.DataFrame({"item_id": capped.state.pool.ids, "expected": capped.state.method.exposure})
    both = looks.join(expected, on="item_id")
    assert (both["looks"] - both["expected"]).abs().sum() < 0.03 * both["looks"].sum()


def test_a_cap_needs_a_provider(shop):
    with pytest.raises(FairshotError, match="needs --provider"):
        fairshot.fit(shop.interactions, items=shop.items, max_per_provider=2)


def test_an_audience_likes_the_item_and_no_user_is_told_too_much(policy, shop, command):
    items = policy.state.pool.ids.head(20).to_list()
    policy.save("policy")
    assert command("audience", "policy", *items, "-k", 30, "--max-per-user", 2, "--out", "mail.parquet")[0] == 0
    mail = pl.read_parquet("mail.parquet")
    assert mail["item_id"].value_counts()["count"].to_list() == [30] * 20
    assert mail["user_id"].value_counts()["count"].max() == 2
    by_chance = shop.truth.filter(pl.col("item_id").is_in(items)).height * 30 / policy.summary.users
    assert mail.join(shop.truth, on=PAIR).height > 3 * by_chance
    assert "no item 'absent'" in command("audience", "policy", "absent", "--out", "mail.csv")[0]


def test_an_audience_leaves_out_those_who_have_the_item_and_takes_turns(policy):
    item = policy.state.pool.ids[0]
    first = policy.audience(item, k=5)
    assert policy.updated(feedback=first.select(PAIR)).audience(item, k=50).join(first, on=PAIR).is_empty()
    scarce = policy.audience(policy.state.pool.ids.head(7), k=1000)
    assert scarce.height == scarce["user_id"].n_unique() == len(policy.state.scored_rows)
    assert np.ptp(scarce["item_id"].value_counts()["count"].to_numpy()) <= 1
