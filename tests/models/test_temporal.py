from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.special import softmax

from fairshot.arrays import column_sizes, entry_rows, pairs_matrix, row_sizes
from fairshot.data.timeline import Timeline
from fairshot.errors import FairshotError
from fairshot.models.base import Changes, TrainingSet
from fairshot.models.temporal import FittedTemporal, Temporal, covariates
from fairshot.models.temporal.logit import Choices, fit_logit
from fairshot.models.temporal.past import Past
from fairshot.models.temporal.similarity import next_items
from fairshot.models.temporal.snapshot import Snapshot
from fairshot.ranking import workers
from fairshot.ranking.engine import rank

NOW = 100
HORIZON = 10
USERS = 500
GENRES = 6
MODEL = Temporal(factors=8)


def training_set(entries, shape, now=NOW, features=None, listed=None):
    """From (user, item, time), of which a pair keeps the first."""
    firsts = dict(sorted({(user, item): time for user, item, time in sorted(entries, reverse=True)}.items()))
    likes = pairs_matrix(*np.array(list(firsts), int).reshape(-1, 2).T, shape)
    timeline = Timeline(np.array(list(firsts.values()), float), now, HORIZON, listed)
    counts = column_sizes(likes)
    return TrainingSet(likes, likes, np.flatnonzero(counts), features, counts.astype(float), True, 20, 0, timeline)


class Shop:
    """Each user favours a genre, and items launch and fade. The last `dead` items were listed first and never sell."""

    def __init__(self, dead=0):
        random = np.random.default_rng(0)
        self.launches = np.minimum(random.uniform(-30, NOW + HORIZON, 240), NOW)
        self.genres = np.arange(240 + dead) % GENRES
        self.listed = np.r_[self.launches, np.full(dead, -30)]
        appeal = random.lognormal(0, 0.7, 240)
        self.entries = []
        for time in np.sort(random.uniform(0, NOW + HORIZON, 9000)):
            user = random.integers(min(USERS, 100 + 4 * time))
            ages = time - self.launches
            chances = (ages >= 0) * np.exp(-np.abs(ages) / 15) * appeal * (1 + 9 * (self.genres[:240] == user % GENRES))
            self.entries.append((user, random.choice(240, p=chances / chances.sum()), time))

    def training(self, now=NOW, until=None, content=True, dated=False):
        features = sparse.csr_array(np.eye(GENRES, dtype=np.float32)[self.genres]) if content else None
        entries = [entry for entry in self.entries if entry[2] < (until or now)]
        return training_set(entries, (USERS, len(self.genres)), now, features, self.listed if dated else None)


@pytest.fixture(scope="module")
def timed_shop():
    return Shop()


@pytest.fixture(scope="module")
def fitted(timed_shop):
    return MODEL.fit(timed_shop.training())


def scores(model):
    return model.scorer.table(np.arange(model.scorer.shape[0]))


def unchanged(training):
    users, items = training.likes.shape
    return Changes(np.arange(users), np.arange(items), training.likes, np.arange(0))


def test_trends_and_histories_by_hand():
    past = Past.of(training_set([(0, 0, 75), (0, 1, 95), (1, 1, 90)], (2, 3)), 0)
    items = covariates.item_covariates(past, 4, np.zeros(3), np.zeros(3))
    assert np.exp(items["medium trend"]) == pytest.approx([0.3 + 1 / 32, 0.3 + 1 / 2 + 1 / 4, 0.3])
    assert np.exp(items["medium newcomer trend"]) == pytest.approx([0.3 + 1 / 32, 0.3 + 1 / 4, 0.3])
    assert items["untested"] == pytest.approx([1 / 11, 1 / 5, 1])
    short = covariates.histories(past)[1].toarray()
    assert short == pytest.approx(10 * np.array([[1 / 33, 16 / 33, 0], [0, 1 / 2, 0]]))


def test_next_items_match_a_slow_reference():
    random = np.random.default_rng(0)
    training = training_set(zip(*random.integers(0, 30, (2, 600)), random.uniform(0, NOW, 600), strict=True), (30, 30))
    counts = np.zeros((30, 30))
    for user in range(30):
        own = entry_rows(training.likes) == user
        history = sorted(zip(training.timeline.times[own], training.likes.indices[own], strict=True))
        for place, (_, first) in enumerate(history):
            for step, (time, second) in enumerate(history[place + 1 : place + 17], 1):
                weight = 0.5 ** ((NOW - time) / HORIZON / 16) / step**0.5
                counts[first, second] += weight
                counts[second, first] += weight / 2
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    lifts = np.maximum(np.log((counts + 2) / (expected + 2)), 0)
    assert next_items(Past.of(training, 0)).toarray() == pytest.approx(lifts, abs=1e-5)


@pytest.mark.parametrize("content", [True, False])
def test_the_scorer_is_the_weighted_sum_of_the_terms_that_training_sees(timed_shop, content):
    snapshot = Snapshot.of(Past.of(timed_shop.training(content=content), 0), 8)
    user_rows = np.arange(0, USERS, 25)
    terms = snapshot.terms(user_rows, sparse.csr_array(np.ones((len(user_rows), 240))))
    weights = dict(zip(terms, np.random.default_rng(0).normal(size=len(terms)).tolist(), strict=True))
    total = sum(weights[name] * values for name, values in terms.items())
    assert snapshot.scorer(weights, np.zeros(240)).table(user_rows).ravel() == pytest.approx(total, abs=1e-3)
    history = snapshot.histories["long"][user_rows].toarray()
    assert terms["long next"] == pytest.approx((history @ snapshot.next_items.toarray()).ravel(), abs=1e-4)


def test_the_logit_finds_the_weights_that_made_the_choices():
    terms = np.random.default_rng(0).normal(size=(2, 40, 5)).astype(np.float32)
    chosen = 100 * softmax(3 * terms[0] - terms[1], axis=1).ravel()
    choices = Choices(["a", "b"], terms.reshape(2, -1), np.zeros(200, np.float32), chosen, np.arange(0, 200, 5))
    assert fit_logit([choices], {}, 1e-3) == pytest.approx({"a": 3, "b": -1}, abs=0.05)
    assert fit_logit([], {"a": 2}, 1) == {"a": 2}


@pytest.mark.parametrize("content", [True, False])
def test_it_beats_trending_on_the_next_horizon(timed_shop, content):
    training = timed_shop.training(content=content)
    truth = (timed_shop.training(NOW + HORIZON).likes - training.likes).toarray()
    scorer = MODEL.fit(training).scorer
    trend = np.bincount(training.likes.indices, 0.5 ** ((NOW - training.timeline.times) / 5), 240)
    trending = type(scorer)(np.ones((USERS, 1), np.float32), trend[:, None].astype(np.float32))
    hits = [
        np.take_along_axis(truth, rank(one, 5, excluded=training.seen).columns, 1).sum() for one in (scorer, trending)
    ]
    assert hits[0] > 1.5 * hits[1]


def test_nothing_after_now_leaks_in(timed_shop):
    cut = MODEL.fit(timed_shop.training(80))
    whole = MODEL.fit(timed_shop.training(80, until=NOW))
    assert whole.weights == cut.weights
    assert np.array_equal(scores(whole), scores(cut))


def test_threads_change_nothing(timed_shop):
    tables = []
    for threads in 1, 3:
        with workers.using(threads):
            tables.append(scores(MODEL.fit(timed_shop.training())))
    assert np.array_equal(*tables)


def test_an_update_keeps_the_weights_and_moves_the_clock(timed_shop, fitted):
    training = timed_shop.training()
    assert np.array_equal(scores(fitted.update(training, unchanged(training))), scores(fitted))
    earlier = MODEL.fit(timed_shop.training(NOW - HORIZON + 0.5))
    updated = earlier.update(training, unchanged(training))
    assert updated.weights == earlier.weights
    before, after = (timed_shop.launches[rank(one.scorer, 10).columns].mean() for one in (earlier, updated))
    assert after > before + 2


def test_an_update_learns_the_weights_again_after_a_horizon_but_not_from_silence(timed_shop, fitted):
    training = timed_shop.training()
    updated = MODEL.fit(timed_shop.training(NOW - HORIZON)).update(training, unchanged(training))
    assert (updated.weights, updated.learned) == (fitted.weights, NOW)
    silent = timed_shop.training(NOW + 2 * HORIZON, until=NOW)
    assert fitted.update(silent, unchanged(silent)).weights == fitted.weights


def test_an_items_first_likes_each_lift_it_by_a_bounded_step(timed_shop, fitted):
    before = timed_shop.training()
    unsold = np.flatnonzero(column_sizes(before.likes) == 0)[:3]
    entries = [entry for entry in timed_shop.entries if entry[2] < NOW]
    means = [scores(fitted).mean(axis=0)[unsold]]
    for first_user in 0, 60:
        entries += [(first_user + item, item, NOW - 0.01) for item in unsold]
        training = training_set(entries, (USERS, 240), features=before.features)
        means.append(scores(fitted.update(training, unchanged(training))).mean(axis=0)[unsold])
    first, second = np.diff(means, axis=0)
    assert np.all(second > 0)
    assert np.all((first > 0) & (first < 2))


def test_a_user_with_no_history_gets_the_newcomers_list(timed_shop):
    training = timed_shop.training(60)
    model = MODEL.fit(training)
    newcomer = model.newcomer(model.scored_users(training))
    assert newcomer.items is model.scorer.items
    assert row_sizes(training.likes)[-1] == 0
    assert newcomer.table(np.arange(1))[0] == pytest.approx(scores(model)[-1])
    assert np.median(timed_shop.launches[rank(newcomer, 10).columns]) > 45


def test_dead_stock_gets_no_slots_and_launches_keep_theirs():
    lists = [rank(MODEL.fit(shop.training(dated=True)).scorer, 20).columns for shop in (Shop(), Shop(dead=240))]
    launched = [np.isin(columns, np.flatnonzero(Shop().launches == NOW)).mean() for columns in lists]
    assert (lists[1] >= 240).mean() < 0.001
    assert launched[1] > 0.9 * launched[0] > 0


def test_undated_items_that_never_sell_do_not_swell_new_items_share():
    shares = []
    for shop in Shop(dead=30), Shop(dead=600):
        training = shop.training()
        chances = softmax(scores(MODEL.fit(training)), axis=1)
        shares.append(chances[:, column_sizes(training.likes) == 0].sum(axis=1).mean())
    assert shares[1] == pytest.approx(shares[0], rel=0.4)


def test_it_is_saved_whole(fitted):
    arrays = {}
    loaded = FittedTemporal.load(fitted.save(arrays, "model"), arrays)
    assert loaded.weights == fitted.weights
    assert np.array_equal(scores(loaded), scores(fitted))


def test_it_asks_for_times(timed_shop):
    with pytest.raises(FairshotError, match="--time-column"):
        MODEL.fit(replace(timed_shop.training(), timeline=None))


@settings(max_examples=100)
@given(
    st.lists(st.tuples(st.integers(0, 4), st.integers(0, 5), st.sampled_from([-1e5, 65, 75, 85, 90, 95, 99.9]))),
    st.lists(st.sampled_from([np.nan, -1e5, 80, 200]), min_size=6, max_size=6) | st.none(),
    st.booleans(),
    st.booleans(),
)
def test_any_tiny_log_gives_finite_scores(entries, listed, content, dislikes):
    features = sparse.csr_array(np.eye(3, 2, dtype=np.float32)[np.arange(6) % 3]) if content else None
    training = training_set(entries, (5, 6), features=features, listed=listed and np.array(listed, float))
    if dislikes:
        training = replace(training, likes=sparse.csr_array(sparse.triu(training.likes, format="csr")))
    assert np.isfinite(scores(Temporal().fit(training))).all()
