"""Blending a refinement into the base scorer, where validation shows that it helps."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from fairshot.arrays import Floats, sample
from fairshot.methods.sharpening.kernel_features import Kernel, score_coordinates
from fairshot.methods.sharpening.refinement import Refinement, refinements
from fairshot.metrics.halves import Halves
from fairshot.models.ridge import ridge_weights
from fairshot.pricing.budget import STANDARD_ERRORS, Budget, CostModel
from fairshot.pricing.task import Task, Validation
from fairshot.ranking import workers
from fairshot.ranking.scorer import Product, inverse_spreads
from fairshot.state import State

_CONTENT_WEIGHTS = 0.0, 0.25
_FACTORED_SHARES = 0.0, 0.5, 1.0
_WEIGHTS = 0.25, 0.5, 1.0, 2.0  # Of the refinement, where the base has 1.
_IN_SAMPLE_WEIGHT = 0.5
_HALVINGS = 12
_MOST_CELLS = 2**22
_FEWEST_USERS = 1000
_STAND_IN_PENALTY = 0.7
# With no true holdout, the history must explain this much of how users' scores differ.
_LEAST_EXPLAINED = 0.85


@dataclass(frozen=True)
class Recipe(State):
    """The catalogue's weight in the kernel, the factored share of the refinement, and its weight in the blend."""

    content_weight: float
    factored: float
    weight: float = 0.0


@dataclass(frozen=True)
class Sharpening(State):
    """With no recipe, it leaves the scorer as it is."""

    recipe: Recipe | None = None
    refinement: Refinement | None = None
    learned_from: int = 0  # A checksum.

    def refreshed(self, task: Task) -> Sharpening:
        """By the same recipe on today's items and likes. Where only the pool has changed, only it is worked out."""
        if self.recipe is None:
            return self
        kernel = _kernel(task, score_coordinates(task.scorer, task.training.warm_rows), self.recipe.content_weight)
        checksum = _checksum(task)
        if self.refinement and checksum == self.learned_from:
            items = kernel.features(task.pool.rows, self.refinement.projection)
            return replace(self, refinement=replace(self.refinement, items=items))
        return Sharpening(self.recipe, next(refinements(task, kernel, [self.recipe.factored])), checksum)

    def scorer(self, task: Task) -> Product:
        """The pool's scorer, for any users."""
        if self.recipe is None or self.refinement is None:
            return task.prior
        refined = self.refinement.scorer(task.history)
        return _unit_spread(task.prior).plus(np.float32(self.recipe.weight) * refined.users, refined.items)


def _kernel(task: Task, coordinates: Floats, content_weight: float) -> Kernel:
    return Kernel(coordinates, task.training.features, content_weight, task.training.warm_rows, task.seed)


def _checksum(task: Task) -> int:
    """Of all that a refinement learns from."""
    training = task.training
    parts = [task.history.indptr, task.history.indices, task.scorer.users, task.scorer.items[training.warm_rows]]
    if training.features is not None:
        described = training.features[training.warm_rows]
        parts += [described.indices, described.data]
    checksum = 0
    for part in parts:
        checksum = zlib.crc32(np.ascontiguousarray(part, np.int32 if part.dtype.kind == "i" else None).data, checksum)
    return checksum


def choose_sharpening(task: Task, budget: Budget, validation: Validation) -> tuple[Sharpening, Product, CostModel, str]:
    """How to sharpen the task's scorer, the validation's sharpened one, the gain, and a note on it."""
    held = validation.task

    def declined(reason: str) -> tuple[Sharpening, Product, CostModel, str]:
        return Sharpening(), held.prior, CostModel(), f"Not sharpened: {reason}."

    if (
        task.prior.offers is not None
        or not len(task.pool.rows)
        or np.isin(task.pool.rows, task.training.warm_rows).any()
    ):
        return declined("that step is for vectors of new items alone")
    holdout = validation.holdout.thinned(max(_FEWEST_USERS, _MOST_CELLS // len(held.pool.rows)), task.seed)
    coordinates = score_coordinates(held.scorer, held.training.warm_rows)
    found: dict[Recipe, Refinement] = {}
    for content_weight in _CONTENT_WEIGHTS if task.training.features is not None else [0.0]:
        made = refinements(held, _kernel(held, coordinates, content_weight), _FACTORED_SHARES)
        found |= {Recipe(content_weight, one.appeal_share): one for one in made}
    history = held.history[holdout.user_rows]
    users = np.arange(len(holdout.user_rows))
    tables = dict(zip(found, workers.each(lambda one: one.scorer(history).table(users), found.values()), strict=True))
    in_sample = validation.in_sample
    plain = _unit_spread(_stand_in(held, coordinates) if in_sample else held.prior).table(holdout.user_rows)
    # The pool is a sample of items too, and a small one strays further.
    margin = float(np.sqrt(1 + len(held.pool.rows) / len(task.pool.rows)))
    grids = [(_IN_SAMPLE_WEIGHT,)] if in_sample else [_WEIGHTS, (_WEIGHTS[0] / 2,)]
    at_k = len(task.cutoffs) - 1
    # A weaker blend gains less, but may be safe where the best is not.
    halves = Halves(holdout, _HALVINGS, task.seed)
    blends = (blend for weights in grids for blend in _cross_fit(plain, tables, weights, margin, halves, budget))
    safe = next((blend for blend in blends if clearly_helps(blend[1], margin * blend[2], at_k, budget)), None)
    if safe is None:
        return declined("the held-out items showed no clear gain")
    recipe, gain, error = safe
    sharpening = Sharpening(recipe).refreshed(task)
    if in_sample and _explained(task, sharpening) < _LEAST_EXPLAINED:
        return declined("the vectors may know more than the interactions, and only --holdout can tell")
    # The stand-in's item vectors were trained on these very matches, so its gain errs low and needs no margin.
    # Where a gain is unclear it is not spent, but its noise does not take the budget away.
    costs = CostModel(gain, 0.0 if in_sample else np.minimum(margin * error, np.maximum(gain, 0)))
    source = "a linear stand-in for the vectors, as there is no --holdout" if in_sample else "the held-out items"
    note = f"Sharpened: NDCG@{task.cutoffs[-1]} rose {gain[at_k]:.1%} ± {error[at_k]:.1%} on {source}."
    return sharpening, Sharpening(recipe, found[replace(recipe, weight=0)]).scorer(held), costs, note


def clearly_helps(gain: Floats, error: Floats, at_k: int, budget: Budget) -> bool:
    """Whether the gain at k is clear, and a loss past its limit is ruled out for every measure (one-sided, 95%).

    The top of a list turns on a few hits among the items, so its accuracy can swing by more than the whole budget.
    """
    return bool(gain[at_k] > 2 * error[at_k] and np.all(gain - STANDARD_ERRORS * error > -budget.limits(len(gain))))


def _unit_spread(scorer: Product) -> Product:
    return scorer.scaled(users=inverse_spreads(scorer.moments[1]))


def _stand_in(held: Task, coordinates: Floats) -> Product:
    """The base as if it had never seen the held-out items: its item vectors, with users fitted on the other items.

    The base itself remembers their matches, so nothing could be seen to beat it.
    """
    features = np.insert(coordinates, 0, 1, axis=1)
    known = features[held.training.warm_rows]
    return Product(ridge_weights(known.T @ known, held.history @ known, _STAND_IN_PENALTY), features[held.pool.rows])


def _explained(task: Task, sharpening: Sharpening) -> float:
    """The adjusted R² of users' standardised scores on what their histories say of them."""
    assert sharpening.refinement
    base = task.prior
    users = sample(np.arange(base.shape[0]), 8192, task.seed)
    inputs = sharpening.refinement.scorer(task.history[users]).users.astype(np.float64)
    width = np.count_nonzero(inputs.any(axis=0))
    if len(users) < 2 * width:
        return 0.0
    items = sample(np.arange(base.shape[1]), 256, task.seed)
    scores = base.for_users(users).for_items(items).standardised().table(np.arange(len(users))).astype(np.float64)
    scores -= scores.mean(axis=0)
    residuals = scores - inputs @ np.linalg.lstsq(inputs, scores)[0]
    unexplained = np.square(residuals).sum() / (np.square(scores).sum() or 1)
    return float(1 - unexplained * len(users) / (len(users) - width))


def _cross_fit(
    plain: Floats,
    tables: dict[Recipe, Floats],
    weights: tuple[float, ...],
    margin: float,
    halves: Halves,
    budget: Budget,
) -> Iterator[tuple[Recipe, Floats, Floats]]:
    """Under an ever lower limit on the weight: the best recipe, its relative gain by measure, and the standard error.

    A recipe is chosen on half of the items and measured on the other half, so that the choice flatters the gain but
    little. The best has the most to spend, once `margin` standard errors are taken off.
    """
    recipes = [replace(recipe, weight=weight) for recipe in tables for weight in weights]

    def blended(recipe: Recipe) -> Floats:
        return halves.accuracy(plain + np.float32(recipe.weight) * tables[replace(recipe, weight=0)])

    start, *blends = workers.each(blended, [next(iter(tables)), *recipes])  # At a weight of 0, the first is the base.
    # Halving × half × recipe × measure.
    measured = np.stack([(one - start) / np.maximum(start, 1e-9) for one in blends], axis=2)
    # Half the gap between two halves varies as much as the figure for the whole does.
    errors = np.sqrt(np.mean(np.square(measured[:, 0] - measured[:, 1]), axis=0)) / 2
    merits = (measured - margin * errors) @ (1 / budget.allowances(errors.shape[1]))
    for most in reversed(weights):
        allowed = np.where([recipe.weight <= most for recipe in recipes], merits, -np.inf)
        chosen = allowed.argmax(axis=2)[:, ::-1]
        best = int(allowed.mean(axis=(0, 1)).argmax())
        crossed = np.take_along_axis(measured, chosen[:, :, None, None], axis=2)[:, :, 0]
        yield recipes[best], crossed.mean(axis=(0, 1)), errors[best]
