"""`update --shown`: what is recorded, what is learned from it, and each new item's trial."""

import re
from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from reference import assert_same_lists

import fairshot
from fairshot import FairshotError
from fairshot.arrays import pairs_matrix
from fairshot.methods import METHODS
from fairshot.policy.trials.record import Impressions, Record
from fairshot.pricing.queue import halving_budget, queue_rounds
from fairshot.workflows.generated import generate_shop

PAIR = ["user_id", "item_id"]
SLOT = [*PAIR, "rank"]


@pytest.fixture(scope="module")
def home(shop):
    return fairshot.fit(shop.interactions, items=shop.items, k=5, max_loss=3)


def log_of(policy, shop):
    """Everyone's list, with a click on each item that they will like."""
    liked = shop.truth.select(*PAIR, clicked=True)
    return policy.recommend().select(SLOT).join(liked, on=PAIR, how="left").fill_null(False)


def on_top(item, users, clicked):
    return pl.DataFrame({"user_id": users, "item_id": item, "rank": 1, "clicked": clicked})


def impressions(policy):
    return policy.state.record.impressions.sum()


def test_a_record_by_hand():
    shown = Impressions(np.array([0, 0, 1, -1]), np.array([0, 0, 1, 1]), np.array([1, 3, 3, 3]), np.array([2, 0, 0, 1]))
    record = Record.empty(2, 2).with_shown(shown)
    np.testing.assert_allclose(np.exp(-record.pairs.toarray()), [[0.1 * 0.55, 1], [1, 0.55]], rtol=1e-6)
    assert (record.impressions.tolist(), record.looks.tolist(), record.ages.tolist()) == ([2, 2], [1.5, 1], [0, 0])
    np.testing.assert_allclose(record.aged(1).strangers, [0, 0.45 / 4])
    likes = pairs_matrix(np.array([0, 0]), np.array([0, 1]), (2, 2))
    forgotten = record.aged(9).trimmed(likes, 10)
    assert (forgotten.pairs.nnz, forgotten.clicks(likes).tolist(), record.clicks(likes).tolist()) == (0, [1, 0], [1, 0])


def test_a_record_keeps_each_users_latest_lists_alone():
    record = Record.empty(1, 3000)
    none = pairs_matrix(np.arange(0), np.arange(0), (1, 3000))
    for day in range(300):
        shown = Impressions(np.zeros(10, int), np.arange(10) + 10 * day, np.arange(1, 11), np.zeros(10))
        record = record.aged(0.01).with_shown(shown).trimmed(none, 10)
    assert record.pairs.indices.tolist() == list(range(2900, 3000))
    assert record.impressions.sum() == 3000


@pytest.mark.parametrize("method", METHODS)
def test_under_every_method_an_ignored_list_gives_way(method):
    small = generate_shop(users=400, items=300, seed=1)
    policy = fairshot.fit(small.interactions, items=small.items, method=method, k=5, max_loss=10)
    lists = policy.recommend()
    firsts = lists.filter(rank=1)
    assert (
        policy.updated(shown=lists.with_columns(clicked=False)).recommend().join(firsts, on=SLOT).height
        < 0.1 * firsts.height
    )


def test_an_item_that_is_shown_widely_and_never_clicked_loses_its_promotion(home, shop):
    item = home.trials().sort("price")["item_id"][-1]
    users = home.state.data.users.ids
    later = home.updated(
        shown=pl.concat(
            [log_of(home, shop).filter(pl.col("item_id") != item), on_top(item, users, False)], how="vertical_relaxed"
        )
    )
    trial = later.explain(users[0], item).trial
    assert (trial.state, trial.impressions, trial.clicks, trial.price) == ("judged", len(users), 0, 0)
    assert trial.estimate < 0.5
    assert item not in later.recommend()["item_id"]
    assert later.trials().filter(state="on trial")["price"].max() > 0


def test_an_item_that_is_clicked_above_expectation_stays_listed_without_promotion(home, shop):
    unlisted = home.trials().join(home.base.recommend(), on="item_id", how="anti")
    item = unlisted.sort("price")["item_id"][0]
    users = home.state.data.users.ids[:60]
    later = home.updated(
        shown=pl.concat([log_of(home, shop), on_top(item, users, np.arange(60) < 40)], how="vertical_relaxed")
    )
    trial = later.explain(users[0], item).trial
    assert (trial.state, trial.price) == ("judged", 0)
    assert trial.estimate > 2
    assert later.recommend().filter(item_id=item).height > 100


def test_the_budget_passes_on_to_the_items_that_wait(home, shop):
    policy = home
    for _ in range(3):
        policy = policy.updated(shown=log_of(policy, shop))
    both = home.trials().join(policy.trials(), on="item_id")
    assert both.filter(state="waiting").filter(pl.col("impressions_right") > 0).height > 5
    assert both.filter(state_right="judged")["price_right"].max() == 0
    assert "have had a click" in policy.summary.notes[-1]


def test_clicks_count_alike_in_the_log_or_as_feedback_on_that_day_or_the_next(home, shop):
    log = log_of(home, shop)
    clicks = log.filter("clicked").select(PAIR)
    logged = home.updated(shown=log)
    assert_same_lists(home.updated(shown=log.select(SLOT), feedback=clicks).recommend(), logged.recommend())
    late = home.updated(shown=log.select(SLOT)).updated(feedback=clicks)
    assert late.trials()["clicks"].equals(logged.trials()["clicks"])
    np.testing.assert_allclose(late.trials()["estimate"], logged.trials()["estimate"], rtol=1e-4)


def test_the_same_file_counts_once_and_the_same_list_on_two_days_twice(home):
    lists = home.recommend(home.state.data.users.ids[:50]).select(SLOT)
    once = home.base.updated(shown=lists)
    assert impressions(once.updated(shown=lists.reverse())) == lists.height
    assert impressions(once.updated(shown=lists, as_of="2026-06-02")) == 2 * lists.height
    morning, evening, next_day = (
        lists.with_columns(time=datetime(2026, 6, 1, 9) + timedelta(hours=hours)) for hours in (0, 9, 24)
    )
    policy = home.base
    for count, parts in enumerate([[morning], [morning, evening], [morning, evening, next_day, next_day]], 1):
        policy = policy.updated(shown=pl.concat(parts))
        assert impressions(policy) == count * lists.height
    assert impressions(policy.updated(shown=next_day)) == 3 * lists.height


def test_strangers_impressions_count_and_add_no_user(home, shop):
    item = home.trials()["item_id"][0]
    strangers = on_top(item, [f"visitor-{number}" for number in range(3000)], False)
    later = home.base.updated(shown=pl.concat([log_of(home, shop), strangers], how="vertical_relaxed"))
    assert later.summary.users == home.summary.users
    assert later.trials().filter(item_id=item)["estimate"][0] < 0.3


def test_with_times_a_log_moves_the_clock_and_old_impressions_are_forgotten(timed_policy):
    lists = timed_policy.recommend(timed_policy.state.data.users.ids[:200]).select(SLOT)
    shown = timed_policy.base.updated(
        shown=lists.with_columns(time=datetime(2026, 6, 3, 12), clicked=pl.col("rank") == 2)
    )
    assert shown.summary.now == "2026-06-03 12:00"
    assert shown.summary.interactions == timed_policy.summary.interactions + 200
    assert shown.state.record.pairs.nnz == lists.height
    assert shown.updated(as_of=date(2028, 1, 1)).state.record.pairs.nnz == 0


def test_the_record_is_saved_and_the_command_writes_the_table(home, shop, command):
    home.save("policy")
    log = log_of(home, shop)
    log.with_columns(pl.col("clicked").replace_strict({True: "Yes", False: "no"})).write_csv("log.csv")
    assert command("update", "policy", "--shown", "log.csv")[0] == 0
    expected = home.updated(shown=log)
    assert_same_lists(fairshot.load("policy").recommend(), expected.recommend())
    assert_same_lists(fairshot.load("policy").base.recommend(), expected.base.recommend())
    assert "are waiting" in command("trials", "policy", "--out", "trials.parquet")[1]
    assert pl.read_parquet("trials.parquet").equals(expected.trials())
    item = expected.trials().filter(state="judged")["item_id"][0]
    assert "It is judged, with" in command("explain", "policy", "stranger", item)[1]


def test_a_bad_cell_in_a_log_is_named(home, write):
    log = write("user_id,item_id,rank,clicked\nann,book-00001,1,no\nann,book-00002,2,perhaps\n")
    with pytest.raises(FairshotError, match=r"row 3, column clicked: .*perhaps"):
        home.updated(shown=log)


def test_the_queue_by_hand():
    due = np.array([30.0, 30, 30])
    # The first is done for free in three rounds, and the others share five looks a round.
    assert queue_rounds(due, np.array([10, 0, 0]), np.array([9, 5, 0])) == pytest.approx(12, rel=0.05)
    assert queue_rounds(due, np.zeros(3), np.zeros(3)) == np.inf
    assert halving_budget(lambda strength: (40 / strength, 0.01 * strength**2), 1, 9, 40, 0.01) == pytest.approx(0.04)
    assert halving_budget(lambda strength: (39, 0.01 * strength), 1, 9, 40, 0.01) is None


def test_the_budget_that_fit_names_about_halves_the_queue(shop):
    def queue(max_loss):
        note = fairshot.fit(shop.interactions, items=shop.items, k=3, max_loss=max_loss).summary.notes[-1]
        return float(re.search(r"about (\d+) rounds", note)[1]), re.search(r"--max-loss (\S+)", note)

    rounds, advice = queue(1)
    assert queue(float(advice[1]))[0] == pytest.approx(rounds / 2, rel=0.3)


def test_a_refit_keeps_the_trials_and_what_was_counted(home, shop):
    log = log_of(home, shop)
    before = home.updated(shown=log)
    likes = pl.concat([shop.interactions.select(PAIR), log.filter("clicked").select(PAIR)])
    after = fairshot.fit(likes, items=shop.items, previous=before)
    open_trials = before.trials().filter(pl.col("state") != "judged").select("item_id", "impressions", "clicks")
    assert open_trials["clicks"].sum() > 0
    assert open_trials.join(after.trials(), on=open_trials.columns, how="anti").is_empty()
    assert impressions(after.updated(shown=log)) == log.height
