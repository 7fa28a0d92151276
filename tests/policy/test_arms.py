import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reference import assert_same_lists

from fairshot import FairshotError
from fairshot.policy.serving.arms import arm_positions, in_control


def test_positions_never_change():
    # From: printf ':42' | sha256sum, and the same for 'june:reader-1'.
    assert arm_positions(["42", " 42 ", "42.0"], "").tolist() == [100 * 0x537087E4 / 2**32] * 3
    assert arm_positions(["reader-1"], "june").tolist() == [100 * 0x837C3DCB / 2**32]


def test_the_share_is_the_one_asked_for_and_salts_are_independent():
    first, second = (in_control(map(str, range(40_000)), 10, salt) for salt in "ab")
    assert [first.mean(), second[first].mean()] == pytest.approx([0.1, 0.1], abs=0.015)


@given(st.lists(st.text()), st.floats(0, 100), st.text())
def test_an_arm_depends_on_nobody_else_and_a_larger_control_arm_keeps_its_users(ids, percent, salt):
    control = in_control(ids, percent, salt)
    assert control.tolist() == [in_control([id_], percent, salt)[0] for id_ in ids]
    assert not (in_control(ids, percent / 2, salt) & ~control).any()
    assert in_control(ids, 100, salt).all()


def test_each_arm_gets_its_own_lists_under_the_same_filters(policy):
    users = [*policy.state.data.users.ids.head(80), *(f"stranger {number}" for number in range(10))]
    filters = {
        "candidates": policy.state.pool.ids.head(11),
        "exclude": pl.DataFrame({"user_id": users, "item_id": np.resize(policy.state.pool.ids[:7], len(users))}),
    }
    for options in {}, filters:
        lists = policy.recommend(users, control=30, **options)
        control = in_control(lists["user_id"], 30, "")
        assert lists["arm"].to_list() == np.where(control, "control", "fair").tolist()
        for arm, own in ("control", policy.base), ("fair", policy):
            rows = lists.filter(arm=arm)
            assert_same_lists(rows, own.recommend(rows["user_id"].unique(), **options))
    with pytest.warns(UserWarning, match="the two arms do not differ"):
        policy.base.recommend(users, control=30)
    assert "arm" not in policy.recommend(users)
    assert policy.recommend(users, control=0)["arm"].unique().to_list() == ["fair"]


@pytest.mark.parametrize("percent", [-1, 101, float("nan"), "10%"])
def test_an_impossible_share_is_refused(percent, policy):
    with pytest.raises(FairshotError, match="from 0 to 100"):
        policy.recommend(control=percent)
