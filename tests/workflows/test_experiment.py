import itertools
import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from manual import ROOT, examples, run_examples
from scipy import sparse, stats

import fairshot
from fairshot import FairshotError
from fairshot.policy.serving.arms import in_control
from fairshot.workflows.experiment.effects import effects, mean_of, reach_of, users_to_tell

BY_HAND = """user_id,item_id,rank,arm,clicked,new
c1,old,1,control,1,0
c1,n1,3,control,1,1
c2,old,1,control,0,0
f1,n1,1,fair,1,1
f1,n2,3,fair,1,1
f2,n1,1,fair,1,1
f2,old,3,fair,1,0
f3,old,1,fair,2,0
f4,n3,1,fair,0,1
"""


def clicks_log(control_clicks, fair_clicks):
    clicks = [*control_clicks, *fair_clicks]
    arms = ["control"] * len(control_clicks) + ["fair"] * len(fair_clicks)
    return pl.DataFrame({"user_id": range(len(clicks)), "item_id": "a", "arm": arms, "clicked": clicks})


def test_figures_by_hand(command, write):
    found = json.loads(command("experiment", write(BY_HAND), "--json")[1])
    # Of the six pairs of fair users, three hold f1 and reach 2 items, two more hold f2 and reach 1, and one reaches 0.
    expected = {
        "clicks_per_user": (2 / 2, 6 / 4),
        "new_clicks_per_user": (1 / 2, 3 / 4),
        "new_exposure_per_user": (0.5 / 2, 3.5 / 4),
        "new_items_reached": (1, 8 / 6),
    }
    for name, (control, fair) in expected.items():
        low, high = found[name].pop("interval")
        assert found[name] == pytest.approx({"control": control, "fair": fair, "change": fair / control - 1})
        assert low < fair / control - 1 < high
    assert (found["users"], found["verdict"]) == ({"control": 2, "fair": 4}, "too_early")


def test_with_an_unknown_rank_every_slot_counts_alike(write):
    result = fairshot.experiment(write(BY_HAND.replace("c2,old,1", "c2,old,")))
    exposure = result.figures["new_exposure_per_user"]
    assert (exposure.control, exposure.fair, "counts every slot alike" in result.notes[0]) == (1 / 2, 4 / 4, True)


@given(st.lists(st.lists(st.booleans(), min_size=4, max_size=4), min_size=4, max_size=8), st.data())
def test_reach_is_the_mean_over_every_group_of_the_smaller_arms_size(rows, data):
    clicked = np.array(rows)
    size = data.draw(st.integers(2, len(rows) - 2))
    control = np.arange(len(rows)) < size
    equal = min(size, len(rows) - size)
    found = reach_of(sparse.csr_array(clicked.astype(np.float32)))(control[None] * 1.0, size)
    for figure, arm in zip(found, (clicked[control], clicked[~control]), strict=True):
        reaches = [np.any(group, axis=0).sum() for group in itertools.combinations(arm, equal)]
        assert figure.value[0] == pytest.approx(np.mean(reaches))


def test_with_many_like_users_the_interval_is_the_normal_one():
    # Each arm has a variance of 1 and 2,000 users: the log ratio's error is sqrt(1/2000/25 + 1/2000/16).
    result = fairshot.experiment(clicks_log([4, 6] * 1000 + [0], [3, 5] * 1000 + [0]))
    expected = 0.8 * np.exp(np.array([-1.96, 1.96]) * np.sqrt(1 / 50_000 + 1 / 32_000)) - 1
    assert result.figures["clicks_per_user"].interval == pytest.approx(expected, abs=0.0012)


def test_a_a_intervals_cover_zero_with_a_small_arm_and_very_unequal_users():
    generator = np.random.default_rng(0)
    covered = []
    for seed in range(200):
        control = np.arange(400) < 40
        clicks = generator.poisson(np.outer(generator.lognormal(0, 1.5, 400), generator.lognormal(-5, 1, 60)))
        measures = {"mean": mean_of(clicks.sum(axis=1) * 1.0), "reach": reach_of(sparse.csr_array(clicks > 0))}
        intervals = [effect.interval for effect in effects(measures, control, seed).values()]
        covered.append([low <= 0 and (high is None or high >= 0) for low, high in intervals])
    assert all(0.92 <= share <= 0.98 for share in np.mean(covered, axis=0))


def test_a_loss_of_a_tenth_is_found_at_the_size_that_was_asked_for():
    generator = np.random.default_rng(0)

    def traffic(users, change):
        control = np.arange(users) % 2 == 0
        return generator.poisson(generator.lognormal(4, 0.3, users) * np.where(control, 1, 1 + change)) * 1.0, control

    found = []
    for seed in range(200):
        clicks, control = traffic(users_to_tell(-0.1, -0.01, *traffic(500, 0), 0.5), -0.1)
        found.append(effects({"": mean_of(clicks)}, control, seed)[""].interval[1] < -0.01)
    assert 0.8 <= np.mean(found) <= 0.95


def test_the_size_by_hand():
    # Every user is a whole mean from their arm's mean: 200/198 × ((1.960 + 1.036) / log(.99/.9))² / (.5 × .5).
    needed = fairshot.experiment(clicks_log([0, 2] * 50, [0, 2] * 50)).needed["loss"]
    assert (needed.users, needed.more_users) == (3994, 3794)


@pytest.mark.parametrize(
    ("fair", "options", "ending"),
    [
        ([0, 11] * 2000, {}, "The cost is within the budget of 1%."),
        ([0, 8] * 2000, {}, "The cost is over the budget of 1%."),
        ([0, 8] * 2000, {"max_loss": 30}, "The cost is within the budget of 30%."),
        ([0, 10] * 2000, {}, "It is too early to say whether the cost is within the budget of 1%."),
        ([0, 0] * 2000, {}, "The cost is over the budget of 1%."),
        ([50] * 29, {}, "It is too early to say whether the cost is within the budget of 1%."),
        ([0, 11] * 2000, {"control": 45}, "Check the logging first."),
    ],
)
def test_it_ends_in_a_verdict(fair, options, ending):
    assert str(fairshot.experiment(clicks_log([0, 10] * 2000, fair), **options)).endswith(ending)


def test_an_arm_with_no_click_gives_no_infinite_figure():
    one, neither = (json.loads(fairshot.experiment(clicks_log([0] * 50, [n] * 50)).to_json()) for n in (3, 0))
    assert (one["clicks_per_user"]["change"], one["clicks_per_user"]["interval"][1]) == (None, None)
    assert one["clicks_per_user"]["interval"][0] > 5
    assert (neither["verdict"], neither["needed"]["loss"]["users"]) == ("too_early", None)


def test_lost_rows_are_found_with_no_plan_given():
    control = in_control(map(str, range(4000)), 10, "")
    log = pl.DataFrame({"user_id": range(4000), "item_id": "a", "arm": np.where(control, "control", "fair")})
    log = log.with_columns(clicked=pl.col("user_id") % 2)
    split = fairshot.experiment(log).split
    assert (split.planned, split.ok) == (0.1, True)
    assert split.p_value == pytest.approx(stats.binomtest(control.sum(), 4000, 0.1).pvalue, abs=0.03)
    assert (
        fairshot.experiment(log.filter((pl.col("arm") == "fair") | (pl.col("user_id") > 1200))).verdict == "bad_split"
    )
    assert fairshot.experiment(log.with_columns(pl.col("arm").reverse())).split.ok is None


def test_a_few_users_in_both_arms_are_left_out():
    log = clicks_log([0, 1] * 50, [0, 1] * 50)
    result = fairshot.experiment(pl.concat([log, log.head(1).with_columns(arm=pl.lit("fair"))]))
    assert result.users == {"control": 99, "fair": 100}
    assert "both arms, and are left out: 1" in result.notes[0]


def test_an_item_that_the_experiments_own_click_made_warm_still_counts_as_new(policy):
    log = policy.recommend(policy.state.data.users.ids.head(40), control=50).with_columns(clicked=pl.col("rank") == 1)
    later = policy.updated(feedback=log.filter("clicked").select("user_id", "item_id"))
    result = fairshot.experiment(log, policy=later)
    assert result.figures == fairshot.experiment(log, policy=policy).figures
    assert result.figures["new_clicks_per_user"].fair == 1


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("f3,old,1,fair,2", "f3,old,1,B,2", "row 9, column arm: expected control or fair, but found 'B'"),
        ("f3,old,1,fair,2", "f3,old,1,fair,maybe", "row 9, column clicked: .* 'maybe'"),
        ("f3,old,1,fair,2", "f3,old,1,fair,0.4", "row 9, column clicked: expected 0 or 1"),
        ("f3,old,1,", "f3,old,-1,", "row 9, column rank"),
        ("f3,old", "c1,old", "row 9, column arm: user 'c1' was in the other arm in row 2"),
        (",control,", ",fair,", "no user in the control arm"),
        (",clicked", ",seen", "no clicked column"),
        (",0,", ",1,", "is a click"),
    ],
)
def test_a_bad_log_is_refused_at_its_cell(old, new, message, write):
    with pytest.raises(FairshotError, match=f"table.csv.*{message}"):
        fairshot.experiment(write(BY_HAND.replace(old, new)))


def test_the_report_keeps_text_as_text_and_overwrites_no_input(write, tmp_path):
    log = write(BY_HAND, "<b>log.csv")
    fairshot.experiment(log, report=tmp_path / "page.html")
    assert "&lt;b&gt;log.csv has 9 rows and 8 clicks" in (tmp_path / "page.html").read_text()
    with pytest.raises(FairshotError, match="overwrite the input"):
        fairshot.experiment(log, report=log)


def test_the_tutorial_runs(command, timed_shop):
    (folder := Path("fairshot-demo/generated")).mkdir(parents=True)
    for name, table in vars(timed_shop).items():  # As the demo leaves them, from a smaller shop.
        table.write_csv(folder / f"{name}.csv", datetime_format="%F %T")
    run_examples(examples(ROOT / "docs" / "launch.md"), command)
    result = fairshot.experiment("log.csv", policy="at-launch")
    assert (result.split.planned, result.split.ok, result.max_loss) == (0.5, True, 5)
    assert result.figures["new_items_reached"].interval[0] > 0
    assert str(result) in Path("experiment.html").read_text()
    assert fairshot.load("shop").summary.updates == 3  # The refit was rolled back.
