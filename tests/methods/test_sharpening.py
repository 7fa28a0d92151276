import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

from fairshot.methods import Budget
from fairshot.methods.sharpening.blend import clearly_helps
from fairshot.methods.sharpening.kernel_features import Kernel
from fairshot.metrics.halves import Halves
from fairshot.metrics.validation import Holdout
from fairshot.ranking.tables import ScoreTable


@pytest.mark.parametrize(
    ("gain", "error", "helps"),
    [
        ([0.005, 0.03], [0.008, 0.004], True),
        ([0.009, 0.011], [0.018, 0.005], False),
        ([0.03, 0.01], [0.01, 0.006], False),
    ],
)
def test_sharpening_needs_a_clear_gain_and_no_risk_to_the_top_of_the_list(gain, error, helps):
    assert clearly_helps(np.r_[gain, np.zeros(6)], np.r_[error, np.zeros(6)], 1, Budget(0.01)) == helps


def test_kernel_features_multiply_to_the_kernel():
    rng = np.random.default_rng(0)
    points, content = rng.standard_normal((40, 3), np.float32), rng.random((40, 4), np.float32)
    kernel = Kernel(points, sparse.csr_array(content), 0.25, np.arange(40), 0)
    features = kernel.features(np.arange(40), kernel.projection(np.ones((40, 1))))
    apart = [np.square(side[:, None] - side).sum(axis=2) for side in (points, content)]
    np.testing.assert_allclose(features @ features.T, np.exp(-0.5 * apart[0] - 0.25 * apart[1]), atol=1e-3)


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
        -0.25
        * (2 * cdist(0.3 * points, 0.3 * points[rows], "sqeuclidean") + cdist(content, content[rows], "sqeuclidean"))
    )
    np.testing.assert_allclose(
        fitted, exact[700:] @ np.linalg.solve(exact[:700] + 0.1 * np.eye(700), guides), atol=0.02
    )


@pytest.mark.parametrize(("items", "k"), [(31, 100), (400, 20)])
def test_halves_are_measured_as_if_each_were_ranked_alone(items, k):
    rng = np.random.default_rng(0)
    scores, draws = rng.standard_normal((60, items), np.float32), rng.random((60, items))
    matches, excluded = sparse.csr_array(draws < 0.05), sparse.csr_array(draws > 0.8)
    holdout = Holdout(np.arange(60), matches, excluded, np.arange(60) % 5, (5, k), items)
    halves = Halves(holdout, 3, 0)
    for sides, measured in zip(halves.sides, halves.accuracy(scores), strict=True):
        for side in 0, 1:
            columns = np.flatnonzero(sides == side)
            alone = holdout.for_items(columns)
            np.testing.assert_allclose(
                measured[side], alone.by_user(ScoreTable(scores.take(columns, axis=1))).sum(axis=0)
            )


def test_a_sharpening_that_harms_one_fifth_is_only_for_those_who_protect_the_mean():
    gain, error = np.array([0.03, 0.01, 0.05, 0.05, 0.05, 0.02, -0.04]), np.full(7, 0.002)
    assert [clearly_helps(gain, error, 0, Budget(0.01, protect)) for protect in ("mean", "everyone")] == [True, False]
