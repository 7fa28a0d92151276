"""Step 2 of `opportunity`: turn scores into the chance that the user likes the item."""

from dataclasses import dataclass

import numpy as np
from scipy import optimize

from fairshot.arrays import Flags, Floats, Ints, Sparse, row_sizes, sample
from fairshot.ranking import workers
from fairshot.ranking.scorer import USER_BLOCK, Product

_MOST_CELLS = 2**23
_FEWEST_USERS = 2000
_MOST_EXAMPLES = 100_000  # Of matches, and again of other pairs.
_USERS_FOR_STANDINGS = 4096
_CELLS_IN_CACHE = 2**16
_PENALTY = 1e-4


def inverse_spreads(spreads: Floats) -> Floats:
    """1 / spread, or 0 for a user whose scores differ by rounding alone."""
    real = spreads > 1e-6 * spreads.mean() + 1e-30
    return np.where(real, 1 / np.where(real, spreads, 1), 0)


@dataclass(frozen=True)
class Standardised:
    """A scorer with mean 0 and spread 1 for each user, and the traits that say how such a score reads for them."""

    scorer: Product
    traits: Floats
    standings: Floats  # Items × (mean, log spread) of their scores, centred. A buried item is low in one or both.

    @classmethod
    def of(cls, scorer: Product, base: Product, history: Sparse, seed: int) -> "Standardised":
        """The traits are the mean and log spread of a user's base scores, and their log history length."""
        base_mean, base_spread = base.moments()
        mean, spread = (base_mean, base_spread) if scorer is base else scorer.moments()
        factors = inverse_spreads(spread)
        standard = scorer.scaled(users=factors).plus(-mean * factors, np.ones(scorer.shape[1]))
        traits = np.column_stack(
            [base_mean, np.log(base_spread + 0.01 * base_spread.mean() + 1e-30), np.log1p(row_sizes(history))]
        )
        # Standardised afresh for each set of items, so that a refit which rescales the scores moves nothing.
        units = traits.std(axis=0) + 1e-6 * np.abs(traits).max(axis=0) + 1e-30
        traits = np.clip((traits - traits.mean(axis=0)) / units, -4, 4)
        return cls(standard, np.column_stack([np.ones(len(traits)), traits]), _standings(standard, seed))


def _standings(scorer: Product, seed: int) -> Floats:
    users = sample(np.arange(scorer.shape[0]), _USERS_FOR_STANDINGS, seed)

    def sums(block: slice) -> Floats:
        scores = scorer.table(users[block])
        return np.array([scores.sum(axis=0), np.square(scores).sum(axis=0)], np.float64)

    mean, square = np.sum(workers.each(sums, workers.blocks(len(users), USER_BLOCK)), axis=0) / len(users)
    standings = np.column_stack([mean, 0.5 * np.log(np.maximum(square - mean**2, 0) + 0.01)])
    centred: Floats = standings - standings.mean(axis=0)
    return centred


def _basis(scores: Floats) -> tuple[Floats, Floats, Floats]:
    return 0.3 * scores, _asinh(scores), _asinh(4 * scores)


def _asinh(values: Floats) -> Floats:
    # NumPy's own is several times slower without AVX-512. Far below zero this form would cancel to log(0).
    values = np.maximum(values, -100)
    result: Floats = np.log(values + np.sqrt(values * values + 1))
    return result


def _sigmoid(logits: Floats) -> Floats:
    chances: Floats = 1 / (1 + np.exp(-np.clip(logits, -30, 30)))
    return chances


@dataclass(frozen=True)
class Calibrator:
    """logit = positive weights on z, asinh(z) and asinh(4z), plus an offset; all four come from the user's traits.

    That keeps each user's order. The item's standing adds a last term, whose weights may not be negative: it can show
    that buried items are liked less than their scores say, and so cost more to promote, but never that they cost less.
    """

    coefficients: Floats  # Traits × 4.
    standing_weights: Floats

    def chances(self, scores: Floats, traits: Floats, standings: Floats | None = None) -> Floats:
        """The chances for a table of standardised scores. With no `standings`, they are an average item's."""
        linear = (traits @ self.coefficients).astype(np.float32)
        weights = np.logaddexp(0, linear[:, :3])
        by_item = np.float32(0) if standings is None else (standings @ self.standing_weights).astype(np.float32)
        chances = np.empty(scores.shape, np.float32)
        for rows in workers.blocks(len(scores), max(1, _CELLS_IN_CACHE // scores.shape[1])):
            logits = linear[rows, 3:] + by_item
            for at, values in enumerate(_basis(scores[rows])):
                logits = logits + weights[rows, at, None] * values
            chances[rows] = _sigmoid(logits)
        return chances


def calibrate(standard: Standardised, likes: Sparse, seed: int) -> tuple[Calibrator, float]:
    """Fit on held-out items. Also gives the relative error of the matches that it then expects for one item."""
    users = sample(np.arange(likes.shape[0]), max(_FEWEST_USERS, _MOST_CELLS // likes.shape[1]), seed)
    scores, liked, traits = standard.scorer.table(users), likes[users].toarray() > 0, standard.traits[users]
    rows, columns, weights = _examples(scores, liked, seed)
    basis, labels = _basis(scores[rows, columns]), liked[rows, columns]
    standings = standard.standings[columns]
    sizes = np.bincount(rows, minlength=len(users))
    weights /= max(float(weights @ labels), 1)

    def loss(flat: Floats) -> tuple[float, Floats]:
        linear = traits @ flat[:-2].reshape(-1, 4)
        positive = np.logaddexp(0, linear[:, :3])
        logits = np.repeat(linear[:, 3], sizes) + standings @ flat[-2:]
        for at, values in enumerate(basis):
            logits += np.repeat(positive[:, at], sizes) * values
        chances = _sigmoid(logits)
        errors = weights * (chances - labels)
        slopes: Floats = np.column_stack([np.bincount(rows, errors * values, len(users)) for values in (*basis, 1)])
        slopes[:, :3] *= _sigmoid(linear[:, :3])
        value = weights @ (np.maximum(logits, 0) - np.log(np.maximum(chances, 1 - chances)) - labels * logits)
        gradient = np.r_[(traits.T @ slopes).ravel(), errors @ standings]
        return float(value + _PENALTY * flat @ flat), gradient + 2 * _PENALTY * flat

    start = np.zeros((traits.shape[1], 4))
    start[0] = -1, -1, -1, np.log((liked.sum() + 1) / liked.size)
    bounds = [(None, None)] * start.size + [(0, None)] * 2
    fitted = optimize.minimize(
        loss, np.r_[start.ravel(), 0, 0], jac=True, bounds=bounds, options={"maxiter": 60, "ftol": 1e-6}
    ).x
    calibrator = Calibrator(fitted[:-2].reshape(-1, 4), fitted[-2:])
    expected = calibrator.chances(scores, traits, standard.standings).sum(axis=0, dtype=np.float64)
    return calibrator, float(np.sqrt(np.square(liked.sum(axis=0) - expected).sum() / np.square(expected).sum()))


def _examples(scores: Floats, liked: Flags, seed: int) -> tuple[Ints, Ints, Floats]:
    """A weighted sample of the pairs. It favours matches and high scores, which are few and decide the lists."""
    odds = np.exp(np.clip(scores, 0, 3))
    odds *= _MOST_EXAMPLES / odds.sum(dtype=np.float64)
    odds[liked] = _MOST_EXAMPLES / max(liked.sum(), 1)
    rows, columns = np.nonzero(np.random.default_rng(seed).random(scores.shape, np.float32) < odds)
    return rows, columns, 1 / np.minimum(odds[rows, columns], 1).astype(np.float64)
