"""What the models that learn two dense matrices share: vectors for items and users that training never saw."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from fairshot.arrays import Floats, Ints, column_sizes, kept_entries, placed, row_sizes
from fairshot.models.base import Changes, FittedModel, TrainingSet
from fairshot.models.folding import folded_in
from fairshot.models.ridge import ridge
from fairshot.ranking.scorer import Product

_CONTENT_PENALTY = 2.0


def from_content(items: Floats, training: TrainingSet, rows: Ints) -> Floats:
    """Vectors for `rows`, by ridge regression from liked items' features to their vectors; zeros with no features."""
    known = np.flatnonzero((column_sizes(training.likes) > 0) & items.any(axis=1))
    if training.features is None or not len(known) or not len(rows):
        return np.zeros((len(rows), items.shape[1]), np.float32)
    (mapping,) = ridge(sparse.csr_array(items[known].T), training.features, known, [_CONTENT_PENALTY])
    return mapping.for_items(rows).table(np.arange(items.shape[1])).T


def with_content(scorer: Product, training: TrainingSet) -> Product:
    """The scorer with a part from its content in each item's vector, as far as the item lacks likes."""
    own = scorer.items * (column_sizes(training.seen) > 0)[:, None]
    predicted = from_content(own, training, np.arange(len(own)))
    return replace(scorer, items=own + (1 - training.trust)[:, None] * predicted)


@dataclass(frozen=True)
class FittedFactors(FittedModel):
    """A model that is too slow to train again at each update."""

    def embed(self, training: TrainingSet, items: Floats, rows: Ints) -> Floats:
        """Vectors for items that nobody has liked."""
        return from_content(items, training, rows)

    def scored_users(self, training: TrainingSet) -> Ints:
        return np.flatnonzero(row_sizes(training.likes))

    def update(self, training: TrainingSet, changes: Changes) -> FittedFactors:
        users = placed(self.scorer.users, changes.user_rows, training.likes.shape[0])
        items = placed(self.scorer.items, changes.item_rows, training.likes.shape[1])
        warm = placed(np.ones(len(training.warm_rows), bool), training.warm_rows, len(items))
        before, after = (kept_entries(likes, warm[likes.indices]) for likes in (changes.likes, training.likes))
        rows = changes.described_rows[column_sizes(before)[changes.described_rows] == 0]
        if len(rows):
            items[rows] = self.embed(replace(training, likes=before), items, rows)
        users = folded_in(users, items, changes.likes, training.likes)
        items = folded_in(items, users, before.T.tocsr(), after.T.tocsr())
        return replace(self, scorer=Product(users, items))
