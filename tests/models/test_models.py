import numpy as np
import polars as pl
import pytest
import reference
from needs import need
from scipy import sparse

import fairshot
from fairshot import FairshotError
from fairshot.data.catalogue import Column
from fairshot.metrics.hits import discount
from fairshot.models.adam import AdamW
from fairshot.models.base import TrainingSet
from fairshot.models.features.encoders import item_features
from fairshot.models.knn import KNN
from fairshot.models.mf import MF
from fairshot.models.ridge import ridge, ridge_weights
from fairshot.models.twix import published_gradients, twix_gradient

ROWS = np.arange(60)


def exact_ridge(likes, features, penalty):
    known = features[ROWS]
    return likes @ known @ np.linalg.solve(known.T @ known + penalty * np.eye(features.shape[1]), features.T)


def test_ridge_is_exact_for_few_features():
    rng = np.random.default_rng(0)
    features, likes = rng.random((80, 20), np.float32), (rng.random((9, 60)) < 0.2).astype(np.float32)
    scorers = ridge(sparse.csr_array(likes), sparse.csr_array(features), ROWS, (1, 9))
    for penalty, scorer in zip((1, 9), scorers, strict=True):
        np.testing.assert_allclose(scorer.table(np.arange(9)), exact_ridge(likes, features, penalty), atol=2e-3)


def test_ridge_weights_by_hand():
    # (4 + 1) w = 10 and (1 + 3) w = 2.
    assert ridge_weights(np.diag([4.0, 1]), np.array([[10.0, 2]]), np.array([1, 3])).tolist() == [[2, 0.5]]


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
    matrix = item_features([Column("tags", "list", tokens)], np.ones(4, bool), np.ones(4))[0].matrix.toarray()
    first = np.array([(1 + np.log(2)) ** 2, 1 + np.log(4 / 3)])
    np.testing.assert_allclose(matrix, [first / np.linalg.norm(first), [1, 0], [0, 1], [0, 1]], rtol=1e-6)


def test_near_numbers_look_alike_whatever_their_skew():
    values = pl.Series([*np.exp(np.arange(50.0)), None])
    matrix = item_features([Column("price", "number", values)], np.ones(51, bool), np.ones(51))[0].matrix.toarray()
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


@pytest.mark.parametrize(
    ("values", "reason"),
    [
        (lambda sold: sold.rank(descending=True), "counts popularity"),
        (lambda sold: pl.when(sold > 0).then(pl.int_range(pl.len()).hash() % 5 + 1), "only warm items have"),
    ],
)
def test_sales_ranks_and_mean_ratings_are_left_out_too(values, reason, shop):
    items = shop.items.join(shop.interactions.group_by("item_id").len(), on="item_id", how="left").fill_null(0)
    items = items.with_columns(len=values(pl.col("len")))
    assert reason in fairshot.fit(shop.interactions, items=items, pool="new", method="none").summary.columns["len"]


def test_a_column_of_vectors_is_content(shop):
    genres = shop.items["genres"].str.split("|")
    flags = np.column_stack([genres.list.contains(genre) for genre in genres.explode().unique().sort()]) + 0.5
    for column in (flags, [str(row.tolist()) for row in flags]):
        policy = fairshot.fit(
            shop.interactions,
            items=shop.items.select("item_id", embedding=pl.Series(column)),
            pool="new",
            method="none",
        )
        assert policy.summary.columns == {"embedding": "vector"}
        assert fairshot.audit(policy.recommend(), truth=shop.truth)["ndcg@15"] > 0.2


def test_knn_sums_the_cosines_of_the_liked_nearest_neighbours():
    rng = np.random.default_rng(0)
    features, likes = rng.random((12, 5), np.float32), sparse.csr_array((rng.random((4, 12)) < 0.5).astype(np.float32))
    training = TrainingSet(likes, likes, np.arange(8), sparse.csr_array(features), np.ones(12), False, 5, 0)
    units = features / np.linalg.norm(features, axis=1, keepdims=True)
    cosines = units[8:] @ units[:8].T
    cosines[cosines < np.sort(cosines)[:, [-3]]] = 0
    scores = KNN(neighbours=3).fit(training).scorer.table(np.arange(4))
    np.testing.assert_allclose(scores[:, 8:], likes[:, :8] @ cosines.T, atol=1e-5)


def test_the_published_twix_gradient_is_that_of_the_unfactored_loss():
    rng = np.random.default_rng(0)
    sides, discounts, targets = [rng.normal(size=(4, 2)), rng.normal(size=(5, 2))], discount([1, 2, 3]), rng.random(5)

    def loss():
        utility = np.einsum("ijr,r->j", (sides[0] @ sides[1].T)[:, :, None] * discounts, discounts)
        return np.linalg.norm(utility - targets) / np.sqrt(5)

    for side, gradient in zip(sides, published_gradients(*sides, discounts, targets), strict=True):
        np.testing.assert_allclose(gradient, reference.slopes(loss, side), atol=1e-6)
    assert twix_gradient(np.array([4.0, 5, 1, 1]), np.ones(4)).tolist() == [0.3, 0.4, 0, 0]


def test_adamw_steps_as_pytorchs_does():
    torch, values = need("torch"), np.array([1.0, -2, 3])
    theirs = torch.tensor(values, requires_grad=True)
    ours, optimiser = AdamW([values]), torch.optim.AdamW([theirs], 0.05)
    for _ in range(20):
        ours.step([values**3], 0.05)
        theirs.grad = theirs.detach() ** 3
        optimiser.step()
    np.testing.assert_allclose(values, theirs.detach(), atol=1e-7)


def test_mf_recovers_ratings_of_low_rank():
    rng = np.random.default_rng(0)
    ratings = (rng.uniform(1, 2, (60, 1)) * rng.uniform(1, 2.5, 40)).astype(np.float32)
    seen = sparse.csr_array(ratings * (rng.random(ratings.shape) < 0.6))
    scorer = MF(factors=2).fit(TrainingSet(seen, seen, np.arange(40), None, np.ones(40), True, 5, 0)).scorer
    assert np.abs(scorer.table(np.arange(60)) - ratings).mean() < 0.1


def test_sentence_embeddings_join_items_that_share_no_word(tmp_path):
    library = need("sentence_transformers")
    name = "sentence-transformers/all-MiniLM-L6-v2"
    titles = ["A puppy and its kennel", "Baking rye bread", "Walking hounds or dogs", "Recipes for cakes"]
    items = pl.DataFrame({"item_id": [1, 2, 3, 4], "title": titles})
    likes = pl.DataFrame({"user_id": ["vet", "cook"], "item_id": [1, 2]})
    library.SentenceTransformer(name).save(str(tmp_path / "model"))
    for model in (name, str(tmp_path / "model")):
        policy = fairshot.fit(likes, items=items, semantic=model, pool="new", method="none", k=1)
        assert reference.as_dict(policy.recommend()) == {"cook": [4], "vet": [3]}
    arrival = pl.DataFrame({"item_id": [5], "title": ["A puppy in the kennel"]})
    with pytest.raises(FairshotError, match="Name it again with --semantic"):
        policy.updated(items=arrival)
    assert reference.as_dict(policy.updated(items=arrival, semantic=model).recommend())["vet"] == [5]
