"""What is known of each item and each user at a moment. All of it is smooth in an item's likes and in its age."""

import numpy as np

from fairshot.arrays import Floats, Sparse, with_data
from fairshot.metrics.ndcg import ideal_dcg
from fairshot.models.temporal.kernels import damped_sums
from fairshot.models.temporal.past import Past, decayed

type Covariates = dict[str, Floats]

HALF_LIVES = {"short": 0.12, "medium": 0.5, "long": 2}
CUTOFF = 20
_HISTORY_HALF_LIVES = (4, 0.5)
_HISTORY_TOTAL = 10  # Similarities are small, and this brings their weights near 1, where the prior expects them.
_COUNT_PRIOR = 0.3
_LAUNCH_HALF_LIFE = 4
_PERIODS_A_HORIZON = 16
_OLDEST = 64  # In horizons. Older likes weigh next to nothing, and share one period.
_FEW_LIKES = 5
_FIRST_VISIT = 0.5


def launches(past: Past) -> tuple[float, Floats]:
    """How many likes a recent item got in its first horizon, and each item's log ratio to that, shrunk by its age."""
    early = past.by_item(past.item_ages_when_liked < 1)
    watched = np.minimum(past.item_ages, 1)
    weights = (past.item_counts > 0) * np.exp2(-past.item_ages / _LAUNCH_HALF_LIFE) * watched
    usual = float(weights @ early + 1) / float(weights @ watched + 1)
    strengths = np.log((early + 1) / (watched + 1 / usual))
    return usual, weights * (strengths - weights @ strengths / max(float(weights.sum()), 1e-9))


def heat(past: Past, usual_launch: float) -> Floats:
    """Each item's log rate of likes, less the liked items' mean. It starts at a usual launch's (Gamma-Poisson)."""
    half_life = HALF_LIVES["medium"]
    watched = half_life / np.log(2) * (1 - np.exp2(-past.item_ages / half_life))
    rates = np.log((past.by_item(past.decay(half_life)) + 1) / (watched + 1 / usual_launch))
    liked = past.item_counts > 0
    centred: Floats = rates - rates @ liked / max(liked.sum(), 1)
    return centred


def item_covariates(past: Past, usual_launch: float, content_heat: Floats, content_launch: Floats) -> Covariates:
    """The terms of an item's bias."""
    counts = past.item_counts
    ages = past.item_ages
    cold = 1 / (1 + counts / _FEW_LIKES)
    untested = 1 / (1 + ages * usual_launch)
    young = np.exp(-ages)
    covariates = _trends(past)
    return covariates | {
        "count": np.log1p(counts),
        "cold": cold,
        "age": np.log(ages + 0.1),
        "young": young,
        "very young": np.exp(-8 * ages),
        "untested": untested,
        "squared trend": covariates["medium trend"] ** 2 / 10,
        "young trend": young * covariates["short trend"],
        "audience": _audience(past),
        "content heat": content_heat,
        "cold content heat": cold * content_heat,
        "content launch": content_launch,
        "untested content launch": untested * content_launch,
    }


def _trends(past: Past) -> Covariates:
    """Logs of decayed counts: of likes, of likes with bursts damped, and of the likes of users who had just come."""
    last = int(_OLDEST * _PERIODS_A_HORIZON)
    by_item = with_data(past.likes, np.minimum(past.like_ages * _PERIODS_A_HORIZON, last).astype(np.int16)).tocsc()
    by_period = np.exp2(-np.arange(last + 1)[:, None] / _PERIODS_A_HORIZON / np.array(list(HALF_LIVES.values())))
    steady = damped_sums(by_item.indptr.astype(np.int64), by_item.data, by_period)
    first_visit = past.of_users(past.age_by_user(np.maximum, 0)) - past.like_ages < _FIRST_VISIT
    first_gains = first_visit / past.of_users(np.maximum(ideal_dcg(past.by_user(first_visit), CUTOFF), 1))
    trends = {}
    for at, (name, half_life) in enumerate(HALF_LIVES.items()):
        weights = past.decay(half_life)
        trends[f"{name} trend"] = np.log(past.by_item(weights) + _COUNT_PRIOR)
        trends[f"{name} steady trend"] = 2 * np.log(steady[:, at] + _COUNT_PRIOR)
        trends[f"{name} newcomer trend"] = np.log(past.by_item(weights * first_gains) + _COUNT_PRIOR)
    return trends


def _audience(past: Past) -> Floats:
    """How much longer than usual the histories of an item's recent users are."""
    weights = past.decay(HALF_LIVES["long"])
    lengths = past.of_users(np.log(np.maximum(past.user_counts, 1)))
    usual = np.float32(past.by_item(weights * lengths).sum() / max(float(past.by_item(weights).sum()), 1e-9))
    return past.by_item(weights * (lengths - usual)) / (past.by_item(weights) + _FEW_LIKES)


def histories(past: Past) -> list[Sparse]:
    """Each user's likes, weighted for a long and for a short memory. A short history weighs less in all."""
    # Counted back from the user's last like, as one who has been away has not lost their taste.
    ages = past.like_ages - past.of_users(past.age_by_user(np.minimum, np.inf))
    decays = (decayed(ages, half_life) for half_life in _HISTORY_HALF_LIVES)
    shares = (_HISTORY_TOTAL * decay / past.of_users(past.by_user(decay) + 1) for decay in decays)
    return [with_data(past.likes, share.astype(np.float32)) for share in shares]


def habits(past: Past, items: Covariates) -> Covariates:
    """For each like: how popular its item is, how old, and how old it was then."""
    return {
        "mainstream": items["long trend"][past.item_rows],
        "vintage": items["age"][past.item_rows],
        "lateness": np.log(past.item_ages_when_liked + 0.3),
    }


def user_covariates(past: Past, history: Sparse, habits: Covariates, usual: dict[str, float]) -> Covariates:
    """What sets how far a user follows trends, novelty and their own history. Each is near 0 for a usual user."""
    return {
        "constant": np.ones(past.likes.shape[0]),
        "length": np.log1p(past.user_counts) - 2,
        "recency": 1 / (1 + past.age_by_user(np.minimum, np.inf)) - 0.5,
    } | {name: past.by_user(history.data * (values - usual[name])) for name, values in habits.items()}
