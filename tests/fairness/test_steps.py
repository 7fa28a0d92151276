from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from scipy.special import expit

from fairshot.fairness.base import Problem
from fairshot.fairness.budget import Budget
from fairshot.fairness.calibration import Standardised, calibrate
from fairshot.fairness.candidates import Runs
from fairshot.fairness.floors import choose_floor, hold_floor
from fairshot.fairness.kernel_features import Kernel
from fairshot.fairness.sharpen import _clearly_helps
from fairshot.fairness.shelf import Shelf
from fairshot.metrics.halves import Halves
from fairshot.metrics.hits import discount
from fairshot.metrics.holdout import Holdout
from fairshot.ranking.engine import rank
from fairshot.ranking.scorer import Product
from fairshot.ranking.tables import Table

USERS, ITEMS, K = 2000, 200, 10
EVERYONE = np.arange(USERS)


@pytest.fixture(scope="module")
def world():
    """Users whose true chances are known, taken through calibration to a market."""
    rng = np.random.default_rng(0)
    users = np.column_stack([rng.normal(0, 0.6, (USERS, 4)), np.ones(USERS)]).astype(np.float32)
    base = Product(users, rng.normal(0, 0.8, (ITEMS, 5)).astype(np.float32))
    truth = expit(base.table(EVERYONE) - 3.5)
    likes = sparse.csr_array((rng.random(truth.shape) < truth).astype(np.float32))
    nothing = sparse.csr_array(base.shape, dtype=np.float32)
    counts, keys, pool = np.zeros(ITEMS), np.zeros(USERS, np.uint64), np.arange(ITEMS)
    problem = Problem(base, nothing, nothing, None, counts, counts, keys, None, pool[:0], pool, (5, K), 0.01, 0)
    standard = Standardised.of(base, problem)
    calibrator, _ = calibrate(standard, likes, nothing, 0)
    chances = calibrator.chances(standard.scorer.table(EVERYONE), standard.traits, standard.standings)
    shelf = Shelf(standard, calibrator, problem)
    return SimpleNamespace(**locals(), scale=shelf.scale, market=shelf.market, free=shelf.free)


def outcome(*parts):
    return np.array(parts)[:, None]


def test_calibration_recovers_the_true_chances(world):
    assert world.chances.mean() == pytest.approx(world.truth.mean(), rel=0.03)
    assert np.corrcoef(world.chances.ravel(), world.truth.ravel())[0, 1] > 0.98


def test_chances_rise_with_the_score_for_every_user(world):
    scores = np.tile(np.linspace(-4, 6, 50, dtype=np.float32), (USERS, 1))
    assert (np.diff(world.calibrator.chances(scores, world.standard.traits)) > 0).all()


def test_no_prices_means_the_same_lists(world):
    scorer = world.scale.priced(world.standard, np.zeros(ITEMS), world.market.pivots)
    assert np.mean(rank(scorer, K).columns == rank(world.base, K).columns) > 0.9999
    np.testing.assert_allclose(world.free.outcome.mdg, world.market.outcome_of(world.market.base_lists).mdg, atol=1e-4)


def test_the_market_foresees_the_lists_that_are_served(world):
    solution = hold_floor(world.market, 0.5, world.free, world.free)
    lists = rank(world.scale.priced(world.standard, solution.prices, world.market.pivots), K).columns
    gains = np.take_along_axis(world.chances, lists, axis=1) * discount(np.arange(1, K + 1))
    served = np.bincount(lists.ravel(), gains.ravel(), ITEMS) / world.chances.sum(axis=0)
    np.testing.assert_allclose(solution.outcome.mdg, served, atol=0.004)


def test_prices_lift_the_buried_items_to_the_floor_and_no_others(world):
    solution = hold_floor(world.market, 0.5, world.free, hold_floor(world.market, 0.5, world.free, world.free))
    floor = 0.5 * world.free.outcome.mdg.mean()
    assert np.quantile(world.free.outcome.mdg, 0.1) < 0.1 * floor
    assert np.quantile(solution.outcome.mdg, 0.05) > 0.6 * floor
    assert solution.prices.min() == 0
    assert solution.outcome.mdg[solution.prices > 0].max() < 1.2 * floor


def test_a_larger_budget_buys_a_higher_floor_and_is_kept(world):
    budgets = [Budget(loss, np.zeros(2), np.zeros(2), 0) for loss in (0.005, 0.02)]
    solutions = [choose_floor(world.market, world.free, budget, 8)[0] for budget in budgets]
    assert 0 < solutions[0].floor < solutions[1].floor
    for budget, solution in zip(budgets, solutions, strict=True):
        assert (
            0.8 * budget.max_loss < budget.cost(world.free.outcome.ndcg, solution.outcome.ndcg).max() <= budget.max_loss
        )


def test_a_cost_that_the_candidates_hide_is_still_kept_to(world):
    shelf, runs = Shelf(world.standard, world.calibrator, world.problem), world.market.candidates
    buried = np.argsort(world.free.outcome.mdg)[:40]
    kept = ~np.isin(runs.columns, buried) | (np.arange(len(runs.columns)) % 10 == 0)
    blind = Runs(np.r_[0, np.cumsum(kept)][runs.starts], runs.columns[kept], runs.scores[kept], runs.chances[kept])
    shelf.market = replace(shelf.market, candidates=blind)
    solution, _ = shelf.solve(None, Budget(0.005), 7)
    lists = rank(shelf.scorer(solution), K).columns, rank(world.base, K).columns
    shares = world.scale.shares(EVERYONE, (K,))
    fair, base = (
        (np.take_along_axis(world.chances, one, 1) * discount(np.arange(1, K + 1)) * shares).sum() for one in lists
    )
    assert 0.001 < 1 - fair / base < 0.0052


def test_a_floor_that_leaves_more_items_unreached_is_not_taken(world):
    worse = replace(world.free.outcome, zero_share=world.free.outcome.zero_share + 0.01)
    market = SimpleNamespace(outcome=lambda prices: worse)
    assert choose_floor(market, world.free, Budget(0.5, np.zeros(2), np.zeros(2), 0), 3)[0] is world.free


def test_the_budget_by_hand():
    # The cost is 2%, and its noise 0.1 × hypot(.03, .01) = 0.32%. With a gain of 2% the net is −0.04%.
    free, priced = outcome(0.6, 0.4), outcome(0.57, 0.41)
    budget = Budget(0.007, gain=np.array([0.02]), doubt=np.zeros(1), item_error=0.1)
    assert budget.used(free, priced) < 1
    assert replace(budget, max_loss=0.006).used(free, priced) > 1
    assert replace(budget, doubt=np.array([0.003])).used(free, priced) > 1


def test_a_measured_cost_corrects_the_expected_one_unless_it_is_noise():
    free, priced, before = outcome(0.5, 0.5), outcome(0.49, 0.5), np.ones((100, 1))
    budget = Budget(0.01, np.zeros(1), np.zeros(1), 0)
    noise = np.resize([-0.5, 0.5], before.shape)
    assert budget.corrected(free, priced, before, before - 0.02).realism == pytest.approx(2)
    assert budget.corrected(free, priced, before, before - 0.02 + noise).realism == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize(
    ("gain", "error", "helps"),
    [
        ([0.005, 0.03], [0.008, 0.004], True),
        ([0.009, 0.011], [0.018, 0.005], False),
        ([0.03, 0.01], [0.01, 0.006], False),
    ],
)
def test_sharpening_needs_a_clear_gain_and_no_risk_to_the_top_of_the_list(gain, error, helps):
    assert _clearly_helps(np.array(gain), np.array(error), 0.01) == helps


def test_kernel_features_multiply_to_the_kernel():
    rng = np.random.default_rng(0)
    points, content = rng.standard_normal((40, 3), np.float32), rng.random((40, 4), np.float32)
    kernel = Kernel(points, sparse.csr_array(content), 0.25, np.arange(40), 0)
    features = kernel.features(np.arange(40), kernel.projection(np.ones((40, 1))))
    apart = [np.square(side[:, None] - side).sum(axis=2) for side in (points, content)]
    np.testing.assert_allclose(features @ features.T, np.exp(-0.25 * apart[0] - 0.25 * apart[1]), atol=1e-3)


def test_the_features_give_the_exact_regression_of_their_guides():
    rng, rows = np.random.default_rng(0), np.arange(700)
    points, content = (
        rng.standard_normal((800, 3), np.float32),
        np.eye(400, dtype=np.float32)[rng.integers(400, size=800)],
    )
    guides = content[rows] @ rng.standard_normal((400, 2), np.float32)
    kernel = Kernel(0.3 * points, sparse.csr_array(content), 0.25, rows, 0)
    known, new = np.split(kernel.features(np.arange(800), kernel.projection(guides)), [700])
    fitted = new @ np.linalg.solve(known.T @ known + 0.1 * np.eye(known.shape[1]), known.T @ guides)
    exact = np.exp(
        -0.25 * (cdist(0.3 * points, 0.3 * points[rows], "sqeuclidean") + cdist(content, content[rows], "sqeuclidean"))
    )
    np.testing.assert_allclose(
        fitted, exact[700:] @ np.linalg.solve(exact[:700] + 0.1 * np.eye(700), guides), atol=0.02
    )


@pytest.mark.parametrize(("items", "k"), [(31, 100), (400, 20)])
def test_halves_are_measured_as_if_each_were_ranked_alone(items, k):
    rng = np.random.default_rng(0)
    scores, draws = rng.standard_normal((60, items), np.float32), rng.random((60, items))
    matches, excluded = sparse.csr_array(draws < 0.05), sparse.csr_array(draws > 0.8)
    holdout = Holdout(np.arange(60), matches, excluded, (5, k), items)
    halves = Halves(holdout, 3, 0)
    for sides, measured in zip(halves.sides, halves.accuracy(scores), strict=True):
        for side in 0, 1:
            columns = np.flatnonzero(sides == side)
            alone = replace(holdout, matches=matches[:, columns], excluded=excluded[:, columns])
            np.testing.assert_allclose(measured[side], alone.accuracy(Table(scores.take(columns, axis=1))))
