"""Step 1 of `opportunity`: win accuracy for fairness to spend, by blending a refinement into the base scorer."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fairshot.arrays import Arrays, Floats, Ints, sample
from fairshot.fairness.base import Problem, Trial
from fairshot.fairness.kernel_features import Kernel, score_coordinates
from fairshot.fairness.refinement import Refinement, refinements, usual_history
from fairshot.metrics.halves import Halves
from fairshot.metrics.holdout import Holdout
from fairshot.models.ridge import ridge
from fairshot.ranking import workers
from fairshot.ranking.scorer import Product, inverse_spreads
from fairshot.ranking.tables import Table

_CONTENT_WEIGHTS = (0.0, 0.25)
_PENALTIES = (0.07, 0.5)
_WEIGHTS = (0.25, 0.5, 1.0, 2.0)
_IN_SAMPLE_WEIGHT = 0.5  # Of the refinement, where the base has 1.
_SHORTLISTED = 3
_HALVINGS = 12
_MOST_CELLS = 2**22
_FEWEST_USERS = 1000
_TWIN_PENALTY = 0.7
# With no true holdout, the history must explain this much of how users' scores differ.
_LEAST_EXPLAINED = 0.85


class _Recipe(NamedTuple):
    content_weight: float
    factored: float
    penalty: float
    weight: float = 0.0

    def refinement(self, problem: Problem, memory: Arrays | None = None) -> Refinement:
        """Where only the pool has changed since `memory`, only the pool's features are worked out."""
        coordinates = score_coordinates(problem.scorer, problem.warm_rows)
        kernel = Kernel(coordinates, problem.features, self.content_weight, problem.warm_rows, problem.seed)
        if memory and np.array_equal(memory["learned_from"], _digest(problem)):
            items = kernel.features(problem.pool_rows, memory["projection"])
            return Refinement(memory["projection"], memory["mapping"], memory["appeal"], items, usual_history(problem))
        return next(refinements(problem, kernel, [bool(self.factored)], [self.penalty]))


def _digest(problem: Problem) -> Ints:
    """Of all that a refinement learns from."""
    parts = [
        problem.history.indptr,
        problem.history.indices,
        problem.scorer.users,
        problem.scorer.items[problem.warm_rows],
    ]
    if problem.features is not None:
        described = problem.features[problem.warm_rows]
        parts += [described.indices, described.data]
    return np.array(
        [
            zlib.crc32(part.astype(np.int32 if part.dtype.kind == "i" else part.dtype, "C", copy=False).data)
            for part in parts
        ]
    )


@dataclass(frozen=True)
class Sharpening:
    """How to sharpen the pool's scorer, the trial's sharpened one, and the NDCG gains at the budget's cutoffs."""

    note: str = ""
    recipe: _Recipe | None = None
    refinement: Refinement | None = None
    trial: Product | None = None
    gain: Floats | float = 0.0
    doubt: Floats | float = 0.0  # The part of the gain that may be noise.

    @classmethod
    def none(cls, reason: str) -> Sharpening:
        return cls(f"Not sharpened: {reason}.")

    @classmethod
    def recalled(cls, problem: Problem, memory: Arrays) -> Sharpening:
        """By the recipe that an earlier fit chose, if it chose one, on today's items and likes."""
        recipe = _Recipe(*memory["recipe"].tolist()) if "recipe" in memory else None
        return cls(recipe=recipe, refinement=recipe.refinement(problem, memory) if recipe else None)

    def remembered(self, problem: Problem) -> Arrays:
        if self.recipe is None or self.refinement is None:
            return {}
        learned = {name: getattr(self.refinement, name) for name in ("projection", "mapping", "appeal")}
        return learned | {"recipe": np.array(self.recipe), "learned_from": _digest(problem)}

    def scorer(self, problem: Problem) -> Product:
        """The pool's scorer, for any users."""
        if self.recipe is None or self.refinement is None:
            return problem.base
        return _blend(problem.base, self.refinement.scorer(problem.history), self.recipe.weight)


def choose_sharpening(problem: Problem, trial: Trial) -> Sharpening:
    """Sharpen the scorer if the trial shows that it helps."""
    if problem.base.offers is not None or not problem.new.all():
        return Sharpening.none("that step is for vectors of new items alone")
    held = trial.problem
    holdout = trial.holdout
    holdout = holdout.thinned(max(_FEWEST_USERS, _MOST_CELLS // len(held.pool_rows)), problem.seed)
    coordinates = score_coordinates(held.scorer, held.warm_rows)
    found = dict[_Recipe, Refinement]()
    for weight in _CONTENT_WEIGHTS if problem.features is not None else (0.0,):
        kernel = Kernel(coordinates, problem.features, weight, held.warm_rows, problem.seed)
        kinds = (False, True)
        recipes = (_Recipe(weight, factored, penalty) for factored in kinds for penalty in _PENALTIES)
        found |= dict(zip(recipes, refinements(held, kernel, kinds, _PENALTIES), strict=True))
    rival = _twin(held, coordinates) if trial.in_sample else held.base
    history = held.history[holdout.user_rows]
    users = np.arange(len(holdout.user_rows))
    tables = dict(zip(found, workers.each(lambda one: one.scorer(history).table(users), found.values()), strict=True))
    plain = _standard(rival).table(holdout.user_rows)
    if trial.in_sample:
        # The stand-in's item vectors were trained on these very matches, so its gain errs low and needs no margin.
        recipe, gain, error = next(_cross_fit(plain, tables, (_IN_SAMPLE_WEIGHT,), 0, holdout, problem.seed))
        doubt = np.zeros_like(error)
        helps = gain.mean() > 0
    else:
        # The pool is a sample of items too, and a small one strays further.
        margin = np.sqrt(1 + len(held.pool_rows) / len(problem.pool_rows))
        # A weaker blend gains less, but may be safe where the best is not.
        for recipe, gain, error in _cross_fit(plain, tables, _WEIGHTS, margin, holdout, problem.seed):  # noqa: B007
            if helps := _clearly_helps(gain, doubt := margin * error, problem.max_loss):
                break
        # At a cutoff where the gain is unclear it is not spent, but its noise does not take the budget away.
        doubt = np.minimum(doubt, np.maximum(gain, 0))
    if not helps:
        return Sharpening.none("the held-out items showed no clear gain")

    refinement = recipe.refinement(problem)
    if trial.in_sample and _explained(problem, refinement) < _LEAST_EXPLAINED:
        return Sharpening.none("the vectors may know more than the interactions, and only --holdout can tell")
    source = "a linear stand-in for the vectors, as there is no --holdout" if trial.in_sample else "the held-out items"
    note = f"Sharpened: NDCG@{problem.cutoffs[-1]} rose {gain[-1]:.1%} ± {error[-1]:.1%} on {source}."
    rehearsed = _blend(held.base, found[recipe._replace(weight=0)].scorer(held.history), recipe.weight)
    return Sharpening(note, recipe, refinement, rehearsed, gain, doubt)


def _clearly_helps(gain: Floats, error: Floats, max_loss: float) -> bool:
    """Whether the gain at k is clear, and a loss beyond the budget is ruled out at every cutoff (one-sided, 95%).

    The top of a list turns on a few hits among the items, so its accuracy can swing by more than the whole budget.
    """
    return bool(gain[-1] > 2 * error[-1] and np.all(gain - 1.645 * error > -max_loss))


def _standard(scorer: Product) -> Product:
    return scorer.scaled(users=inverse_spreads(scorer.moments[1]))


def _blend(base: Product, refinement: Product, weight: float) -> Product:
    return _standard(base).plus(np.float32(weight) * refinement.users, refinement.items)


def _twin(held: Problem, coordinates: Floats) -> Product:
    """The base as if it had never met the held-out items: its item vectors, with users fitted on the other items.

    The base itself remembers their matches, so nothing could be seen to beat it.
    """
    features = np.column_stack([coordinates, np.ones(len(coordinates), np.float32)])
    (twin,) = ridge(held.history, features, held.warm_rows, [_TWIN_PENALTY])
    return twin.for_items(held.pool_rows)


def _explained(problem: Problem, refinement: Refinement) -> float:
    """The adjusted R² of users' standardised scores on what their histories say of them."""
    base = problem.base
    users = sample(np.arange(base.shape[0]), 8192, problem.seed)
    inputs = refinement.scorer(problem.history[users]).users.astype(np.float64)
    if len(users) < 2 * inputs.shape[1]:
        return 0.0
    items = sample(np.arange(base.shape[1]), 256, problem.seed)
    scores = _standard(base.for_users(users).for_items(items)).table(np.arange(len(users))).astype(np.float64)
    scores -= scores.mean(axis=1, keepdims=True)
    scores -= scores.mean(axis=0)
    residuals = scores - inputs @ np.linalg.lstsq(inputs, scores)[0]
    unexplained = np.square(residuals).sum() / (np.square(scores).sum() or 1)
    return float(1 - unexplained * len(users) / (len(users) - inputs.shape[1]))


def _cross_fit(
    plain: Floats, tables: dict[_Recipe, Floats], weights: tuple[float, ...], margin: float, holdout: Holdout, seed: int
) -> Iterator[tuple[_Recipe, Floats, Floats]]:
    """Under an ever lower limit on the weight: the best recipe, its relative gain by cutoff, and the standard error.

    Among a shortlist, a recipe is chosen on half of the items and measured on the other half, so that the choice
    flatters the gain but little. The best has the most to spend, once `margin` standard errors are taken off.
    """
    middle = np.float32(weights[len(weights) // 2])
    merits = workers.each(lambda table: holdout.accuracy(Table(plain + middle * table)).mean(), tables.values())
    shortlist = [list(tables)[at] for at in np.argsort(merits, kind="stable")[-_SHORTLISTED:]]
    recipes = [recipe._replace(weight=weight) for recipe in shortlist for weight in weights]

    def blended(recipe: _Recipe) -> Floats:
        return halves.accuracy(plain + np.float32(recipe.weight) * tables[recipe._replace(weight=0)])

    halves = Halves(holdout, _HALVINGS, seed)
    start, *blends = workers.each(blended, [shortlist[0], *recipes])  # At a weight of 0, the first is the base.
    measured = np.stack([(one - start) / np.maximum(start, 1e-9) for one in blends], axis=2)
    # That is halving × half × recipe × cutoff.
    # Half the gap between two halves varies as much as the figure for the whole does.
    errors = np.sqrt(np.mean(np.square(measured[:, 0] - measured[:, 1]), axis=0)) / 2
    means = (measured - margin * errors).mean(axis=3)
    for most in reversed(weights):
        allowed = np.where([recipe.weight <= most for recipe in recipes], means, -np.inf)
        chosen = allowed.argmax(axis=2)[:, ::-1]
        best = int(allowed.mean(axis=(0, 1)).argmax())
        crossed = np.take_along_axis(measured, chosen[:, :, None, None], axis=2)[:, :, 0]
        yield recipes[best], crossed.mean(axis=(0, 1)), errors[best]
