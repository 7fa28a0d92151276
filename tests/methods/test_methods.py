from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import fairshot
from fairshot.methods import METHODS


def audits(policy, truth):
    return [fairshot.audit(one.recommend(), truth=truth) for one in (policy.base, policy)]


@pytest.fixture(scope="module")
def blunt():
    """Vectors whose users are known only roughly, with likes that would tell more. Items from 500 on are new."""
    rng = np.random.default_rng(0)
    tastes, items = rng.normal(size=(900, 4)), rng.normal(size=(700, 4)) * rng.uniform(0.2, 1, (700, 1))
    users, rows = np.nonzero(rng.random((900, 700)) < 1 / (1 + np.exp(3 - tastes @ items.T)))
    pairs = pl.DataFrame({"user_id": users, "item_id": rows})
    options = {"user_vectors": tastes + rng.normal(size=tastes.shape), "item_vectors": items, "pool": "new"}
    return (
        pairs.filter(rows < 350),
        pairs.filter((rows >= 350) & (rows < 500)),
        pairs.filter(rows >= 500),
        options,
        tastes,
    )


@pytest.mark.parametrize("method", METHODS)
def test_every_method_keeps_to_its_budget_where_new_items_have_been_seen(method, shop):
    policy = fairshot.fit(shop.interactions, items=shop.items, pool="new", method=method, k=15, warm_after=30)
    assert policy.state.ranker.seen.nnz
    assert policy.recommend().join(shop.interactions, on=["user_id", "item_id"]).is_empty()
    before, after = audits(policy, shop.truth)
    assert after["ndcg@15"] > 0.98 * before["ndcg@15"]


def test_opportunity_reaches_more_items_and_foresees_its_cost(policy, shop):
    before, after = audits(policy, shop.truth)
    expected = policy.summary.expected
    assert after["mdg_zero_share"] < 0.9 * before["mdg_zero_share"]
    assert after["ndcg@10"] / before["ndcg@10"] == pytest.approx(
        expected.after["ndcg@10"] / expected.before["ndcg@10"], abs=0.01
    )


def test_sharpening_wins_accuracy_where_the_holdout_shows_it(blunt):
    warm, held, truth, options, _ = blunt
    sharp, plain = (
        fairshot.fit(warm, holdout=held, set={"sharpen": flag}, max_loss=0, **options) for flag in (True, False)
    )
    assert sharp.summary.notes[0].startswith("Sharpened")
    assert plain.summary.notes[0] == "Not sharpened: sharpen is false."
    (base, sharpened), (_, untouched) = audits(sharp, truth), audits(plain, truth)
    assert sharpened["ndcg@15"] > base["ndcg@15"]
    assert sharpened["mdg_min20"] > 2 * untouched["mdg_min20"] + 0.001
    assert untouched["ndcg@15"] == pytest.approx(base["ndcg@15"], rel=0.003)


@pytest.mark.parametrize("with_holdout", [True, False])
def test_vectors_that_know_more_than_the_history_are_not_blunted(with_holdout, blunt):
    warm, held, truth, options, tastes = blunt
    few = warm.sample(fraction=0.1, seed=0)
    policy = fairshot.fit(few, holdout=held if with_holdout else None, **options | {"user_vectors": tastes})
    assert any(note.startswith("Not sharpened") for note in policy.summary.notes)
    assert policy.summary.holdout.in_sample != with_holdout
    before, after = audits(policy, truth if with_holdout else pl.concat([held, truth]))
    assert after["ndcg@15"] > 0.98 * before["ndcg@15"]


def test_an_update_reuses_the_sharpening_only_while_what_it_learned_from_stands(blunt):
    warm, held, _truth, options, _ = blunt
    policy = fairshot.fit(warm, holdout=held, **options)
    fewer, fed = (
        policy.updated(retire=[600]),
        policy.updated(feedback=warm.head(50).with_columns(pl.col("user_id").reverse() + 9)),
    )
    before, kept, learned = (one.state.method.sharpening.refinement.mapping for one in (policy, fewer, fed))
    assert kept is before
    assert not np.array_equal(learned, before)
    method = policy.state.method
    forgetful = replace(method, sharpening=replace(method.sharpening, learned_from=0))
    afresh = fairshot.Policy(replace(policy.state, method=forgetful)).updated(retire=[600])
    assert fewer.recommend().equals(afresh.recommend())
