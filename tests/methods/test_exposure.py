import numpy as np
import polars as pl
import pytest

import fairshot


@pytest.fixture(scope="module")
def parts(shop):
    return fairshot.random_split(shop.interactions)


def audits(policy, truth=None, **options):
    return [fairshot.audit(one.recommend(), truth=truth, policy=policy, **options) for one in (policy.base, policy)]


@pytest.mark.parametrize("target", ["twix", "balanced", "historical"])
def test_a_larger_budget_goes_nearer_the_target_and_is_kept(target, parts):
    distances = []
    for budget in (3, 20):
        policy = fairshot.fit(parts.interactions, k=10, max_loss=budget, set={"target": target})
        before, after = audits(policy, parts.test)
        assert after["ndcg@10"] > (1 - (1.15 * budget + 1) / 100) * before["ndcg@10"]
        assert after["ermse"] == pytest.approx(policy.summary.expected.after["ermse"], rel=0.02)
        distances.append(after["ermse"] / before["ermse"])
    assert distances[1] < 0.6 * distances[0] < 0.6


def test_targets_hold_for_providers_and_leave_their_items_free(shop):
    policy = fairshot.fit(
        shop.interactions, items=shop.items, method="exposure", provider="author", k=10, set={"strength": 20}
    )
    before, after = audits(policy)
    assert after["provider_ermse"] < 0.1 * before["provider_ermse"]
    assert after["ermse"] > after["provider_ermse"]


def test_a_floor_holds_for_providers(shop):
    policy = fairshot.fit(shop.interactions, items=shop.items, pool="new", provider="author", k=10, max_loss=3)
    before, after = audits(policy, shop.truth)
    assert after["provider_mdg_zero_share"] < 0.7 * before["provider_mdg_zero_share"]
    authors = shop.items.with_columns(price=policy.state.prices).filter(~policy.state.job.warm).group_by("author")
    assert (authors.agg(pl.col("price").n_unique())["price"] == 1).all()


def test_new_items_with_no_content_get_the_thresholds_share(shop):
    policy = fairshot.fit(
        shop.interactions, items=shop.items.select("item_id"), method="exposure", k=10, set={"strength": 30}
    )
    before, after = (audit.ages["new"].figures for audit in audits(policy))
    assert before["exposure_share"] < 0.001
    assert after["exposure_share"] == pytest.approx(after["target_share"], rel=0.2)


def test_quality_can_come_from_the_catalogue(shop):
    settings = {"strength": 30, "quality": "pages", "target": "quality"}
    policy = fairshot.fit(shop.interactions, items=shop.items, method="exposure", pool="new", k=10, set=settings)
    exposure = audits(policy)[1].by_item.join(shop.items, on="item_id")
    assert np.corrcoef(exposure["exposure"], exposure["pages"])[0, 1] > 0.98


def test_a_target_that_cannot_be_met_is_reported_and_no_seen_item_is_listed(shop):
    everyone = shop.interactions.select(pl.col("user_id").unique(), item_id=pl.lit("hit"))
    policy = fairshot.fit(pl.concat([shop.interactions, everyone]), k=10, set={"strength": 30})
    assert any("1 items have too few users left" in note for note in policy.summary.notes)
    assert "hit" not in policy.recommend()["item_id"]
