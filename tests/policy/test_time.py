"""Fits and updates of a log with times."""

from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from reference import assert_same_lists

import fairshot
from fairshot import FairshotError
from fairshot.data.inputs import Sources
from fairshot.io.reader import Reader
from fairshot.models import Content, FittedModel, Model
from fairshot.policy.fitting.preparation import set_up
from fairshot.policy.fitting.splitting import last_horizon
from fairshot.workflows.generated import TODAY, generate_shop, in_time

NOW = datetime.fromisoformat(TODAY)
PAIR = ["user_id", "item_id"]


@pytest.fixture(scope="module")
def options(timed_shop):
    return {"items": timed_shop.items, "listed_column": "listed", "horizon": "60d", "as_of": TODAY, "k": 10}


@pytest.fixture(scope="module")
def timed(timed_shop, options):
    return fairshot.fit(timed_shop.interactions, **options)


def ndcg(policy, truth):
    return fairshot.audit(policy.recommend(truth), truth=truth)["ndcg@10"]


def test_times_are_used_by_default_and_predict_better_than_ignoring_them(timed, timed_shop):
    summary = timed.summary
    assert (summary.model, summary.now, summary.horizon, summary.holdout.since) == (
        "temporal",
        TODAY,
        "60d",
        "2026-04-02",
    )
    timeless = fairshot.fit(timed_shop.interactions, items=timed_shop.items, k=10, ignore_time=True)
    assert (timeless.summary.model, timeless.summary.now) == ("content", None)
    assert timeless.recommend().equals(
        fairshot.fit(timed_shop.interactions[PAIR], items=timed_shop.items, k=10).recommend()
    )
    returning = timed_shop.truth.join(timed_shop.interactions, on="user_id", how="semi")
    assert ndcg(timed, returning) > 1.5 * ndcg(timeless, returning)
    assert summary.expected.after["ndcg@10"] == pytest.approx(ndcg(timed, returning), rel=1 / 3)


def test_nothing_from_the_date_on_reaches_the_lists(timed, timed_shop, options):
    assert (
        fairshot.fit(pl.concat([timed_shop.interactions, timed_shop.truth]), **options)
        .recommend()
        .equals(timed.recommend())
    )


def test_validation_trains_on_nothing_from_its_own_window(timed_shop, options):
    given = []

    class Spy(Model):
        def fit(self, training, validation_score=None):
            given.append(training)
            return FittedModel(self, Content().fit(training).scorer)

    fairshot.fit(timed_shop.interactions, model=Spy(), method="none", **options)
    start = NOW - timedelta(60)
    assert given[0].likes.nnz == given[0].quality.sum() == (timed_shop.interactions["timestamp"] < start).sum()
    assert given[0].timeline.times.max() < given[0].timeline.now == (start - datetime(1970, 1, 1)).days
    assert given[1].likes.nnz == timed_shop.interactions.height


def test_the_validated_scores_do_not_depend_on_who_liked_what_in_the_window(timed_shop, options):
    likes = timed_shop.interactions
    late = pl.col("timestamp") >= NOW - timedelta(60)
    shuffled = pl.concat([likes.filter(~late), likes.filter(late).with_columns(pl.col("user_id").shuffle(0))])
    setups = (set_up(Reader(), Sources(table, timed_shop.items), **options) for table in (likes, shuffled))
    first, second = (one.model.fit(last_horizon(one.job).job.training).scorer.table(np.arange(200)) for one in setups)
    np.testing.assert_array_equal(first, second)


def test_dead_stock_is_neither_promoted_nor_listed(timed, timed_shop, options):
    dead = timed_shop.items.join(timed_shop.interactions, on="item_id", how="anti").filter(
        pl.col("listed") < NOW.date()
    )
    assert any(note.startswith(f"{dead.height} items were listed long ago") for note in timed.summary.notes)
    evenly = fairshot.fit(
        timed_shop.interactions, method="exposure", max_loss=30, set={"target": "balanced"}, **options
    )
    for policy in (timed, evenly):
        assert policy.summary.repaired
        assert policy.recommend().join(dead, on="item_id").height < 0.001 * 10 * policy.summary.users


def test_a_sale_does_not_end_newness_but_age_and_warm_after_do(timed_shop, options):
    shelf = fairshot.fit(timed_shop.interactions, pool="new", method="none", **options)
    first_day = timed_shop.truth.filter(pl.col("timestamp") < NOW + timedelta(1))
    sold = shelf.updated(feedback=first_day)
    assert sold.state.pool.ids.equals(shelf.state.pool.ids)
    assert sold.summary.now.startswith(f"{TODAY} 23:")
    assert sold.updated(as_of="2026-07-31").summary.pool_items == 0
    strict = fairshot.fit(timed_shop.interactions, pool="new", method="none", warm_after=1, **options)
    assert strict.updated(feedback=first_day).summary.pool_items == shelf.summary.pool_items - len(
        set(first_day["item_id"]) & set(shelf.state.pool.ids)
    )
    longer = fairshot.fit(timed_shop.interactions, pool="new", method="none", new_for="61d", **options)
    assert longer.summary.pool_items == (timed_shop.items["listed"] >= date(2026, 4, 2)).sum()


def test_weekly_updates_of_a_saved_policy_keep_up_with_a_fresh_fit(timed, timed_shop, options, tmp_path):
    timed.save(tmp_path)
    assert fairshot.load(tmp_path).recommend().equals(timed.recommend())
    truth = timed_shop.truth
    for week in range(4):
        span = NOW + timedelta(weeks=week), NOW + timedelta(weeks=week + 1)
        policy = fairshot.update(
            tmp_path, feedback=truth.filter(pl.col("timestamp").is_between(*span, "left")), as_of=span[1]
        )
    assert policy.summary.now == "2026-06-29"
    fresh = fairshot.fit(pl.concat([timed_shop.interactions, truth]), **options | {"as_of": span[1]})
    later = truth.filter(pl.col("timestamp") >= span[1])
    assert ndcg(policy, later) > max(0.9 * ndcg(fresh, later), ndcg(timed, later))


def test_explain_and_export_work_on_the_temporal_scorer(timed, tmp_path):
    user, item = timed.recommend().row(0)[:2]
    assert timed.explain(user, item).fair_rank == 1
    assert timed.export(tmp_path).loss["entries_kept"] >= 0.99


@pytest.mark.filterwarnings("ignore:The policy knows none")
def test_newcomers_get_what_is_about_to_sell(timed, timed_shop):
    truth = timed_shop.truth.with_columns(pl.col("user_id") + "-new")
    bestsellers = timed_shop.interactions["item_id"].value_counts().sort("count", "item_id", descending=True).head(10)
    popular = truth.select("user_id").unique().join(bestsellers.with_row_index("rank", 1), how="cross")
    assert ndcg(timed, truth) > 2 * fairshot.audit(popular.drop("count"), truth=truth)["ndcg@10"]


def test_absurd_times_are_named_and_change_nothing(timed_shop):
    likes = timed_shop.interactions
    absurd = likes.head(2).with_columns(
        timestamp=pl.Series([datetime(1970, 1, 1), datetime(2099, 1, 1)], dtype=likes["timestamp"].dtype)
    )
    clean, dirty = (fairshot.fit(table, method="none") for table in (likes, pl.concat([likes, absurd])))
    assert "(1970-01-01)" in " ".join(dirty.summary.read)
    assert_same_lists(dirty.recommend(), clean.recommend())


def test_a_log_that_cannot_use_time_falls_back_and_says_so(timed_shop):
    likes, items = timed_shop.interactions, timed_shop.items
    for table, said in (likes.with_columns(timestamp=NOW), "are equal"), (likes.head(150), "too short or thin"):
        summary = fairshot.fit(table, items=items, method="none").summary
        assert (summary.model, said in " ".join(summary.read)) == ("content", True)
    for split in (fairshot.cold_split, fairshot.random_split):
        assert fairshot.fit(split(likes).interactions, items=items, method="none").summary.now is None


def test_settings_of_the_timeless_defaults_still_choose_them(timed_shop):
    assert fairshot.fit(timed_shop.interactions, items=timed_shop.items, set={"penalty": 4}).summary.model == "content"
    assert fairshot.fit(timed_shop.interactions, set={"target": "balanced"}).summary.method == "exposure"


def test_a_policy_without_times_has_no_clock(policy):
    with pytest.raises(FairshotError, match="fitted without times"):
        policy.updated(as_of=TODAY)


def test_a_larger_budget_reaches_no_fewer_new_items():
    # Here a strong first attempt overspends every fifth at once, and how far each is spared can swing between 0 and 1.
    shop = in_time(generate_shop())
    setup = set_up(
        Reader(), Sources(shop.interactions, shop.items), listed_column="listed", horizon="60d", as_of="2026-04-02"
    )
    prepared = setup.prepare(last_horizon(setup.job).job)
    unreached = [prepared.fair(None, None, budget).summary.expected.after["mdg_zero_share"] for budget in (1, 3, 8)]
    assert max(unreached[1:]) <= unreached[0] < 0.1
