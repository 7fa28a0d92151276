"""What the models that learn two dense matrices share: vectors for items and users that training never saw."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from fairshot.arrays import Floats, Ints, Sparse, column_sizes, row_sizes, sample
from fairshot.models.base import Change, Lesson, Model
from fairshot.models.ridge import ridge
from fairshot.ranking.scorer import Product

_CONTENT_PENALTY = 2.0
_ROWS_FOR_FOLDING = 20_000


def from_content(items: Floats, lesson: Lesson, rows: Ints) -> Floats:
    """Vectors for `rows`, by ridge regression from liked items' features to their vectors; zeros with no features."""
    known = np.setdiff1d(np.flatnonzero(column_sizes(lesson.likes)), rows)
    if lesson.features is None or not len(known) or not len(rows):
        return np.zeros((len(rows), items.shape[1]), np.float32)
    (mapping,) = ridge(sparse.csr_array(items[known].T), lesson.features, known, [_CONTENT_PENALTY])
    return mapping.for_items(rows).table(np.arange(items.shape[1])).T


def with_unseen_items(scorer: Product, lesson: Lesson) -> Product:
    """The scorer with vectors from their content for the items that nobody has met."""
    items = scorer.items.copy()
    unseen = np.flatnonzero(column_sizes(lesson.seen) == 0)
    items[unseen] = from_content(items, lesson, unseen)
    return replace(scorer, items=items)


def folded_in(vectors: Floats, others: Floats, before: Sparse, after: Sparse) -> Floats:
    """Each vector, moved by the change in its row's likes.

    How far is learned from the trained vectors themselves, by regressing them on what they liked, so that one rule
    serves every model.
    """
    changed = np.flatnonzero(row_sizes(after) != row_sizes(before))
    if not len(changed):
        return vectors

    def profiles(likes: Sparse) -> Floats:
        sizes = row_sizes(likes)[:, None]
        sums = np.column_stack([likes @ others, sizes]).astype(np.float64)
        return np.hstack([sums / np.sqrt(np.maximum(sizes, 1)), sums / np.maximum(sizes, 1)])

    known = sample(np.flatnonzero(row_sizes(before)), _ROWS_FOR_FOLDING, 0)
    inputs = profiles(before[known])
    gram = inputs.T @ inputs
    weights = np.linalg.solve(gram + np.diag(1e-3 * np.diag(gram) + 1e-12), inputs.T @ vectors[known])
    moved = vectors.copy()
    moved[changed] += (profiles(after[changed]) - profiles(before[changed])) @ weights
    return moved


class FactorModel(Model):
    """A model that is too slow to train again at each update."""

    def embed(self, lesson: Lesson, change: Change, rows: Ints) -> Floats:
        """Vectors for items that nobody has liked."""
        return from_content(change.scorer.items, lesson, rows)

    def extend(self, lesson: Lesson, change: Change) -> Product:
        items = change.scorer.items.copy()
        rows = change.described_rows[column_sizes(change.likes)[change.described_rows] == 0]
        if len(rows):
            items[rows] = self.embed(replace(lesson, likes=change.likes), change, rows)
        users = folded_in(change.scorer.users, items, change.likes, lesson.likes)
        return Product(users, folded_in(items, users, change.likes.T.tocsr(), lesson.likes.T.tocsr()))
