from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.special import expit

import fairshot
from fairshot.methods import Budget, Pool, Task, Traffic, Validation
from fairshot.methods.opportunity import Floor
from fairshot.metrics.hits import discount
from fairshot.metrics.ndcg import ideal_dcg
from fairshot.models import TrainingSet
from fairshot.pricing import candidates, kernels, prices
from fairshot.pricing.budget import CostModel
from fairshot.pricing.calibration import Standardiser, calibrate
from fairshot.pricing.forecast import Forecast, Outcome
from fairshot.pricing.newcomers import newcomer_scorer, worst_loss
from fairshot.pricing.outliers import Tempering
from fairshot.pricing.prices import CommonScale
from fairshot.pricing.search import Attempt, strongest_allowed
from fairshot.pricing.solver import DualSolver
from fairshot.ranking.engine import rank
from fairshot.ranking.scorer import Product

USERS, ITEMS, K = 2000, 200, 10
EVERYONE = np.arange(USERS)
DISCOUNTS = discount(np.arange(1, K + 1))


@pytest.fixture(scope="module")
def world():
    """Users whose true chances are known, taken through calibration to a forecast."""
    rng = np.random.default_rng(0)
    base = Product(np.column_stack([rng.normal(0, 0.6, (USERS, 4)), np.ones(USERS)]), rng.normal(0, 0.8, (ITEMS, 5)))
    truth = expit(base.table(EVERYONE) - 3.5)
    likes = sparse.csr_array((rng.random(truth.shape) < truth).astype(np.float32))
    nothing = sparse.csr_array(base.shape, dtype=np.float32)
    training = TrainingSet(nothing, nothing, np.arange(0), None, np.zeros(ITEMS), False, K, 0)
    pool = Pool(np.arange(ITEMS), np.ones(ITEMS, bool), np.zeros(ITEMS))
    traffic = Traffic(EVERYONE.astype(np.uint64), np.zeros(USERS), np.ones(USERS))
    task = Task(base, base.average_user(EVERYONE), training, pool, traffic, (5, K))
    standard = Standardiser.of(base, task)(base, task)
    calibrator, _ = calibrate(base, Validation(task, likes, None, False))
    chances = calibrator.chances(standard)(standard.scorer.table(EVERYONE), EVERYONE[:, None], np.arange(ITEMS))
    scale, users = CommonScale.of(base, task, calibrator, multiplied=True, leaning=False)
    users = replace(users, groups=EVERYONE % 5)
    forecast = Forecast(users, task)
    return SimpleNamespace(**locals(), mdg=lambda outcome: outcome.gains / chances.sum(axis=0))


def solved(world, floor, group_use=lambda _: np.zeros(5)):
    return DualSolver(world.forecast, Floor(world.forecast), world.scale.no_prices()).solve(floor, group_use)


def test_calibration_recovers_the_true_chances(world):
    assert world.chances.mean() == pytest.approx(world.truth.mean(), rel=0.03)
    assert np.corrcoef(world.chances.ravel(), world.truth.ravel())[0, 1] > 0.98


def test_chances_rise_with_the_score_for_every_user(world):
    scores = np.tile(np.linspace(-4, 6, 50, dtype=np.float32), (USERS, 1))
    assert (np.diff(world.users.chances(scores, EVERYONE[:, None])) > 0).all()


def test_no_prices_means_the_same_lists(world):
    scorer = world.users.priced(world.scale.no_prices())
    assert np.mean(rank(scorer, K).columns == rank(world.base, K).columns) > 0.9999
    np.testing.assert_allclose(
        world.mdg(world.forecast.free), world.mdg(world.forecast.of_scorer(world.base)), atol=1e-4
    )


@pytest.mark.parametrize("reach", [2, 1], ids=["usual", "too few candidates"])
def test_a_solution_has_the_outcome_of_the_lists_that_are_served(reach, world, monkeypatch):
    monkeypatch.setattr(candidates, "REACH", reach)
    monkeypatch.setattr(world.forecast, "list_length", reach * K + 8)
    solution = solved(world, 0.5)
    lists = rank(world.users.priced(solution.prices), K).columns
    gains = np.take_along_axis(world.chances, lists, axis=1) * DISCOUNTS
    np.testing.assert_allclose(solution.outcome.gains, np.bincount(lists.ravel(), gains.ravel(), ITEMS), atol=0.02)
    at_5, at_k = (gains[:, :cutoff].sum(axis=1) / ideal_dcg(world.users.matches + 1, cutoff) for cutoff in (5, K))
    by_measure = np.r_[at_5.sum(), at_k.sum(), np.bincount(EVERYONE % 5, at_k)] / -np.expm1(-world.users.matches).sum()
    np.testing.assert_allclose(solution.outcome.accuracy, np.insert(by_measure, 2, gains.sum()), rtol=1e-3)


def test_prices_lift_the_buried_items_to_the_floor_and_no_others(world):
    solution, free = solved(world, 0.5), world.mdg(world.forecast.free)
    floor = 0.5 * free.mean()
    assert np.quantile(free, 0.1) < 0.1 * floor
    assert np.quantile(world.mdg(solution.outcome), 0.05) > 0.35 * floor
    assert solution.prices.items.min() == 0
    assert world.mdg(solution.outcome)[solution.prices.items > 0].max() < 1.2 * floor


def test_a_fifth_that_would_lose_too_much_is_spared_and_the_others_are_not(world):
    def losses(outcome):
        return outcome.loss(world.forecast.free)[-5:]

    limits = losses(solved(world, 0.7).outcome) * [3, 3, 3, 3, 0.6]
    solution = solved(world, 0.7, lambda outcome: losses(outcome) / limits)
    assert (solution.prices.spared > 0).tolist() == [False, False, False, False, True]
    assert 0.8 < losses(solution.outcome)[-1] / limits[-1] <= 1


@given(scale=st.floats(0.05, 50), power=st.floats(0.7, 3), expected=st.floats(1, 2.5))
def test_the_search_ends_just_inside_the_budget(scale, power, expected):
    def attempt(strength):
        return Attempt(strength, None, scale * strength**power)

    best, made = strongest_allowed(attempt, attempt(0), 1, 1000, expected)
    assert 0.85 < best.used <= 1
    assert len(made) <= 10


def test_a_strength_that_leaves_more_unfairness_is_not_taken():
    def attempt(strength):
        return Attempt(strength, None, strength / 100, unfairness=abs(strength - 2))

    assert strongest_allowed(attempt, attempt(0), 1, 100, 2)[0].strength == 2
    assert (
        strongest_allowed(lambda strength: Attempt(strength, None, 0, 1), Attempt(0, None, 0), 1, 9, 2)[0].strength == 0
    )


def outcome(*parts):
    """Of new items with these parts in every measure."""
    by_item = np.tile(np.array(parts)[:, None], 7)
    return Outcome(None, None, None, by_item, np.ones(len(parts), bool))


def test_the_budget_by_hand():
    # The cost is 2%, and its noise 0.1 × hypot(.03, .01) = 0.32%. A gain of 2% leaves −0.04%, and −0.56% with margin.
    free, priced, costs = outcome(0.6, 0.4), outcome(0.57, 0.41), CostModel(gain=0.02, item_error=0.1)
    assert costs.used(Budget(0.0057), free, priced).max() < 1
    assert costs.used(Budget(0.0055), free, priced).max() > 1
    assert replace(costs, gain_error=0.003).used(Budget(0.0057), free, priced).max() > 1


def test_whom_the_budget_protects():
    free, priced = outcome(1.0), outcome(0.97)
    assert CostModel().used(Budget(0.01), free, priced) == pytest.approx([3, 3, 1, 1, 1, 1, 1])
    assert CostModel().used(Budget(0.01, "mean"), free, priced) == pytest.approx([3, 0, 0, 0, 0, 0, 0])


def test_a_measured_cost_corrects_the_forecast_unless_it_is_noise():
    free, priced = outcome(0.5, 0.5), outcome(0.49, 0.5)
    assert CostModel().corrected(free, priced, 0.02, 0, False).bias == pytest.approx(1)
    assert CostModel().corrected(free, priced, 0.02, 0.05, False).bias == pytest.approx(0, abs=0.02)
    assert CostModel().corrected(free, priced, 0.007, 0, False).bias == pytest.approx(-0.3)
    assert CostModel().corrected(free, priced, 0.007, 0, True).bias == pytest.approx(0)


@pytest.mark.parametrize("forecast", [0.0001, 0, -0.02])
def test_a_clear_loss_counts_though_none_was_forecast(forecast):
    free, priced = outcome(0.5, 0.5), outcome(0.4, 0.6 - forecast)
    assert CostModel().corrected(free, priced, 0.05, 0.005, False).cost(free, priced).min() >= 0.04 - 1e-9


def test_the_worst_loss_of_newcomers_by_hand():
    # One of two lists drops its third item: 0.25 of 1 + 0.631 + 0.5. Swapping the first two can cost 0.369 / 2.
    assert worst_loss(np.array([[1, 2, 3], [1, 2, np.inf]]), (3,)) == pytest.approx(0.25 / 2.1309, rel=1e-4)
    assert worst_loss(np.array([[1, 2, 3], [2, 1, 3]]), (3,)) == pytest.approx(0.3691 / 2, rel=1e-3)


@pytest.mark.parametrize("max_loss", [0.01, 0.08])
def test_newcomers_keep_their_budget_whatever_they_like_and_share_the_promoted_items_out(max_loss, world):
    base = rank(world.task.newcomer, ITEMS).columns[0]
    prices = np.zeros(ITEMS)
    prices[base[100:]] = 1
    lists = rank(newcomer_scorer(world.task, prices, max_loss), K).columns
    assert lists[-1].tolist() == base[:K].tolist()
    assert len(np.intersect1d(lists, base[100:])) >= 5
    for decay in (0, 0.5, 1, 3):
        chances = np.zeros(ITEMS)
        chances[base[:K]] = np.arange(1.0, K + 1) ** -decay
        assert (chances[lists] @ DISCOUNTS).mean() >= (1 - max_loss) * chances[base[:K]] @ DISCOUNTS


@given(item=st.integers(0, ITEMS - 1), factor=st.sampled_from([1e2, 1e4, 1e8]))
def test_one_huge_item_is_scaled_down_and_no_other_is(world, item, factor):
    factors = np.where(np.arange(ITEMS) == item, factor, 1)
    tempering = Tempering.of(world.base.scaled(items=factors), EVERYONE)
    assert np.flatnonzero(tempering.factors < 1).tolist() == [item]
    assert tempering.factors[item] * factor < 40
    assert Tempering.of(world.base, EVERYONE)(world.base) is world.base


def test_the_kernels_logarithm_and_exponential_equal_numpys():
    scores = np.r_[0, np.sinh(np.linspace(-12, 12, 5001))].astype(np.float32)
    basis = np.empty((3, len(scores)), np.float32)
    kernels.fill_basis(scores, basis)
    np.testing.assert_allclose(basis, [0.3 * scores, np.arcsinh(scores), np.arcsinh(4 * scores)], rtol=1e-6, atol=1e-6)
    chances = scores.copy()
    kernels.sigmoid(chances)
    np.testing.assert_allclose(chances, 1 / (1 + np.exp(-np.clip(scores, -30, 30).astype(float))), rtol=1e-5)


def test_among_old_items_the_forecast_is_of_the_lists_that_are_served(shop):
    policy = fairshot.fit(shop.interactions, items=shop.items, k=5, max_loss=5)
    columns = policy.state.pool.rows((lists := policy.recommend())["item_id"])
    looks = np.bincount(columns, 1 / np.log2(1 + lists["rank"].to_numpy()), policy.summary.pool_items)
    assert np.abs(looks - policy.state.method.exposure).sum() < 0.002 * looks.sum()


def test_ends_from_the_most_listed_items_give_as_good_a_policy(shop, monkeypatch):
    def figures():
        policy = fairshot.fit(shop.interactions, items=shop.items, k=5, max_loss=5)
        return policy.state.method.scale.head, fairshot.audit(policy.recommend(), truth=shop.truth)

    _, whole = figures()
    monkeypatch.setattr(prices, "_HEAD", 100)
    monkeypatch.setattr(prices, "_FEW_CELLS", 0)
    head, part = figures()
    assert len(head) == 100
    assert part["ndcg@5"] == pytest.approx(whole["ndcg@5"], rel=0.1)
    assert part["mdg_zero_share"] == pytest.approx(whole["mdg_zero_share"], abs=0.05)
