import numpy as np
import polars as pl
import pytest
import reference
from hypothesis import given
from hypothesis import strategies as st

import fairshot
from fairshot import FairshotError
from fairshot.policy.serving import batch


def pairs(*rows):
    return pl.DataFrame(list(rows), ["user_id", "item_id"], orient="row")


@pytest.fixture(scope="module")
def small():
    """Ann prefers a, b, c; Bob c, b, a; Cy has no vector, and has met c, which is still new."""
    users = pl.DataFrame({"user_id": ["ann", "bob"], "x": [2, -1]})
    items = pl.DataFrame({"item_id": ["old", "a", "b", "c"], "x": [9, 3, 2, 1]})
    seen = pairs(("ann", "old"), ("bob", "old"), ("cy", "c"))
    return fairshot.fit(seen, user_vectors=users, item_vectors=items, pool="new", warm_after=2)


def test_lists_by_hand(small):
    assert "too little data" in small.summary.notes[-1]
    assert small.recommend(["bob"]).drop("fallback").rows() == [
        ("bob", "c", 1, -1),
        ("bob", "b", 2, -2),
        ("bob", "a", 3, -3),
    ]
    assert reference.as_dict(small.recommend(k=1)) == {"ann": ["a"], "bob": ["c"], "cy": ["a"]}


def test_a_fallback_is_marked_and_obeys_every_filter(small):
    lists = small.recommend(["ann", "cy", "new"], candidates=["a", "c"], exclude=pairs(("new", "a"), ("ann", "c")))
    assert lists.select("user_id", "item_id", "fallback").rows() == [
        ("ann", "a", False),
        ("cy", "a", True),
        ("new", "c", True),
    ]


def test_writing_counts_short_and_fallback_lists(small, tmp_path):
    served = small.write(tmp_path / "a.tsv", k=3, exclude=pairs(*(("ann", item) for item in "abc")))
    assert (served.users, served.rows, served.short_lists, served.fallback_lists) == (3, 5, 2, 1)
    assert pl.read_csv(tmp_path / "a.tsv", separator="\t")["user_id"].to_list() == ["bob"] * 3 + ["cy"] * 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"candidates": ["old"]}, "No candidate is in"),
        ({"k": 0}, "k must be from 1"),
        ({"exclude": pairs(("xann", "xa"))}, "no .* id in common"),
    ],
)
def test_a_request_that_cannot_be_met_is_refused(options, message, small):
    with pytest.raises(FairshotError, match=message):
        small.recommend(**options)


def test_filters_that_miss_the_pool_are_pointed_out(small):
    with pytest.warns(UserWarning, match="1 of the 2 candidates"):
        small.recommend(candidates=["a", "gone"])
    with pytest.warns(UserWarning, match="No row of"):
        small.recommend(exclude=pairs(("ann", "A")))


def test_blocks_join_up_and_another_k_is_pointed_out(policy, tmp_path, monkeypatch):
    with pytest.warns(UserWarning, match="planned for k = 10"):
        whole = policy.recommend(k=3)
    monkeypatch.setattr(batch, "_ROWS_A_BLOCK", 1)
    monkeypatch.setattr(batch, "_FEWEST_BLOCKS", 1)
    assert policy.write(tmp_path / "a.parquet", k=3).notes == ["Fairness was planned for k = 10, not 3."]
    assert pl.read_parquet(tmp_path / "a.parquet").equals(whole)


def test_a_tie_depends_on_the_ids_and_not_on_who_else_is_there():
    def lists(users, items):
        vectors = pl.DataFrame({"id": users, "x": 1}), pl.DataFrame({"id": ["old", *items], "x": 1})
        policy = fairshot.fit(pairs((users[-1], "old")), user_vectors=vectors[0], item_vectors=vectors[1], pool="new")
        return reference.as_dict(policy.recommend())

    few, many = lists(["y", "z"], "mnopqr"), lists(["a", "b", "y", "z"], "amnopqr")
    assert few["y"] != few["z"]
    assert all([item for item in many[user] if item != "a"] == few[user] for user in few)


@given(st.data())
def test_lists_are_full_and_hold_nothing_seen_excluded_or_repeated(data):
    users, items = data.draw(st.integers(1, 5)), data.draw(st.integers(1, 9))
    some_pairs = st.lists(st.tuples(st.integers(0, users - 1), st.integers(0, items - 1)), min_size=1)
    seen, excluded, k = data.draw(some_pairs), data.draw(some_pairs), data.draw(st.integers(1, 10))
    candidates = data.draw(st.sets(st.integers(0, items - 1), min_size=1))
    values = np.array(data.draw(st.lists(st.integers(-1, 1), min_size=items, max_size=items)))[:, None]
    with_ids = pl.DataFrame({"id": range(items), "vector": values})  # In an array, a first row of zeros is padding.
    policy = fairshot.fit(pairs(*seen), user_vectors=np.ones((users, 1)), item_vectors=with_ids, k=k)
    lists = reference.as_dict(policy.recommend(range(users + 1), candidates=candidates, exclude=pairs(*excluded)))
    for user in range(users + 1):
        eligible = {item for item in candidates if (user, item) not in seen + excluded}
        assert set(lists.get(user, [])) <= eligible
        assert len(set(lists.get(user, []))) == len(lists.get(user, [])) == min(k, len(eligible))
