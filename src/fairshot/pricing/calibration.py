"""Turning scores into the chance that the user likes the item, on one scale for new items and old."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from fairshot.arrays import Flags, Floats, Ints, pattern, sample
from fairshot.pricing.kernels import fill_basis, sigmoid
from fairshot.pricing.task import Task, Validation, visitors
from fairshot.ranking import workers
from fairshot.ranking.scorer import USER_BLOCK, Product
from fairshot.state import State

_MOST_CELLS = 2**23
_MOST_ITEMS = 4000  # Of the new ones, and again of the old.
_FEWEST_USERS = 2000
_FEWEST_FOR_ITEMS = 256
_CELLS_FOR_ITEMS = 2**23
_MOST_EXAMPLES = 100_000  # Of matches, and again of other pairs.
_SHARE_FOR_SCORE_ALONE = 0.4  # Of those cells and examples, as there is less to learn.
_CELLS_IN_CACHE = 2**15
_PENALTY = 1e-4


@dataclass(frozen=True)
class Standardised:
    """A scorer with mean 0 and spread 1 for each user, and the features that say how such a score reads."""

    scorer: Product
    user_features: Floats
    item_features: Floats


@dataclass(frozen=True)
class Standardiser(State):
    """It is made afresh for each set of items, so that a refit which rescales the scores moves nothing.

    A user's features are 1, the mean and the log spread of their base scores, and the log of their activity. An item's
    are the mean and the log spread of its scores, and 1 if it is new among old ones. A buried item is low in one or
    both of the first two.
    """

    least_spread: float
    centres: Floats
    units: Floats
    item_features: Floats

    @classmethod
    def of(cls, scorer: Product, task: Task) -> Standardiser:
        least = 0.01 * float(np.median(task.prior.moments[1])) + 1e-30
        # The users who come stand for all, as validation knows no others.
        users = visitors(task.traffic.visits, _FEWEST_USERS, task.seed)[0]
        features = _user_features(task, least)[users]
        # No one user may set the scale for the rest.
        features = np.clip(features, *np.quantile(features, [0.01, 0.99], axis=0, method="nearest"))
        units = features.std(axis=0) + 1e-6 * np.abs(features).max(axis=0) + 1e-30
        users = sample(users, max(_FEWEST_FOR_ITEMS, _CELLS_FOR_ITEMS // scorer.shape[1]), task.seed)
        some = scorer.for_users(users).standardised()
        some = replace(task.evidence.for_users(users), pairs=None).standardised(some) if task.evidence else some
        items = np.column_stack([_item_moments(some), task.pool.new & ~task.pool.new.all()])
        return cls(least, features.mean(axis=0), units, items.astype(np.float32))

    def __call__(self, scorer: Product, task: Task) -> Standardised:
        features = np.clip((_user_features(task, self.least_spread) - self.centres) / self.units, -4, 4)
        scorer = scorer.standardised()
        scorer = task.evidence.standardised(scorer) if task.evidence else scorer
        return Standardised(scorer, np.insert(features, 0, 1, axis=1), self.item_features)


def _user_features(task: Task, least_spread: float) -> Floats:
    mean, spread = task.prior.moments
    return np.column_stack([mean, np.log(spread + least_spread), np.log1p(task.traffic.activity)])


def _item_moments(scorer: Product) -> Floats:
    def sums(block: slice) -> Floats:
        scores = scorer.table(np.arange(block.start, block.stop))
        return np.array([scores.sum(axis=0), np.square(scores, out=scores).sum(axis=0)], np.float64)

    mean, square = np.sum(workers.each(sums, workers.blocks(scorer.shape[0], USER_BLOCK)), axis=0) / scorer.shape[0]
    moments = np.column_stack([mean, 0.5 * np.log(np.maximum(square - mean**2, 0) + 0.01)])
    centred: Floats = moments - moments.mean(axis=0)
    return centred


def _basis(scores: Floats) -> Floats:
    """0.3 z, asinh z and asinh 4z, along a new first axis."""
    basis = np.empty((3, *scores.shape), np.float32)
    fill_basis(np.ascontiguousarray(scores, np.float32).ravel(), basis.reshape(3, -1))
    return basis


def _sigmoid(logits: Floats) -> Floats:
    chances = np.array(logits, np.float32, order="C")
    sigmoid(chances.ravel())
    return chances


@dataclass(frozen=True)
class Chances:
    """A calibrator's terms for some users and items."""

    by_user: Floats  # 4 × users: the weights of the basis, and an offset.
    by_item: Floats  # 2 × items: an offset, and a factor on the slope.

    def __call__(self, scores: Floats, users: Ints, items: Ints | None = None) -> Floats:
        """The chances for standardised scores, whose users and items broadcast to them. No item is an average one."""
        chances = np.empty(scores.shape, np.float32)

        def fill(part: slice) -> None:
            *weights, user_offsets = self.by_user.take(users[part], axis=1)
            logits, *others = _basis(scores[part])
            logits *= weights[0]
            for weight, values in zip(weights[1:], others, strict=True):
                logits += np.multiply(values, weight, out=values)
            if items is not None:
                offsets, factors = self.by_item.take(items[part] if items.ndim == scores.ndim else items, axis=1)
                logits *= factors
                logits += offsets
            sigmoid(np.add(logits, user_offsets, out=chances[part]).ravel())

        workers.each(fill, workers.blocks(len(scores), max(1, _CELLS_IN_CACHE // max(scores[:1].size, 1))))
        return chances

    def raised(self, scores: Floats, factors: Floats) -> Floats:
        """The scores at which an average user's odds are so many times those at these."""
        grid = np.sinh(np.linspace(-5, 5, 1001))
        logits = self.by_user[:3].mean(axis=1) @ _basis(grid)
        raised: Floats = np.interp(np.interp(scores, grid, logits) + np.log(factors), logits, grid)
        return raised

    def for_users(self, rows: Ints) -> Chances:
        return Chances(self.by_user[:, rows], self.by_item)


@dataclass(frozen=True)
class Calibrator(State):
    """logit = positive weights on z, asinh(z) and asinh(4z), plus an offset; all four come from the user's features.

    That keeps each user's order. The item's features add a term whose weights may not be negative: it can show that
    buried items are liked less than their scores say, and so cost more to promote, but never that they cost less.
    Among old items, a new one has an offset and a factor on the slope of its own, as its score comes by another route.
    """

    coefficients: Floats  # User features × 4.
    item_weights: Floats  # On the three item features, then the log of a new item's factor.
    new_share: float = 1.0  # The most that new items can be expected to get of all likes.

    @classmethod
    def untrained(cls, density: float = 0.01) -> Calibrator:
        """Where fitting starts, and all there is when no match is known."""
        coefficients = np.zeros((4, 4))
        coefficients[0] = -1, -1, -1, np.log(density)
        return cls(coefficients, np.zeros(4))

    def capped(self, standard: Standardised, visits: Floats) -> Calibrator:
        """With new items held to their share. An earlier window shows only those that sold, and today's may not."""
        users = visitors(visits, USER_BLOCK, 0)[0]
        new = standard.item_features[:, 2] > 0
        chances = self.chances(standard)(standard.scorer.table(users), users[:, None], np.arange(len(new)))
        odds = chances[:, new].sum(dtype=np.float64) / chances[:, ~new].sum(dtype=np.float64)
        offset = min(0, np.log(self.new_share / (1 - self.new_share) / (odds + 1e-30)))
        return replace(self, item_weights=self.item_weights + np.array([0, 0, offset, 0]))

    def chances(self, standard: Standardised) -> Chances:
        linear = (standard.user_features @ self.coefficients).T
        items = standard.item_features
        by_item = items @ self.item_weights[:3], np.exp(items[:, 2] * self.item_weights[3])
        return Chances(np.array([*np.logaddexp(0, linear[:3]), linear[3]], np.float32), np.array(by_item, np.float32))


def calibrate(scorer: Product, validation: Validation, *, by_item: bool = True) -> tuple[Calibrator, float]:
    """Fit on held-out matches. Also gives the relative error of the matches that it then expects for one item.

    With `by_item` false, a chance goes by the score alone, as a user's list does.
    """
    from scipy import optimize  # A quarter of a second that only fitting should pay.

    task = validation.task
    matches = validation.matches
    seed = task.seed
    standard = Standardiser.of(scorer, task)(scorer, task)
    groups = [np.flatnonzero(standard.item_features[:, 2] == flag) for flag in (0, 1)]
    items = np.sort(np.concatenate([sample(group, _MOST_ITEMS, seed) for group in groups]))
    share = 1 if by_item else _SHARE_FOR_SCORE_ALONE
    users = sample(np.arange(matches.shape[0]), int(share * max(_FEWEST_USERS, _MOST_CELLS // len(items))), seed)
    scores = standard.scorer.for_items(items).table(users)
    user_features = standard.user_features[users]
    liked, is_excluded = (pattern(pairs[users][:, items]).astype(bool).toarray() for pairs in (matches, task.excluded))
    rows, columns, weights = _examples(scores, liked, is_excluded, share * _MOST_EXAMPLES, seed)
    labels = liked[rows, columns].astype(np.float32)
    item_features = standard.item_features[items[columns]]
    is_new = item_features[:, 2].copy()
    weights = (weights / max(float(weights @ labels), 1)).astype(np.float32)
    # Each example reads its user's three weights, and their offset.
    basis = sparse.csr_array(
        (
            _basis(scores[rows, columns]).T.ravel(),
            (3 * rows[:, None] + np.arange(3)).ravel(),
            np.arange(0, 3 * len(rows) + 1, 3),
        ),
        shape=(len(rows), 3 * len(users)),
    )
    offsets = sparse.eye_array(len(users), dtype=np.float32, format="csr")[rows]

    def loss(flat: Floats) -> tuple[float, Floats]:
        linear = (user_features @ flat[:-4].reshape(-1, 4)).astype(np.float32)
        item_weights = flat[-4:].astype(np.float32)
        factors = 1 + is_new * np.expm1(item_weights[3])
        by_score = factors * (basis @ np.logaddexp(0, linear[:, :3]).ravel())
        logits = by_score + offsets @ linear[:, 3] + item_features @ item_weights[:3]
        chances = _sigmoid(logits)
        errors = weights * (chances - labels)
        slopes = np.column_stack(
            [((errors * factors) @ basis).reshape(-1, 3) * _sigmoid(linear[:, :3]), errors @ offsets]
        )
        losses = weights * (np.maximum(logits, 0) - np.log(np.maximum(chances, 1 - chances)) - labels * logits)
        gradient = np.r_[(user_features.T @ slopes).ravel(), errors @ item_features, (errors * by_score) @ is_new]
        return float(losses.sum(dtype=np.float64) + _PENALTY * flat @ flat), gradient + 2 * _PENALTY * flat

    start = Calibrator.untrained((liked.sum() + 1) / liked.size)
    item_bounds = [(0, None), (0, None), (None, None), (-3, 3)] if by_item else [(0, 0)] * 4
    bounds = [*[(None, None)] * start.coefficients.size, *item_bounds]
    first = np.r_[start.coefficients.ravel(), start.item_weights]
    fitted = optimize.minimize(loss, first, jac=True, bounds=bounds, options={"maxiter": 60, "ftol": 1e-6}).x
    new_share = (task.pool.new[matches.indices].sum() + 1) / (matches.nnz + 1) if task.training.timeline else 1
    calibrator = Calibrator(fitted[:-4].reshape(-1, 4), fitted[-4:], float(new_share))
    chances = calibrator.chances(standard)(scores, users[:, None], items)
    expected = chances.sum(axis=0, dtype=np.float64, where=~is_excluded)
    return calibrator, float(np.sqrt(np.square(liked.sum(axis=0) - expected).sum() / (np.square(expected).sum() or 1)))


def _examples(scores: Floats, liked: Flags, is_excluded: Flags, most: float, seed: int) -> tuple[Ints, Ints, Floats]:
    """A weighted sample of the open pairs. It favours matches and high scores, which are few and decide the lists."""
    odds = np.exp(np.clip(scores, 0, 5))
    odds[is_excluded] = 0
    odds *= most / (odds.sum(dtype=np.float64) or 1)
    odds[liked] = most / max(int(liked.sum()), 1)
    rows, columns = np.nonzero(np.random.default_rng(seed).random(scores.shape, np.float32) < odds)
    return rows, columns, 1 / np.minimum(odds[rows, columns], 1).astype(np.float64)
