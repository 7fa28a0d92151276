import numpy as np
import polars as pl
import pytest
from scipy import sparse

import fairshot
from fairshot import FairshotError
from fairshot.data.inputs import Sources, read_inputs
from fairshot.io.reader import Reader
from fairshot.ranking.scorer import Product
from fairshot.workflows.generated import generate_shop
from fairshot.workflows.replay import World
from fairshot.workflows.studies.twix import rated_ndcg

SHOP = generate_shop(users=300, items=300)
LIKES = pl.concat([SHOP.interactions, SHOP.truth])


def test_a_simulation_reports_each_method_by_round_and_is_repeatable(tmp_path):
    options = {"items": SHOP.items, "rounds": 3, "seeds": 2, "k": 5, "max_loss": 10}
    first = fairshot.simulate(LIKES, out=tmp_path, **options)
    assert first.results.height == 4 * 2 * 3
    assert (first.results.group_by("method", "seed").agg(pl.col("clicks").diff().min())["clicks"] > 0).all()
    last = dict(first.results.filter(round=3).group_by("method").agg(pl.col("never_clicked").mean()).rows())
    assert last["opportunity"] < last["none"]
    assert (tmp_path / "report.html").read_text().count("<svg") == 5
    again = fairshot.simulate(LIKES, out=tmp_path, method=["none"], **options)
    assert again.results.equals(first.results.filter(method="none"))


def test_the_policy_learns_from_its_own_clicks_alone(monkeypatch):
    data = read_inputs(Reader(), Sources(LIKES, SHOP.items), ignore_columns=(), provider=None, quality=None).data
    world, real, checked = World.drawn(data, SHOP.items, 4, 0), fairshot.Policy.updated, []

    def updated(policy, feedback, **changes):
        listed = policy.recommend(feedback).join(LIKES, on=["user_id", "item_id"])
        checked.append(feedback.height and feedback.join(listed, on=["user_id", "item_id"], how="anti").is_empty())
        return real(policy, feedback=feedback, **changes)

    monkeypatch.setattr(fairshot.Policy, "updated", updated)
    history, catalogue = world.opening()
    assert not set(history["item_id"]) & set(SHOP.items.filter(world.arrivals >= 0)["item_id"])
    world.play(fairshot.fit(history, items=catalogue, method="none"))
    assert checked == [True] * 3


def test_ndcg_on_rated_items_by_hand():
    scorer = Product(np.ones((2, 1), np.float32), np.array([[9], [3], [2], [1]], np.float32))
    test = sparse.csr_array(np.array([[0, 1, 5, 3], [0, 0, 0, 0]], np.float32))
    assert rated_ndcg(scorer, test, 2) == pytest.approx((1 + 5 / np.log2(3)) / (5 + 3 / np.log2(3)))


@pytest.mark.parametrize("study", ["zhu2021", "twix"])
def test_a_study_with_no_data_says_what_is_missing(study, tmp_path):
    with pytest.raises(FairshotError, match=r"Nothing could be run.\n.* needs "):
        fairshot.reproduce(study, data=tmp_path, out=tmp_path / "out")
