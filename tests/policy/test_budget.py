"""The budget under default settings, measured on likes that the fit never saw."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import fairshot
from fairshot import FairshotError
from fairshot.methods import Diagnostics, FittedMethod, Method


def gaussian_shop(seed, users, warm, new):
    """Tastes that the vectors know exactly."""
    rng = np.random.default_rng(seed)
    tastes, items = (
        rng.normal(size=(users, 8)),
        rng.normal(size=(warm + new, 8)) * rng.uniform(0.2, 0.6, (warm + new, 1)),
    )
    user_rows, item_rows = np.nonzero(rng.random((users, warm + new)) < 1 / (1 + np.exp(3 - tastes @ items.T)))
    likes = pl.DataFrame({"user_id": user_rows, "item_id": item_rows})
    return tastes, items, likes, item_rows >= warm, rng.random(likes.height) < 0.2


def audits(policy, truth):
    return [fairshot.audit(one.recommend(), truth=truth, policy=policy) for one in (policy.base, policy)]


def loss(policy, truth, cutoff=20):
    before, after = audits(policy, truth)
    return 1 - after[f"ndcg@{cutoff}"] / before[f"ndcg@{cutoff}"]


def unreached(audit):
    return (audit.ages["new"] if audit.ages else audit).figures["mdg_zero_share"]


@pytest.mark.parametrize("options", [{}, {"pool": "new"}, {"method": "exposure"}], ids=str)
@pytest.mark.parametrize("upset", ["nothing", "an item", "an item by update", "a user", "the units"])
def test_no_one_vector_upsets_the_budget(upset, options):
    tastes, items, likes, new, held = gaussian_shop(0, 1500, 500, 200)
    later = new if options.get("pool") == "new" else held
    items[-1] *= 10_000 if upset.startswith("an item") else 1
    tastes[5] *= 1e6 if upset == "a user" else 1
    unit = 1e-20 if upset == "the units" else 1
    late = upset == "an item by update"
    vectors = {"user_vectors": unit * tastes, "item_vectors": unit * items[: -1 if late else None]}
    policy = fairshot.fit(likes.filter(~new & ~later), **vectors, **options)
    if late:
        policy = policy.updated(item_vectors=pl.DataFrame({"item_id": [699], "vector": items[-1:]}))
    before, after = audits(policy, likes.filter(later))
    assert after["ndcg@20"] >= 0.985 * before["ndcg@20"]
    assert after["ermse"] < before["ermse"] if "method" in options else unreached(after) < 0.9 * unreached(before)
    assert 0 < policy.summary.expected.before["ndcg@20"] < 0.5
    assert any("(699) swing" in note for note in policy.summary.notes) == upset.startswith("an item")


@pytest.mark.parametrize("max_loss", [0, 1])
def test_true_tastes_are_not_blunted_where_no_holdout_shows_a_gain(max_loss):
    losses = []
    for seed in range(4):
        tastes, items, likes, new, _ = gaussian_shop(seed, 600, 300, 60)
        policy = fairshot.fit(
            likes.filter(~new), user_vectors=tastes, item_vectors=items, pool="new", max_loss=max_loss
        )
        losses.append(loss(policy, likes.filter(new), cutoff=5))
    assert max(losses) <= (max_loss + 0.5) / 100


def test_the_most_active_fifth_and_all_gain_together_are_protected_by_default(shop):
    def kept(protect):
        options = {"items": shop.items, "pool": "new", "k": 30, "max_loss": 2, "set": {"sharpen": False}}
        policy = fairshot.fit(shop.interactions, protect=protect, **options)
        gains = (
            shop.truth.join(one.recommend(), on=["user_id", "item_id"])
            .group_by("user_id")
            .agg(gain=(1 / (pl.col("rank") + 1).log(2)).sum())
            for one in (policy.base, policy)
        )
        users = shop.interactions["user_id"].value_counts().sort("count", "user_id")
        for gain in gains:
            users = users.join(gain, on="user_id", how="left", maintain_order="left").fill_null(0)
        return [part["gain_right"].sum() / part["gain"].sum() for part in (users, users.tail(users.height // 5))]

    (everyone, active), (everyone_by_mean, active_by_mean) = kept("everyone"), kept("mean")
    assert everyone > 0.975
    assert active > 0.94
    assert active_by_mean < active
    assert everyone_by_mean < everyone


@pytest.mark.filterwarnings("ignore:The policy knows none")
@pytest.mark.parametrize("method", ["opportunity", "exposure", "scale", "noise"])
def test_newcomers_keep_their_base_list_within_the_budget(method, shop):
    policy = fairshot.fit(shop.interactions, items=shop.items, pool="new", method=method)
    truth = shop.truth.with_columns(pl.col("user_id") + "-new")
    base, fair = (one.recommend(truth) for one in (policy.base, policy))
    assert fair["fallback"].all()
    before, after = (fairshot.audit(lists, truth=truth)["ndcg@20"] for lists in (base, fair))
    assert after >= 0.99 * before
    promoted = fair.join(base, on="item_id", how="anti")["item_id"].n_unique()
    assert promoted >= 5 if method == "opportunity" else method == "exposure" or promoted == 0


def test_the_exposure_of_users_with_no_history_is_counted(shop):
    rated = shop.interactions.with_columns(rating=1)
    unhappy = rated.unique("user_id", keep="first", maintain_order=True).with_columns(
        pl.col("user_id") + "-x", rating=0
    )
    policy = fairshot.fit(pl.concat([rated, unhappy]), items=shop.items, method="exposure", k=10, max_loss=10)
    before, after = audits(policy, None)
    assert after["ermse"] < 0.9 * before["ermse"]
    assert policy.summary.expected.after["ermse"] == pytest.approx(after["ermse"], rel=0.05)


def test_an_update_weakens_a_strength_that_its_new_pool_cannot_bear(shop):
    policy = fairshot.fit(shop.interactions, items=shop.items, pool="new", method="noise", k=10, max_loss=3)
    state = policy.state
    greedy = fairshot.Policy(replace(state, method=replace(state.method, allowed=5.0))).updated(
        retire=state.pool.ids[0]
    )
    assert greedy.summary.settings["gamma"] < 2 * policy.summary.settings["gamma"]
    assert loss(greedy, shop.truth, cutoff=10) < 0.05


def test_an_impossible_expectation_is_an_error(shop):
    class Boastful(Method):
        def fit(self, task, budget, validation=None):
            return FittedMethod(
                self, task.base.standardised(), diagnostics=Diagnostics(expected=[{"ndcg@20": 1.7}] * 2)
            )

    with pytest.raises(FairshotError, match=r"ndcg@20 to be 1\.7, which is impossible"):
        fairshot.fit(shop.interactions, items=shop.items, method=Boastful())
