"""Policies saved by 0.1.0 (commit 306a8fa), each beside the lists that it gave then.

They were fitted on `generate_shop(users=300, items=200, seed=1)`. Never save them again with later code.
"""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from needs import need

import fairshot

SAVED = sorted((Path(__file__).parent / "saved" / "v1").iterdir())
USERS = ["reader-00001", "reader-00002", "reader-00003", "reader-00007", "stranger"]
NEURAL = "heater", "dropoutnet", "deepmusic"
EVERY_ITEM = 1000

pytestmark = [
    pytest.mark.parametrize("folder", SAVED, ids=lambda folder: folder.name),
    pytest.mark.filterwarnings("ignore::UserWarning"),  # Of the stranger.
]


def assert_lists_as_saved(policy, folder):
    for found, name in (policy.recommend(USERS), "lists.csv"), (policy.base.recommend(USERS), "base.csv"):
        saved = pl.read_csv(folder / name)
        assert found.drop("score").rows() == saved.drop("score").rows()
        np.testing.assert_allclose(found["score"], saved["score"], rtol=1e-5, atol=1e-5)


def listed(policy, user):
    return policy.recommend([user], k=EVERY_ITEM)["item_id"].to_list()


def new_item(summary, reader):
    """The arguments of an update that brings the item `fresh`, in the way that this kind of policy takes one."""
    if summary.model == "vectors":
        return {"item_vectors": pl.DataFrame({"item_id": ["fresh"], "vector": [[0.1] * 6]})}
    if summary.columns:
        row = {"item_id": "fresh", "genres": "Crime", "written": 2026, "author": "Author 1"}
        return {"items": pl.DataFrame([row]).select("item_id", *summary.columns)}
    return {"feedback": pl.DataFrame({"user_id": [reader], "item_id": ["fresh"]})}


def test_it_gives_the_lists_that_it_gave(folder):
    policy = fairshot.load(folder / "policy")
    assert [policy.summary.model, policy.summary.method] == folder.name.split("-")[:2]
    assert_lists_as_saved(policy, folder)


def test_it_gives_them_still_when_saved_again(folder, tmp_path):
    fairshot.load(folder / "policy").save(tmp_path / "policy")
    assert_lists_as_saved(fairshot.load(tmp_path / "policy"), folder)


def test_it_takes_an_update(folder, tmp_path):
    policy = fairshot.load(folder / "policy")
    if policy.summary.model in NEURAL:
        need("torch")
    user, other = USERS[:2]
    retired, bought = listed(policy, user)[:2]

    later = policy.updated(retire=[retired], feedback=pl.DataFrame({"user_id": [user], "item_id": [bought]}))
    takes_items = policy.summary.model != "scores"  # Only the scored pairs are ever listed.
    if takes_items:
        later = later.updated(**new_item(policy.summary, other))
    later.save(tmp_path / "policy")
    later = fairshot.load(tmp_path / "policy")

    assert set(listed(later, user)) - {"fresh"} == set(listed(policy, user)) - {retired, bought}
    assert ("fresh" in listed(later, user)) == takes_items
    assert retired not in later.recommend()["item_id"]
    assert later.summary.repaired == policy.summary.repaired
