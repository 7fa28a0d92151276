"""Noise, Scale and Gen."""

import numpy as np
import pytest
import reference
from scipy import sparse

import fairshot
from fairshot.methods.learned.generator import Generator
from fairshot.methods.learned.mmd import Bins

RNG = np.random.default_rng(0)
USERS, ITEMS = RNG.normal(size=(300, 3)), RNG.normal(size=(90, 3)) * RNG.uniform(0.3, 1, (90, 1))
LIKED = (USERS @ ITEMS[:60].T + RNG.normal(size=(300, 60))) > 1


def scores(method, **settings):
    policy = fairshot.fit(
        sparse.csr_array(LIKED), user_vectors=USERS, item_vectors=ITEMS, pool="new", method=method, set=settings
    )
    return policy.state.method.scorer.table(np.arange(300))[:, np.argsort(policy.state.pool.ids.cast(int))][
        np.argsort(policy.state.data.users.ids.cast(int))
    ]


def test_scale_is_the_least_squares_map_to_the_scaled_scores():
    raw = USERS @ ITEMS.T
    normal = (raw - raw[:, :60].mean(axis=1, keepdims=True)) / raw[:, :60].std(axis=1, keepdims=True)
    shifted = normal[:, :60] - normal[:, :60].min()
    means = (shifted * LIKED).sum(axis=0) / LIKED.sum(axis=0)
    targets = np.where(LIKED, shifted * (means.max() / means) ** 2, shifted) + normal[:, :60].min()
    inputs = np.column_stack([ITEMS, np.ones(90)])
    np.testing.assert_allclose(
        scores("scale", beta=2), (inputs[60:] @ np.linalg.lstsq(inputs[:60], targets.T)[0]).T, atol=2e-3
    )


def test_noise_has_the_spread_asked_for():
    raw = USERS @ ITEMS[60:].T
    added = scores("noise", gamma=0.5) - (raw - raw.mean(axis=1, keepdims=True)) / raw.std(axis=1, keepdims=True)
    assert (added.mean(), added.std()) == pytest.approx((0, 0.5), abs=0.03)


@pytest.mark.parametrize(("method", "settings"), [("gen", {"alpha": 200}), ("scale", {"beta": 2})])
def test_the_worst_off_new_items_gain(method, settings, shop):
    policy = fairshot.fit(shop.interactions, items=shop.items, pool="new", k=10, method=method, set=settings)
    before, after = (fairshot.audit(one.recommend(), truth=shop.truth) for one in (policy.base, policy))
    assert after["mdg_zero_share"] < 0.9 * before["mdg_zero_share"]


def test_binned_mmd_and_its_gradient_equal_the_pairwise_ones():
    ours, theirs, bins = RNG.normal(size=30), RNG.normal(1, 1, 50), Bins(-4, 5)

    def pairwise():
        kernels = [
            np.exp(-np.square(a[:, None] - b)).mean() for a, b in ((ours, ours), (ours, theirs), (theirs, theirs))
        ]
        return kernels[0] - 2 * kernels[1] + kernels[2]

    samples, target = (bins.samples(one, np.zeros(len(one), int), np.array([len(one)])) for one in (ours, theirs))
    gaps = samples.shares[0] - target.shares[0]
    assert gaps @ bins.kernel @ gaps == pytest.approx(pairwise(), rel=0.02)
    np.testing.assert_allclose(bins.gradient(samples, target.shares[0]), reference.slopes(pairwise, ours), atol=3e-3)


def test_the_generator_learns_the_mean_of_the_items_distributions():
    bins, values = Bins(-3, 6), np.r_[RNG.normal(0, 0.5, 3000), RNG.normal(3, 0.5, 300)]
    items = bins.samples(values, np.repeat([0, 1], [3000, 300]), np.array([3000, 300]))
    generator = Generator(bins, 1, 0)
    generator.learn(items, 300)
    assert np.abs(np.cumsum(generator.target() - items.shares.mean(axis=0))).max() < 0.08
