import numpy as np
import polars as pl
import pytest
from scipy import sparse

import fairshot
from fairshot import FairshotError
from fairshot.data.inputs import Sources, read_inputs
from fairshot.io.reader import Reader
from fairshot.policy.options import Options
from fairshot.ranking.scorer import Product
from fairshot.workflows.controls import CONTROLS
from fairshot.workflows.generated import generate_shop
from fairshot.workflows.replay import Updated, World
from fairshot.workflows.simulate import recommenders
from fairshot.workflows.studies.twix import rated_ndcg

SHOP = generate_shop(users=300, items=300)
LIKES = pl.concat([SHOP.interactions, SHOP.truth])


def world_of(rounds, arrivals=1, fade=0):
    data = read_inputs(Reader(), Sources(LIKES, SHOP.items), provider=None, quality=None).data
    return World.drawn(data, SHOP.items, rounds, 0, arrivals, fade)


def test_a_simulation_reports_each_method_and_control_by_round_and_is_repeatable(tmp_path):
    options = {"items": SHOP.items, "rounds": 3, "seeds": 2, "k": 5}
    first = fairshot.simulate(LIKES, out=tmp_path, budget=[10], **options)
    last = dict(first.results.filter(round=3).group_by("method").agg(pl.col("never_clicked").mean()).rows())
    assert set(last) == {"none", "gen", "opportunity", "opportunity at 10%", "exposure", *CONTROLS}
    assert first.results.height == len(last) * 2 * 3
    assert (first.results.group_by("method", "seed").agg(pl.col("clicks").diff().min())["clicks"] > 0).all()
    assert last["opportunity at 10%"] < last["opportunity"] < last["none"]
    assert last["random slots"] < last["greedy"]
    assert (tmp_path / "figures" / "clicks-against-new-items-never-clicked.svg").exists()
    again = fairshot.simulate(LIKES, out=tmp_path, method=["none"], **options)
    assert again.results.equals(first.results.filter(pl.col("method").is_in(["none", *CONTROLS])))


def test_the_policy_learns_from_its_own_clicks_alone():
    world = world_of(4, arrivals=2)
    history, catalogue = world.opening()
    assert not set(history["item_id"]) & set(SHOP.items.filter(world.arrivals >= 0)["item_id"])
    played = Updated(world, fairshot.fit(history, items=catalogue, method="none"))
    clicks = world.play(played)["clicks"][-2]
    state = played.policy.state
    assert state.data.likes.nnz - history.height == clicks == state.record.clicks(state.data.likes).sum()


@pytest.mark.parametrize("name", CONTROLS)
def test_a_control_lists_only_what_has_arrived_and_is_not_yet_liked(name):
    world = world_of(3, arrivals=3)
    control = dict(recommenders(world, Options(k=5), None, {}))[name]
    visitors = np.arange(len(world.data.users))
    liked = world.known.toarray() > 0
    for round_ in range(2):
        lists = control.lists(visitors, round_)
        assert (world.arrivals[lists] <= round_).all()
        assert not liked[visitors[:, None], lists].any()
        assert (np.diff(np.sort(lists)) > 0).all()
        liked[visitors, lists[:, 0]] = True
        control.learn(visitors, lists, np.arange(5) == np.zeros((len(lists), 1)), round_)


def test_items_that_fade_draw_fewer_clicks():
    worlds = world_of(4), world_of(4, fade=0.5)
    steady, fading = (world.play(next(recommenders(world, Options(), None, {}))[1])["clicks"] for world in worlds)
    assert fading[0] == steady[0]
    assert fading[-1] - fading[0] < 0.5 * (steady[-1] - steady[0])


def test_ndcg_on_rated_items_by_hand():
    scorer = Product(np.ones((2, 1), np.float32), np.array([[9], [3], [2], [1]], np.float32))
    test = sparse.csr_array(np.array([[0, 1, 5, 3], [0, 0, 0, 0]], np.float32))
    assert rated_ndcg(scorer, test, 2) == pytest.approx((1 + 5 / np.log2(3)) / (5 + 3 / np.log2(3)))


@pytest.mark.parametrize("study", ["zhu2021", "twix"])
def test_a_study_with_no_data_says_what_is_missing(study, tmp_path):
    with pytest.raises(FairshotError, match=r"Nothing could be run.\n.* needs "):
        fairshot.reproduce(study, data=tmp_path, out=tmp_path / "out")
