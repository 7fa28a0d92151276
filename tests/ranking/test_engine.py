import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import reference
from hypothesis import given
from hypothesis import strategies as st
from needs import need
from scipy import sparse
from threadpoolctl import threadpool_info, threadpool_limits

import fairshot
from fairshot import FairshotError, top_k
from fairshot.ranking import engine
from fairshot.ranking.engine import rank
from fairshot.ranking.scorer import ITEM_BLOCK
from fairshot.ranking.tables import ScoreTable
from fairshot.ranking.ties import Ties

ODD = [-np.inf, np.inf, np.nan, 0.0, -0.0, 3e38, -3e38]
SCORES = {
    "distinct": lambda rng, shape: rng.normal(size=shape),
    "tied": lambda rng, shape: rng.integers(-2, 3, shape),
    "rounded": lambda rng, shape: rng.normal(size=shape).round(2),
    "tiny": lambda rng, shape: 1e-43 * rng.normal(size=shape),
    "equal": lambda rng, shape: np.full(shape, -1),
    "rising": lambda rng, shape: np.sort(rng.normal(size=shape)),
    "heavy tail": lambda rng, shape: rng.lognormal(0, 8, shape),
    "odd": lambda rng, shape: np.where(rng.random(shape) < 0.3, rng.choice(ODD, shape), rng.normal(size=shape)),
}


def vectors(users=600, items=300):
    rng = np.random.default_rng(0)
    return rng.standard_normal((users, 12), np.float32), rng.standard_normal((items, 12), np.float32)


@pytest.mark.parametrize("kind", SCORES)
@given(
    items=st.integers(1, 300) | st.sampled_from([1500, ITEM_BLOCK, ITEM_BLOCK + 1, 2 * ITEM_BLOCK + 77]),
    k=st.integers(1, 130) | st.just(1200),
    barred_share=st.sampled_from([0, 0.3, 0.99, 1]),
    seed=st.integers(0, 99),
)
def test_lists_equal_a_full_sort(kind, items, k, barred_share, seed):
    rng = np.random.default_rng(seed)
    scores, excluded = SCORES[kind](rng, (2, items)).astype(np.float32), rng.random((2, items)) < barred_share
    ties = Ties.by_position(2, items, seed)
    ranked = rank(ScoreTable(scores), k, ties, excluded=sparse.csr_array(excluded))
    for user, expected in enumerate(reference.sorted_lists(scores, k, ties, excluded)):
        padding = min(k, items) - len(expected)
        assert ranked.columns[user].tolist() == expected + [-1] * padding
        assert ranked.scores[user].tolist() == scores[user, expected].tolist() + [-np.inf] * padding


def test_top_k_gives_hand_worked_lists():
    columns, scores = top_k([[1, 0], [0, 2]], [[3, 1], [1, 2], [2, -1]], k=2)
    assert columns.tolist() == [[0, 2], [1, 0]]
    assert scores.tolist() == [[3, 2], [4, 2]]


def test_top_k_equals_argpartition_and_ignores_the_thread_count():
    users, items = vectors(items=5000)
    (columns, scores), (other_columns, other_scores) = (top_k(users, items, 40, threads=count) for count in (1, 3))
    np.testing.assert_allclose(scores, reference.best_scores(users @ items.T, 40), atol=1e-5)
    assert np.array_equal(columns, other_columns)
    assert np.array_equal(scores, other_scores)


def test_excluded_items_never_return_as_filler():
    exclude = sparse.csr_matrix([[1, 0, 1]])
    assert top_k([[1]], [[3], [-2], [1]], k=3, exclude=exclude)[0].tolist() == [[1, -1, -1]]


def test_ties_are_shared_evenly_and_follow_the_seed():
    winners = [top_k(np.ones((4000, 1)), np.ones((4, 1)), k=1, seed=seed)[0].ravel() for seed in (0, 1)]
    assert np.bincount(winners[0]) == pytest.approx([1000] * 4, abs=100)
    assert np.mean(winners[0] == winners[1]) == pytest.approx(0.25, abs=0.03)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([[1, 2]], [[1]]), "2 wide, but item_vectors is 1"),
        (([[1]], [[1], [np.nan]]), "item_vectors, row 1, column 0"),
        (([[1]], np.float32([[1], [3e38]])), "item_vectors, row 1, column 0"),
        (([[-2e15]], [[1]]), "user_vectors, row 0, column 0"),
        (([1], [[1]]), "must be a matrix"),
        (([[1]], [[1]], 0), "k must be at least 1"),
    ],
)
def test_bad_arrays_are_refused(arguments, message):
    with pytest.raises(FairshotError, match=message):
        top_k(*arguments)


def test_callers_on_several_threads_get_their_blas_setting_back():
    users, items = vectors()
    with threadpool_limits(2, "blas"), ThreadPoolExecutor(4) as pool:
        before = threadpool_info()
        results = list(pool.map(lambda _: top_k(users, items, 5)[0], range(8)))
        assert threadpool_info() == before
    assert all(np.array_equal(result, results[0]) for result in results)


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="no fork")
def test_top_k_works_in_a_forked_child():
    users, items = vectors()
    expected = top_k(users, items, 5)[0]
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert np.array_equal(pool.apply_async(top_k, (users, items, 5)).get(60)[0], expected)


@pytest.mark.parametrize("draw", ["standard_normal", "poisson"])
def test_a_pytorch_device_gives_the_engines_lists_with_ties_and_exclusions(draw):
    need("torch")
    generator = np.random.default_rng(0)
    users, items = (np.round(8 * getattr(generator, draw)(size=(count, 4))) for count in (300, 40))
    exclude = sparse.csr_array(generator.random((300, 40)) < np.linspace(0, 1, 300)[:, None])
    for k in (5, 40):
        np.testing.assert_array_equal(
            *(top_k(users, items, k, exclude=exclude, device=device) for device in (None, "cpu"))
        )
    with pytest.raises(FairshotError, match="finds no device cuda:99"):
        top_k(users, items, device="cuda:99")


def test_spans_of_short_vectors_are_skipped_and_no_list_changes(monkeypatch):
    generator, merged = np.random.default_rng(0), []
    users = generator.integers(-3, 4, (300, 6))
    items = np.round(generator.standard_normal((5 * ITEM_BLOCK, 6)) * generator.lognormal(1, 1, (5 * ITEM_BLOCK, 1)))
    exclude, real = sparse.random_array((300, len(items)), density=0.01, rng=0, format="csr"), engine.merge_tile
    monkeypatch.setattr(engine, "merge_tile", lambda *arguments: merged.append(real(*arguments)))
    found = top_k(users, items, 30, exclude=exclude)
    assert len(merged) < 2 * 5
    monkeypatch.setattr(engine, "_SHORT", 0)
    np.testing.assert_array_equal(found, top_k(users, items, 30, exclude=exclude))


@pytest.mark.parametrize("items", [4096, 4099])
def test_one_user_gets_the_list_that_they_get_among_others(items):
    rng = np.random.default_rng(items)
    users, vectors = (rng.standard_normal((rows, 64), np.float32) for rows in (70, items))
    alone, together = (fairshot.top_k(some, vectors, items) for some in (users[:1], users))
    np.testing.assert_allclose(alone[1][0], together[1][0], atol=1e-4)
    assert alone[0][0, :20].tolist() == together[0][0, :20].tolist()


@pytest.mark.parametrize("bad", [np.nan, np.inf, 1e30])
def test_a_bad_item_vector_is_named_for_one_user_too(bad):
    vectors = np.ones((5000, 64), np.float32)
    vectors[4321, 7] = bad
    with pytest.raises(fairshot.FairshotError, match="row 4321, column 7"):
        fairshot.top_k(np.ones((1, 64)), vectors)
