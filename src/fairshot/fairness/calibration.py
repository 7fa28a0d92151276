"""Turning scores into the chance that the user likes the item, on one scale for new items and old."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from fairshot.arrays import Arrays, Flags, Floats, Ints, Sparse, pattern, row_sizes, sample
from fairshot.fairness.base import Problem
from fairshot.ranking import workers
from fairshot.ranking.scorer import USER_BLOCK, Product

_MOST_CELLS = 2**23
_MOST_ITEMS = 4000  # Of the new ones, and again of the old.
_FEWEST_USERS = 2000
_MOST_EXAMPLES = 100_000  # Of matches, and again of other pairs.
_USERS_FOR_STANDINGS = 2048
_CELLS_IN_CACHE = 2**16
_PENALTY = 1e-4


@dataclass(frozen=True)
class Standardised:
    """A scorer with mean 0 and spread 1 for each user, and the traits that say how such a score reads for them."""

    scorer: Product
    traits: Floats
    # By item: the mean and the log spread of its scores, centred, and 1 if it is new among old ones.
    # A buried item is low in one or both of the first two.
    standings: Floats
    norms: Floats  # What the traits were standardised by: the least spread, then their means and units.

    @classmethod
    def of(cls, scorer: Product, problem: Problem, like: Standardised | None = None) -> Standardised:
        """The traits are the mean and log spread of a user's base scores, and their log history length.

        They are standardised afresh for each set of items, so that a refit which rescales the scores moves nothing.
        Further users of the same items are treated `like` the earlier ones.
        """
        mean, spread = problem.base.moments
        least = like.norms[0] if like else 0.01 * spread.mean() + 1e-30
        traits = np.column_stack([mean, np.log(spread + least), np.log1p(row_sizes(problem.history))])
        standard = scorer.standardised()
        if like:
            norms = like.norms
            standings = like.standings
        else:
            norms = np.r_[least, traits.mean(axis=0), traits.std(axis=0) + 1e-6 * np.abs(traits).max(axis=0) + 1e-30]
            standings = np.column_stack([_standings(standard, problem.seed), problem.new & ~problem.new.all()])
        traits = np.column_stack([np.ones(len(traits)), np.clip((traits - norms[1:4]) / norms[4:], -4, 4)])
        return cls(standard, traits, standings.astype(np.float32), norms)

    def without_users(self) -> Standardised:
        """All that `like` needs."""
        return replace(self, scorer=Product(self.traits[:0], self.traits[:0]), traits=self.traits[:0])


def _standings(scorer: Product, seed: int) -> Floats:
    users = sample(np.arange(scorer.shape[0]), _USERS_FOR_STANDINGS, seed)

    def sums(block: slice) -> Floats:
        scores = scorer.table(users[block])
        return np.array([scores.sum(axis=0), np.square(scores, out=scores).sum(axis=0)], np.float64)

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

    That keeps each user's order. The item's standing adds a term whose weights may not be negative: it can show that
    buried items are liked less than their scores say, and so cost more to promote, but never that they cost less.
    Among old items, a new one has an offset and a factor on the slope of its own, as its score comes by another route.
    """

    coefficients: Floats  # Traits × 4.
    item_weights: Floats  # On the three standings, then the log of a new item's factor.

    @classmethod
    def untrained(cls, density: float = 0.01) -> Calibrator:
        """Where fitting starts, and all there is when no match is known."""
        coefficients = np.zeros((4, 4))
        coefficients[0] = -1, -1, -1, np.log(density)
        return cls(coefficients, np.zeros(4))

    @classmethod
    def recalled(cls, memory: Arrays) -> Calibrator:
        return cls(memory["calibrator.users"].reshape(4, 4), memory["calibrator.items"].reshape(4))

    def remembered(self) -> Arrays:
        return {"calibrator.users": self.coefficients, "calibrator.items": self.item_weights}

    def chances(self, scores: Floats, traits: Floats, standings: Floats | None = None) -> Floats:
        """The chances for a table of standardised scores.

        `standings` has a row for each column of the table, or for each cell. With none, they are an average item's.
        """
        linear = (traits @ self.coefficients).astype(np.float32)
        weights = np.logaddexp(0, linear[:, :3])
        standings = np.zeros((1, 3), np.float32) if standings is None else standings
        by_item = (
            standings @ self.item_weights[:3].astype(np.float32),
            np.exp(standings[..., 2] * np.float32(self.item_weights[3])),
        )
        offsets, factors = (np.broadcast_to(values, scores.shape) for values in by_item)
        chances = np.empty(scores.shape, np.float32)
        for rows in workers.blocks(len(scores), max(1, _CELLS_IN_CACHE // scores.shape[1])):
            first, second, third = (weights[rows, at, None] * values for at, values in enumerate(_basis(scores[rows])))
            chances[rows] = _sigmoid((first + second + third) * factors[rows] + linear[rows, 3:] + offsets[rows])
        return chances


def calibrate(standard: Standardised, matches: Sparse, excluded: Sparse, seed: int) -> tuple[Calibrator, float]:
    """Fit on held-out matches. Also gives the relative error of the matches that it then expects for one item."""
    from scipy import optimize  # A quarter of a second that only fitting should pay.

    groups = [np.flatnonzero(standard.standings[:, 2] == flag) for flag in (0, 1)]
    items = np.sort(np.concatenate([sample(group, _MOST_ITEMS, seed) for group in groups]))
    users = sample(np.arange(matches.shape[0]), max(_FEWEST_USERS, _MOST_CELLS // len(items)), seed)
    scores = standard.scorer.for_items(items).table(users)
    traits = standard.traits[users]
    liked, closed = (pattern(pairs[users][:, items]).astype(bool).toarray() for pairs in (matches, excluded))
    rows, columns, weights = _examples(scores, liked, closed, seed)
    labels = liked[rows, columns].astype(np.float32)
    standings = standard.standings[items[columns]]
    is_new = standings[:, 2].copy()
    weights = (weights / max(float(weights @ labels), 1)).astype(np.float32)
    # Each example reads its user's three weights, and their offset.
    basis = sparse.csr_array(
        (
            np.column_stack(_basis(scores[rows, columns])).ravel(),
            (3 * rows[:, None] + np.arange(3)).ravel(),
            np.arange(0, 3 * len(rows) + 1, 3),
        ),
        shape=(len(rows), 3 * len(users)),
    )
    offsets = sparse.eye_array(len(users), dtype=np.float32, format="csr")[rows]

    def loss(flat: Floats) -> tuple[float, Floats]:
        linear = (traits @ flat[:-4].reshape(-1, 4)).astype(np.float32)
        by_item = flat[-4:].astype(np.float32)
        factors = 1 + is_new * np.expm1(by_item[3])
        by_score = factors * (basis @ np.logaddexp(0, linear[:, :3]).ravel())
        logits = by_score + offsets @ linear[:, 3] + standings @ by_item[:3]
        chances = _sigmoid(logits)
        errors = weights * (chances - labels)
        slopes = np.column_stack(
            [((errors * factors) @ basis).reshape(-1, 3) * _sigmoid(linear[:, :3]), errors @ offsets]
        )
        losses = weights * (np.maximum(logits, 0) - np.log(np.maximum(chances, 1 - chances)) - labels * logits)
        gradient = np.r_[(traits.T @ slopes).ravel(), errors @ standings, (errors * by_score) @ is_new]
        return float(losses.sum(dtype=np.float64) + _PENALTY * flat @ flat), gradient + 2 * _PENALTY * flat

    start = Calibrator.untrained((liked.sum() + 1) / liked.size)
    bounds = [*[(None, None)] * start.coefficients.size, (0, None), (0, None), (None, None), (-3, 3)]
    first = np.r_[start.coefficients.ravel(), start.item_weights]
    fitted = optimize.minimize(loss, first, jac=True, bounds=bounds, options={"maxiter": 60, "ftol": 1e-6}).x
    calibrator = Calibrator(fitted[:-4].reshape(-1, 4), fitted[-4:])
    chances = calibrator.chances(scores, traits, standard.standings[items])
    expected = chances.sum(axis=0, dtype=np.float64, where=~closed)
    return calibrator, float(np.sqrt(np.square(liked.sum(axis=0) - expected).sum() / (np.square(expected).sum() or 1)))


def _examples(scores: Floats, liked: Flags, closed: Flags, seed: int) -> tuple[Ints, Ints, Floats]:
    """A weighted sample of the open pairs. It favours matches and high scores, which are few and decide the lists."""
    odds = np.exp(np.clip(scores, 0, 5))
    odds[closed] = 0
    odds *= _MOST_EXAMPLES / (odds.sum(dtype=np.float64) or 1)
    odds[liked] = _MOST_EXAMPLES / max(liked.sum(), 1)
    rows, columns = np.nonzero(np.random.default_rng(seed).random(scores.shape, np.float32) < odds)
    return rows, columns, 1 / np.minimum(odds[rows, columns], 1).astype(np.float64)
