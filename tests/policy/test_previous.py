import json
from datetime import timedelta
from pathlib import Path

import polars as pl
import pytest

import fairshot
from fairshot import FairshotError
from fairshot.methods import Opportunity
from fairshot.models import KNN
from fairshot.policy.previous import recipe_of
from fairshot.workflows.generated import generate_shop

SHOP = generate_shop(users=300, items=200, seed=1)
QUICK = {"items": SHOP.items, "pool": "new", "k": 5, "model": KNN(neighbours=7), "method": "none"}
SAVED = Path(__file__).parents[1] / "release" / "saved" / "v1"


@pytest.fixture(scope="module")
def old():
    return fairshot.fit(SHOP.interactions, salt="june", **QUICK)


def test_the_command_keeps_options_unless_they_are_given_even_at_their_default(command):
    SHOP.interactions.rename({"user_id": "who"}).write_csv("likes.csv")
    SHOP.items.write_csv("items.csv")

    def fit(flags):
        return json.loads(command("fit", "likes.csv", "--items", "items.csv", "--json", *flags.split())[1])

    first = fit(
        "--out a --user-column who --pool new -k 5 --max-loss 4 --ignore-column pages --salt june "
        "--model knn --set neighbours=7 --set sharpen=false"
    )
    second = fit("--previous a --out b")
    assert second | {"read": []} == first | {"read": []}
    assert fairshot.load("b").recommend(control=50).equals(fairshot.load("a").recommend(control=50))
    third = fit("--previous b --out b -k 20 --set neighbours=9")
    assert (third["k"], third["max_loss"], third["settings"]["neighbours"]) == (20, 4, 9)
    assert third["settings"]["sharpen"] is False
    assert fit("--previous b --out b --method none")["settings"] == {"neighbours": 9}
    Path("gone.csv").write_text(f"item_id\n{fairshot.load('b').state.pool.ids[0]}\n")
    updated = json.loads(command("update", "b", "--retire", "gone.csv", "--json", "--quiet")[1])
    assert (updated["updates"], updated["pool_items"], updated["salt"]) == (1, first["pool_items"] - 1, "june")


@pytest.mark.filterwarnings("ignore:.*arms do not differ")
def test_an_object_keeps_the_settings_that_it_was_given_and_a_new_salt_moves_users(old):
    same, salted = (fairshot.fit(SHOP.interactions, items=SHOP.items, previous=old, salt=salt) for salt in (None, "x"))
    assert same.summary.settings == {"neighbours": 7}
    assert same.recommend(control=50).equals(old.recommend(control=50))
    assert not salted.recommend(control=50)["arm"].equals(old.recommend(control=50)["arm"])


def test_a_retired_item_stays_retired_even_after_a_night_out_of_the_catalogue(old):
    gone = old.recommend()["item_id"][0]
    policy = old.updated(retire=[gone])
    for items in SHOP.items, SHOP.items.filter(pl.col("item_id") != gone), SHOP.items:
        policy = fairshot.fit(SHOP.interactions, items=items, previous=policy)
        assert policy.summary.pool_items == old.summary.pool_items - 1
        assert gone not in policy.recommend()["item_id"]
        assert gone not in policy.updated(items=SHOP.items).recommend()["item_id"]
    restored = fairshot.fit(SHOP.interactions, items=SHOP.items, previous=policy.updated(restore=[gone]))
    assert gone in restored.recommend()["item_id"]


def test_a_table_that_is_left_out_is_refused(old):
    with pytest.raises(FairshotError, match=r"fitted with --items.*give it again"):
        fairshot.fit(SHOP.interactions, previous=old)


def test_a_recipe_names_no_file_and_no_moment(tmp_path):
    options = {"items": "a.csv", "semantic": str(tmp_path), "as_of": "2026-01-01", "threads": 2, "provider": None}
    recipe = recipe_of(options | {"horizon": timedelta(hours=36), "method": Opportunity(sharpen=False)})
    assert (recipe.inputs, recipe.options) == (["items", "semantic"], {"horizon": 1.5, "method": {"sharpen": False}})


def test_a_policy_from_the_first_release_can_be_the_previous_one():
    before = fairshot.load(folder := SAVED / "content-opportunity-provider" / "policy").summary
    after = fairshot.fit(SHOP.interactions, items=SHOP.items, previous=folder).summary
    kept = {"model", "method", "pool", "k", "max_loss", "provider"}
    assert after.model_dump(include=kept) == before.model_dump(include=kept)
    assert "no record of its options" in after.read[0]
