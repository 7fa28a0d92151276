import json

import numpy as np
import polars as pl
import pytest
import reference
from hypothesis import assume, given
from hypothesis import strategies as st

import fairshot
from fairshot import FairshotError
from fairshot.reports.page import render

USERS, ITEMS = st.sampled_from("uvwxyz"), st.integers(0, 24).map(str)


def audit(lists, truth, **options):
    listed = [(user, item, rank) for user, items in lists.items() for rank, item in enumerate(items, 1)]
    matches = [(user, item) for user, items in truth.items() for item in items]
    return fairshot.audit(
        pl.DataFrame(listed, ["user_id", "item_id", "rank"], orient="row"),
        truth=pl.DataFrame(matches, ["user_id", "item_id"], orient="row"),
        **options,
    )


@given(
    lists=st.dictionaries(USERS, st.lists(ITEMS, min_size=8, unique=True), min_size=3),
    truth=st.dictionaries(USERS, st.sets(ITEMS, min_size=2), min_size=4),
)
def test_figures_equal_the_slow_reference(lists, truth):
    assume(set().union(*lists.values()) & set().union(*truth.values()))
    result = audit(lists, truth)
    for cutoff, suffix in ((5, "@5"), (15, "@15"), (100, "")):
        values = reference.mdg(lists, truth, cutoff)
        assert result[f"ndcg@{cutoff}"] == pytest.approx(reference.ndcg(lists, truth, cutoff))
        assert result[f"mdg_all{suffix}"] == pytest.approx(np.mean(values))
        assert result[f"mdg_min20{suffix}"] == pytest.approx(np.mean(values[: max(1, len(values) // 5)]))
    assert all(0 <= low <= high <= 1 + 1e-9 for low, high in result.intervals.values())


def test_groups_by_hand():
    items = pl.DataFrame({"item_id": ["a", "b", "c"], "Genre": ["Drama|War", "Drama", "Folk"]})
    result = audit({"u": "acb", "v": "ca"}, {"u": "ab", "w": "c"}, items=items, group="genre")
    assert {name: group.figures["mdg_all"] for name, group in result.groups.items()} == {
        "Drama": 0.75,
        "Folk": 0,
        "War": 1,
    }
    assert result.groups["Drama"].figures["ndcg@5"] == pytest.approx(1.5 / 1.63093)
    assert json.loads(result.to_json())["mdg_min_group"] == 0
    assert result.counts["matched_users_without_a_list"] == 1


def test_ids_that_do_not_join_are_an_error_and_not_zeros():
    with pytest.raises(FairshotError, match=r"no item id in common.*'a'.*'A'"):
        audit({"u": "a"}, {"u": "A"})


def test_the_page_shows_users_text_as_text(policy):
    page = render(policy.summary.model_copy(update={"columns": {"<img src=x>": "text"}}), [])
    assert "&lt;img src=x&gt;" in page
    assert "<img" not in page
    assert "By expectation, with no later matches" in page
