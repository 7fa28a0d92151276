"""Step 1 of `opportunity`: win accuracy for fairness to spend.

Each user's likes are regressed on kernel features of the items, and the result is blended with the base scorer.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np

from fairshot.arrays import Arrays, Floats, Ints, sample
from fairshot.fairness.base import Problem, Trial
from fairshot.fairness.kernel_features import gaussian_features, score_coordinates
from fairshot.metrics.holdout import Holdout
from fairshot.models.ridge import ridge
from fairshot.progress import track
from fairshot.ranking import workers
from fairshot.ranking.scorer import Product, Table, inverse_spreads

_CONTENT_WEIGHTS = (0.0, 0.25)
_PENALTIES = (0.1, 0.6, 3.6)
_SHARES = (1 / 3, 2 / 3)
_HALVINGS = 12
_MOST_CELLS, _FEWEST_USERS = 2**22, 1000
_TWIN_PENALTY = 0.7
# With no true holdout, the history must explain this much of how users' scores differ.
_LEAST_EXPLAINED = 0.85


@dataclass(frozen=True)
class Sharpening:
    """Scorers of the pool and of the trial's, NDCG gains at the budget's cutoffs, and how to sharpen again."""

    pool: Product
    trial: Product | None
    gain: Floats | float
    doubt: Floats | float  # The part of the gain that may be noise.
    note: str
    memory: Arrays

    @classmethod
    def none(cls, problem: Problem, reason: str) -> "Sharpening":
        """The scorers as they are."""
        return cls(problem.base, None, 0.0, 0.0, f"Not sharpened: {reason}.", {})


class _Recipe(NamedTuple):
    content_weight: float
    penalty: float
    share: float


def choose_sharpening(problem: Problem, trial: Trial) -> Sharpening:
    """Sharpen the scorer if the trial shows that it helps."""
    if problem.base.offers is not None or not problem.new.all():
        return Sharpening.none(problem, "that step is for vectors of new items alone")
    held = trial.problem
    coordinates = score_coordinates(held.scorer, held.warm_rows)
    rival = _twin(held, coordinates) if trial.in_sample else held.base
    refinements = {}
    for weight in _CONTENT_WEIGHTS if problem.features is not None else (0.0,):
        for penalty, scorer in zip(_PENALTIES, _refinements(held, coordinates, weight, _PENALTIES), strict=True):
            refinements[weight, penalty] = scorer
    recipes = [
        _Recipe(weight, penalty, share)
        for (weight, penalty), share in product(refinements, _SHARES[:1] if trial.in_sample else _SHARES)
    ]
    holdout = trial.holdout.thinned(max(_FEWEST_USERS, _MOST_CELLS // len(held.pool_rows)), problem.seed)
    recipe, gain, error = _cross_fit(rival, refinements, recipes, holdout, problem.seed)
    if trial.in_sample:
        # The stand-in's item vectors were trained on these very matches, so its gain errs low and needs no margin.
        doubt, helps = np.zeros_like(error), gain.mean() > 0
    else:
        # The pool is a sample of items too, and a small one strays further.
        doubt = error * np.sqrt(1 + len(held.pool_rows) / len(problem.pool_rows))
        helps = _clearly_helps(gain, doubt, problem.max_loss)
        # At a cutoff where the gain is unclear it is not spent, but its noise does not take the budget away.
        doubt = np.minimum(doubt, np.maximum(gain, 0))
    if not helps:
        return Sharpening.none(problem, "the held-out items showed no clear gain")

    refinement = _refinement(problem, recipe)
    if trial.in_sample and _explained(problem.base, refinement, problem.seed) < _LEAST_EXPLAINED:
        return Sharpening.none(problem, "the vectors may know more than the interactions, and only --holdout can tell")
    source = "a linear stand-in for the vectors, as there is no --holdout" if trial.in_sample else "the held-out items"
    note = f"Sharpened: NDCG@{problem.cutoffs[-1]} rose {gain[-1]:.1%} ± {error[-1]:.1%} on {source}."
    rehearsed = _blend(held.base, refinements[recipe.content_weight, recipe.penalty], recipe.share)
    return Sharpening(
        _blend(problem.base, refinement, recipe.share), rehearsed, gain, doubt, note, {"recipe": np.array(recipe)}
    )


def sharpened(problem: Problem, memory: Arrays) -> Product:
    """The pool's scorer by the recipe that an earlier fit chose, if it chose one."""
    if "recipe" not in memory:
        return problem.base
    recipe = _Recipe(*memory["recipe"].tolist())
    return _blend(problem.base, _refinement(problem, recipe), recipe.share)


def _refinement(problem: Problem, recipe: _Recipe) -> Product:
    coordinates = score_coordinates(problem.scorer, problem.warm_rows)
    return _refinements(problem, coordinates, recipe.content_weight, [recipe.penalty])[0]


def _refinements(
    problem: Problem, coordinates: Floats, content_weight: float, penalties: Sequence[float]
) -> list[Product]:
    features = gaussian_features(coordinates, problem.features, content_weight, problem.warm_rows, problem.seed)
    return [
        scorer.for_items(problem.pool_rows) for scorer in ridge(problem.history, features, problem.warm_rows, penalties)
    ]


def _clearly_helps(gain: Floats, error: Floats, max_loss: float) -> bool:
    """Whether the gain at k is clear, and a loss beyond the budget is ruled out at every cutoff (one-sided, 95%).

    The top of a list turns on a few hits among the items, so its accuracy can swing by more than the whole budget.
    """
    return bool(gain[-1] > 2 * error[-1] and np.all(gain - 1.645 * error > -max_loss))


def _standard(scorer: Product) -> Product:
    return scorer.scaled(users=inverse_spreads(scorer.moments[1]))


def _blend(base: Product, refinement: Product, share: float) -> Product:
    return _standard(base).plus(_standard(refinement).users * (share / (1 - share)), refinement.items)


def _twin(held: Problem, coordinates: Floats) -> Product:
    """The base as if it had never met the held-out items: its item vectors, with users fitted on the other items.

    The base itself remembers their matches, so nothing could be seen to beat it.
    """
    features = np.column_stack([coordinates, np.ones(len(coordinates), np.float32)])
    (twin,) = ridge(held.history, features, held.warm_rows, [_TWIN_PENALTY])
    return twin.for_items(held.pool_rows)


def _explained(base: Product, refinement: Product, seed: int) -> float:
    """The adjusted R² of users' standardised scores on what their histories say of them."""
    users = sample(np.arange(base.shape[0]), 8192, seed)
    inputs = np.column_stack([_standard(refinement.for_users(users)).users, np.ones(len(users))])
    if len(users) < 2 * inputs.shape[1]:
        return 0.0
    items = sample(np.arange(base.shape[1]), 256, seed)
    scores = _standard(base.for_users(users).for_items(items)).table(np.arange(len(users))).astype(np.float64)
    scores -= scores.mean(axis=1, keepdims=True)
    scores -= scores.mean(axis=0)
    residuals = scores - inputs @ np.linalg.lstsq(inputs, scores)[0]
    unexplained = np.square(residuals).sum() / (np.square(scores).sum() or 1)
    return float(1 - unexplained * len(users) / (len(users) - inputs.shape[1]))


def _cross_fit(
    base: Product, refinements: dict[tuple[float, float], Product], recipes: list[_Recipe], holdout: Holdout, seed: int
) -> tuple[_Recipe, Floats, Floats]:
    """The best recipe, its relative gain at each cutoff, and that gain's standard error.

    A recipe is chosen on half of the items and measured on the other half, so the choice does not flatter the gain.
    """

    def table(scorer: Product) -> Floats:
        return _standard(scorer.for_users(holdout.user_rows)).table(np.arange(len(holdout.user_rows)))

    plain, refined = table(base), {key: table(scorer) for key, scorer in refinements.items()}

    def gains(columns: Ints) -> Floats:
        half, before = holdout.part(columns), plain.take(columns, axis=1)
        added = {key: scores.take(columns, axis=1) for key, scores in refined.items()}
        blends = (before + r.share / (1 - r.share) * added[r.content_weight, r.penalty] for r in recipes)
        start = half.accuracy(Table(before))
        changes: Floats = (np.array([half.accuracy(Table(blend)) for blend in blends]) - start) / np.maximum(
            start, 1e-9
        )
        return changes

    generator = np.random.default_rng(seed)
    measured = np.array(
        [
            workers.each(gains, np.array_split(generator.permutation(base.shape[1]), 2))
            for _ in track(range(_HALVINGS), "Sharpening", _HALVINGS)
        ]
    )  # Halving × half × recipe × cutoff.
    merits = measured.mean(axis=3)
    chosen = merits.argmax(axis=2)[:, ::-1]
    crossed = np.take_along_axis(measured, chosen[:, :, None, None], axis=2)[:, :, 0]
    best = int(merits.mean(axis=(0, 1)).argmax())
    # Half the gap between two halves varies as much as the figure for the whole does.
    error = np.sqrt(np.mean(np.square(measured[:, 0, best] - measured[:, 1, best]), axis=0)) / 2
    return recipes[best], crossed.mean(axis=(0, 1)), error
