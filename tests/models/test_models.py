import numpy as np
import polars as pl
import pytest
from scipy import sparse

import fairshot
from fairshot.data.catalogue import Column
from fairshot.models import MODELS
from fairshot.models.features import item_features
from fairshot.models.ridge import ridge

ROWS = np.arange(60)


def exact_ridge(likes, features, penalty):
    known = features[ROWS]
    return likes @ known @ np.linalg.solve(known.T @ known + penalty * np.eye(features.shape[1]), features.T)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_ridge_is_exact_for_few_features(form):
    rng = np.random.default_rng(0)
    features, likes = rng.random((80, 20), np.float32), (rng.random((9, 60)) < 0.2).astype(np.float32)
    for penalty, scorer in zip((1, 9), ridge(sparse.csr_array(likes), form(features), ROWS, (1, 9)), strict=True):
        np.testing.assert_allclose(scorer.table(np.arange(9)), exact_ridge(likes, features, penalty), atol=2e-3)


def test_ridge_stays_close_for_many_sparse_features():
    rng = np.random.default_rng(0)
    features = ((rng.random((700, 400)) < 3 / np.arange(5, 405)) / 4).astype(np.float32)
    likes, rows = (rng.random((30, 600)) < 0.05).astype(np.float32), np.arange(600)
    known = features[rows]
    exact = likes @ known @ np.linalg.solve(known.T @ known + 4 * np.eye(400), features[600:].T)
    (scorer,) = ridge(sparse.csr_array(likes), sparse.csr_array(features), rows, [4])
    assert np.corrcoef(scorer.table(np.arange(30))[:, 600:].ravel(), exact.ravel())[0, 1] > 0.97


def test_tokens_are_weighted_by_hand_worked_tf_idf():
    tokens = pl.Series([["a", "a", "b", "once", "all"], ["a", "all"], ["b", "all"], ["b", "all"]])
    matrix = item_features([Column("tags", "list", tokens)], np.arange(4), np.ones(4)).matrix.toarray()
    first = np.array([(1 + np.log(2)) ** 2, 1 + np.log(4 / 3)])
    np.testing.assert_allclose(matrix, [first / np.linalg.norm(first), [1, 0], [0, 1], [0, 1]], rtol=1e-6)


def test_near_numbers_look_alike_whatever_their_skew():
    values = pl.Series([*np.exp(np.arange(50.0)), None])
    matrix = item_features([Column("price", "number", values)], np.arange(5), np.ones(5)).matrix.toarray()
    assert matrix[48] @ matrix[49] > 0.98
    assert matrix[0] @ matrix[49] == 0
    assert not matrix[50].any()


def test_a_column_that_counts_sales_is_left_out(shop):
    sales = shop.interactions.group_by("item_id").len("sold")
    items = shop.items.join(sales, on="item_id", how="left").fill_null(0)
    leaky, clean = (
        fairshot.fit(shop.interactions, items=table, pool="new", method="none") for table in (items, shop.items)
    )
    assert "left out" in leaky.summary.columns["sold"]
    assert leaky.recommend().equals(clean.recommend())


@pytest.mark.parametrize("model", MODELS)
def test_every_model_ranks_new_items_far_better_than_chance(model, shop):
    policy = fairshot.fit(shop.interactions, items=shop.items, pool="new", model=model, method="none", k=15)
    chance = shop.truth.height / (len(policy.users) * len(policy.items))
    assert fairshot.audit(policy.recommend(), truth=shop.truth)["ndcg@15"] > 3 * chance
