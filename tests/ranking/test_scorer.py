from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from fairshot.ranking.engine import rank
from fairshot.ranking.scorer import ITEM_BLOCK, Product, Terms
from fairshot.ranking.tables import ScoreTable

USERS, ITEMS = 21, ITEM_BLOCK + 50


def table(scorer):
    return scorer.table(np.arange(scorer.shape[0]))


@pytest.fixture(params=["dense", "with terms", "with pairs"])
def pair(request):
    """A scorer, and its scores worked out plainly."""
    rng = np.random.default_rng(0)
    users, items = (rng.standard_normal((rows, 5), np.float32) for rows in (USERS, ITEMS))
    if request.param == "dense":
        return Product(users, items), users @ items.T
    if request.param == "with pairs":
        pairs = sparse.random_array((USERS, ITEMS), density=0.1, format="csr", dtype=np.float32, rng=rng)
        return Product(users, items, pairs=pairs), users @ items.T + pairs.toarray()
    shapes = (USERS, 30), (30, 40), (ITEMS, 40)
    parts = [sparse.random_array(shape, density=0.15, format="csr", dtype=np.float32, rng=rng) for shape in shapes]
    return Product(users, items, Terms(*parts)), users @ items.T + (parts[0] @ parts[1] @ parts[2].T).toarray()


def test_tiles_equal_the_plain_product(pair):
    scorer, scores = pair
    rows = np.array([20, 3, 3])
    np.testing.assert_allclose(scorer.tiles(rows)(slice(100, 333)), scores[rows, 100:333], atol=1e-5)


def test_scores_at_chosen_pairs_equal_the_plain_product(pair):
    scorer, scores = pair
    chosen = sparse.random_array(scores.shape, density=0.01, format="csr", rng=1)
    np.testing.assert_allclose(scorer.at(chosen), scores[chosen.nonzero()], atol=1e-5)


def test_moments_equal_numpys(pair):
    scorer, scores = pair
    np.testing.assert_allclose(scorer.moments, [scores.mean(axis=1), scores.std(axis=1)], atol=1e-5)


def test_each_change_keeps_the_form_and_does_what_it_says(pair):
    scorer, scores = pair
    by_user, by_item, rows = np.linspace(0, 2, USERS), np.linspace(-1, 1, ITEMS), np.array([9, 2])
    cases = [
        (scorer.for_users(rows), scores[rows]),
        (scorer.for_items(rows), scores[:, rows]),
        (scorer.scaled(users=by_user, items=by_item), scores * np.outer(by_user, by_item)),
        (scorer.plus(by_user, by_item), scores + np.outer(by_user, by_item)),
        (scorer.average_user(rows), scores[rows].mean(axis=0, keepdims=True)),
    ]
    for changed, expected in cases:
        np.testing.assert_allclose(table(changed), expected, atol=1e-5)


def test_moments_with_offers_and_pairs_equal_numpys(pair):
    scorer = replace(pair[0], offers=sparse.random_array((USERS, ITEMS), density=0.02, format="csr", rng=3))
    scores = table(scorer)
    np.testing.assert_allclose(scorer.moments, [scores.mean(axis=1), scores.std(axis=1)], atol=1e-5)


def test_moments_from_a_sample_are_near_where_a_few_items_swing_far():
    rng = np.random.default_rng(0)
    items = rng.normal(size=(30_000, 5)) * rng.lognormal(0, 1.5, (30_000, 1))
    parts = [
        sparse.random_array(shape, density=0.1, format="csr", rng=rng) for shape in ((9, 9), (9, 40), (30_000, 40))
    ]
    scorer = Product(rng.normal(size=(9, 5)), items, Terms(*parts))
    np.testing.assert_allclose(scorer.moments[1], table(scorer).std(axis=1), rtol=0.03)


@given(st.integers(0, 10**6), st.integers(1, 30))
def test_offers_are_ranked_as_their_table_is(seed, k):
    rng = np.random.default_rng(seed)
    offers, excluded = (sparse.csr_array(rng.integers(1, 4, (9, 60)) * (rng.random((9, 60)) < 0.3)) for _ in range(2))
    scorer = Product(rng.integers(-1, 2, (9, 2)), rng.integers(-1, 2, (60, 2)), offers=offers.astype(np.float32))
    by_rows = rank(scorer, k, excluded=excluded)
    by_table = rank(ScoreTable(scorer.tiles(np.arange(9))(slice(None))), k, excluded=excluded)
    assert np.array_equal(by_rows.columns, by_table.columns)
    assert np.array_equal(by_rows.scores, by_table.scores)
