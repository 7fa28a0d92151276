"""Scores for the items that the user's own model cannot score, from their content. Its own scores stay as they are.

An item's content gives it two scores: by a vector placed in the user's space, and by fairshot's `content` model.
That model scores the old items too, so it also says where among them a new item belongs: for each user, its best old
items are laid over those of the user's model.
"""

from dataclasses import dataclass, replace

import numpy as np

from fairshot.arrays import (
    Flags,
    Floats,
    Ints,
    Sparse,
    column_sizes,
    merged,
    pairs_matrix,
    placed,
    row_sizes,
    with_data,
)
from fairshot.models.base import TrainingSet, ValidationScore
from fairshot.models.content import Content, FittedContent
from fairshot.models.factors import from_content
from fairshot.ranking.engine import rank
from fairshot.ranking.scorer import Product, inverse_spreads
from fairshot.state import State

_SHARES = 1.0, 0.5, 0.25, 0.0
_USUAL_SHARE = 0.25
_DENSE_ENOUGH = 0.99  # Of the best accuracy. A dense scorer is quicker, and exports exactly.
_MATCHED = 50  # Old items of each user.
_FEWEST_OFFERS = 100
_LISTS_OFFERED = 3
_OFFERED = 1e-20  # Sparse products drop an entry of 0.


def unscored_items(own: Product, training: TrainingSet) -> Flags:
    """Those with no vector. Of a table, those that are not warm: it may leave an old item out on purpose."""
    if own.offers is None:
        unscored: Flags = ~own.items.any(axis=1)
    else:
        unscored = (column_sizes(own.offers) == 0) & ~np.isin(np.arange(own.shape[1]), training.warm_rows)
    return unscored


@dataclass(frozen=True)
class Graft(State):
    """How content scores an item.

    Attributes:
        content: The settings of the `content` model.
        share: How much of the score comes from the placed vector.
    """

    content: Content
    share: float = _USUAL_SHARE

    @classmethod
    def chosen(cls, own: Product, training: TrainingSet, validation_score: ValidationScore) -> Graft:
        """The most accurate among the items that `own` does not score, which are held out from the training set."""
        fitted = Content().fit(training, validation_score)
        if own.offers is not None:
            return cls(fitted.settings, 0.0)
        rows = np.flatnonzero(unscored_items(own, training))
        vectors = _placed_vectors(own, training, rows)
        accuracies = [validation_score(_blend(fitted.scorer, vectors, rows, share)) for share in _SHARES]
        best = 0 if accuracies[0] >= _DENSE_ENOUGH * max(accuracies) else int(np.argmax(accuracies))
        return cls(fitted.settings, _SHARES[best])

    def scorer(self, own: Product, training: TrainingSet) -> Product:
        """Of every item."""
        rows = np.flatnonzero(unscored_items(own, training))
        if not len(rows):
            return own
        scorer = _joined(
            own,
            self.bridge(training).scorer,
            _placed_vectors(own, training, rows),
            rows,
            self._share(own),
            training.seen,
        )
        return scorer if own.offers is None else _with_offers(scorer, own.offers, rows, training)

    def item_side(self, own: Product, training: TrainingSet) -> GraftedItems:
        """What scores further users, who bring vectors."""
        bridge = self.bridge(training)
        rows = np.flatnonzero(unscored_items(own, training))
        return GraftedItems(
            own.items,
            _placed_vectors(own, training, rows).items,
            bridge.scorer.for_users(np.arange(0)),
            bridge.user_map(replace(training, ranks_warm=True)),
            bridge.history_rows(training),
            rows,
            self.share,
        )

    def _share(self, own: Product) -> float:
        return self.share if own.offers is None else 0.0

    def bridge(self, training: TrainingSet) -> FittedContent:
        """The content model, with old items and new on one scale."""
        return self.content.fit(replace(training, ranks_warm=True))


@dataclass(frozen=True)
class GraftedItems:
    """The item side of a graft, with no users."""

    own: Floats
    placed: Floats
    bridge: Product
    mapping: Floats  # From likes to the content model's user vectors.
    history_rows: Ints
    rows: Ints  # The items that are grafted on.
    share: float

    def scorer(self, vectors: Floats, likes: Sparse, seen: Sparse) -> Product:
        """Of every item, for the users of these vectors and histories."""
        bridge = self.bridge.with_users(likes @ self.mapping, likes[:, self.history_rows])
        return _joined(Product(vectors, self.own), bridge, Product(vectors, self.placed), self.rows, self.share, seen)


def _placed_vectors(own: Product, training: TrainingSet, rows: Ints) -> Product:
    return Product(own.users, placed(from_content(own.items, training, rows), rows, own.shape[1]))


def _blend(content: Product, vectors: Product, rows: Ints, share: float) -> Product:
    """Of every item, in the content model's units. It is 0 outside `rows`."""
    flags = placed(np.ones(len(rows), np.float32), rows, content.shape[1])
    blend = content.scaled(items=(1 - share) * flags)
    if not share:
        return blend
    (mean, spread), (own_mean, own_spread) = (one.for_items(rows).moments for one in (content, vectors))
    factors = share * spread * inverse_spreads(own_spread)
    users = np.column_stack([vectors.users * factors[:, None], share * mean - factors * own_mean])
    items = np.column_stack([vectors.items, flags])
    return Product(users, items) if share == 1 else blend.plus(users, items)


def _joined(own: Product, bridge: Product, vectors: Product, rows: Ints, share: float, seen: Sparse) -> Product:
    flags = placed(np.ones(len(rows), np.float32), rows, own.shape[1])
    old = np.flatnonzero(flags == 0)
    theirs, ours = (rank(one.for_items(old), _MATCHED, excluded=seen[:, old]) for one in (own, bridge))
    matched = theirs.columns >= 0
    matched[:, 0] = True
    (their_mean, their_spread), (our_mean, our_spread) = (
        (scores.mean(axis=1, where=matched), scores.std(axis=1, where=matched))
        for scores in (np.nan_to_num(one.scores.astype(np.float64), neginf=0) for one in (theirs, ours))
    )
    # Equal scores, as of a single candidate, give no scale.
    factors = np.where(their_spread > 0, their_spread * inverse_spreads(our_spread), 1)
    # Where the content model knows nothing of a user, their new items come after their best old ones.
    offsets = their_mean - np.where(our_spread > 0, factors * our_mean, 3 * their_spread + 1e-6 * np.abs(their_mean))
    new = _blend(bridge, vectors, rows, share).scaled(users=factors).plus(offsets, flags)
    return replace(new.plus(own.users, own.items * (1 - flags)[:, None]), offers=own.offers)


def _with_offers(scorer: Product, offers: Sparse, rows: Ints, training: TrainingSet) -> Product:
    """Each user with candidates is offered their best new items, and each new item is offered to its best users."""
    users = np.flatnonzero(row_sizes(offers))
    new = replace(scorer, offers=None).for_users(users).for_items(rows)
    seen = training.seen[users][:, rows]
    length = max(_FEWEST_OFFERS, _LISTS_OFFERED * training.k)
    by_user = rank(new, length, excluded=seen).columns
    by_item = rank(
        new.standardised().transposed(), max(length, training.k * len(users) // len(rows)), excluded=seen.T.tocsr()
    ).columns
    owners = np.r_[np.nonzero(by_user >= 0)[0], by_item[by_item >= 0]]
    items = np.r_[by_user[by_user >= 0], np.nonzero(by_item >= 0)[0]]
    added = pairs_matrix(users[owners], rows[items], offers.shape)
    return replace(scorer, offers=merged(offers.sorted_indices(), with_data(added, added.data * np.float32(_OFFERED))))
