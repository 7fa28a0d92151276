import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairshot.arrays import pairs_matrix
from fairshot.metrics.exposure import Targets, gini
from fairshot.metrics.hits import Hits
from fairshot.metrics.intervals import bootstrap
from fairshot.metrics.mdg import mdg, summary
from fairshot.metrics.ndcg import ideal_dcg, ndcg
from fairshot.metrics.validation import Holdout, budget_cutoffs

# User 0 has hits at ranks 1 and 3; user 1 has one at rank 101; user 2's match is in no list.
HITS = Hits.among(np.array([0, 0, 1, 2]), np.array([0, 1, 0, 2]), np.array([1, 3, 101, 0]))


def test_ndcg_by_hand():
    assert ndcg(HITS, 3) == pytest.approx([1.5 / 1.63093, 0, 0])
    assert ndcg(HITS, 1) == pytest.approx([1, 0, 0])


def test_mdg_by_hand():
    assert mdg(HITS) == pytest.approx([0.5, 0.5, 0])


def test_the_tenths_round_down_but_hold_an_item():
    assert summary(np.arange(29.0)[::-1]) == pytest.approx(
        {"mdg_all": 14, "mdg_min10": 0.5, "mdg_min20": 2, "mdg_max10": 27.5, "mdg_zero_share": 1 / 29}
    )
    assert summary(np.array([3.0, 1.0]))["mdg_min10"] == 1


def test_the_ideal_list_stops_at_the_cutoff():
    assert ideal_dcg(np.array([0, 1.5, 50]), 3) == pytest.approx([0, 1.315465, 2.13093])


def test_the_interval_of_a_mean_is_the_textbook_one():
    values = np.random.default_rng(0).normal(size=5000)
    low, high = bootstrap(lambda rows: {"mean": values[rows].mean(axis=1)}, len(values), 0)["mean"]
    assert low < values.mean() < high
    assert high - low == pytest.approx(2 * 1.96 / 5000**0.5, rel=0.12)


def test_cutoffs_reach_as_far_into_the_holdout_as_into_the_pool():
    assert budget_cutoffs(15) == (5, 15)
    likes = pairs_matrix(np.array([0]), np.array([0]), (2, 300))
    assert Holdout.of(likes, likes * 0, np.ones(2, int), 100, 900, 0).cutoffs == (2, 5, 10, 33)


@pytest.mark.parametrize(
    ("target", "percents"),
    [("twix", [39, 26, 17, 17]), ("quality", [50, 33, 17, 0]), ("balanced", [25] * 4), ("historical", [67, 25, 8, 0])],
)
def test_targets_give_tables_1_and_2_of_twix(target, percents):
    shares = Targets(target=target, threshold=0.4).shares(np.array([0.9, 0.6, 0.3, 0]), np.array([0.8, 0.3, 0.1, 0]))
    assert np.round(100 * shares).tolist() == percents


def test_the_threshold_is_a_percentile_of_the_positive_qualities():
    quality = np.r_[np.zeros(50), 1:12]
    assert Targets().defined_shares(quality, quality)[[0, 50, 52]] == pytest.approx(np.array([2, 2, 3]) / 66)


@given(st.lists(st.integers(0, 9), min_size=1).filter(any))
def test_gini_is_half_the_relative_mean_difference(values):
    values = np.sort(np.array(values, float))
    assert gini(values) == pytest.approx(np.abs(values[:, None] - values).mean() / (2 * values.mean()))
