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
    row_sizes,
    scaled_rows,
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
        placed_vectors = _placed_vectors(own, training)
        accuracies = [
            validation_score(
                GraftedItems.of(own, fitted.scorer, placed_vectors, share, training).with_own(
                    own, fitted.scorer, training.seen
                )
            )
            for share in _SHARES
        ]
        best = 0 if accuracies[0] >= _DENSE_ENOUGH * max(accuracies) else int(np.argmax(accuracies))
        return cls(fitted.settings, _SHARES[best])

    def scorer(self, own: Product, training: TrainingSet) -> Product:
        """Of every item."""
        rows = np.flatnonzero(unscored_items(own, training))
        if not len(rows):
            return own
        bridge = self.bridge(own, training)[0].scorer
        items = self._items(own, bridge, training)
        scorer = items.with_own(own, bridge, training.seen)
        return scorer if own.offers is None or items.old is None else _with_offers(scorer, own.offers, rows, training)

    def for_visitors(self, own: Product, training: TrainingSet, pool_rows: Ints) -> GraftedVisitors:
        """What scores further users, who bring vectors."""
        bridge, training = self.bridge(own, training)
        items = self._items(own, bridge.scorer, training)
        items = replace(items, whole=items.whole.for_items(pool_rows))
        return GraftedVisitors(items, bridge.user_map(training), bridge.history_rows(training))

    def bridge(self, own: Product, training: TrainingSet) -> tuple[FittedContent, TrainingSet]:
        """The content model, and what it was fitted on. It ranks old items if the user's model does."""
        training = replace(training, ranks_warm=_ranks_own(own, training))
        return self.content.fit(training), training

    def _items(self, own: Product, bridge: Product, training: TrainingSet) -> GraftedItems:
        share = self.share if own.offers is None else 0.0
        return GraftedItems.of(own, bridge, _placed_vectors(own, training) if share else own.items, share, training)


def _ranks_own(own: Product, training: TrainingSet) -> bool:
    """Whether any item that the user's model scores will be ranked."""
    return training.ranks_warm or bool(
        np.setdiff1d(np.flatnonzero(~unscored_items(own, training)), training.warm_rows).size
    )


def _placed_vectors(own: Product, training: TrainingSet) -> Floats:
    return from_content(own.items, training, np.arange(own.shape[1]))


@dataclass(frozen=True)
class GraftedItems:
    """The item side of a graft. Each of its scorers has no users.

    Where no old item is ranked there is nothing to match, and all items are scored from their content.
    """

    whole: Product  # Its columns are the content model's, the placed vector, a constant, and the user's model's.
    share: float
    content: Product  # This and the next are of the grafted items.
    placed: Product
    old: tuple[Ints, Product, Product] | None  # The other items, under the user's model and the content model.

    @classmethod
    def of(cls, own: Product, bridge: Product, placed: Floats, share: float, training: TrainingSet) -> GraftedItems:
        unscored = unscored_items(own, training)
        rows, others = np.flatnonzero(unscored), np.flatnonzero(~unscored)
        matched = _ranks_own(own, training)
        own, bridge = (one.for_users(np.arange(0)) for one in (own, bridge))
        flags = (unscored | (not matched)).astype(np.float32)
        whole = bridge.scaled(items=(1 - share) * flags) if share < 1 else Product(own.users[:, :0], own.items[:, :0])
        columns = [placed * flags[:, None]] * (share > 0) + [flags] + [own.items * ~unscored[:, None]] * matched
        added = np.column_stack(columns)
        old = (others, own.for_items(others), bridge.for_items(others)) if matched else None
        return cls(whole.plus(added[:0], added), share, bridge.for_items(rows), Product(own.users, placed[rows]), old)

    def with_own(self, own: Product, bridge: Product, seen: Sparse) -> Product:
        """The scorer of the users of these two scorers."""
        assert bridge.terms
        return self.scorer(own.users, bridge.users, bridge.terms.history, seen, own.offers)

    def scorer(
        self, vectors: Floats, tastes: Floats, history: Sparse, seen: Sparse, offers: Sparse | None = None
    ) -> Product:
        """`vectors` and `offers` are the users' side of their own model, and `tastes` and `history` of the other."""
        columns = [tastes] * (self.share < 1)
        constant = np.zeros(len(vectors))
        if self.share:  # The placed vector's scores, in the content model's units.
            mean, spread = self.content.with_users(tastes, history).moments
            own_mean, own_spread = self.placed.with_users(vectors, None).moments
            scales = self.share * np.where(spread > 0, spread, 1) * inverse_spreads(own_spread)
            columns.append(vectors * scales[:, None])
            constant += self.share * mean - scales * own_mean
        users = np.column_stack([*columns, constant])
        if self.old is None:
            return self.whole.with_users(users, history)
        rows, own, bridge = self.old
        own = Product(vectors, own.items, offers=None if offers is None else offers[:, rows])
        factors, offsets = _matching(own, bridge.with_users(tastes, history), seen[:, rows])
        users *= factors[:, None]
        users[:, -1] += offsets
        return self.whole.with_users(np.hstack([users, vectors]), scaled_rows(history, factors))


@dataclass(frozen=True)
class GraftedVisitors:
    """The item side, and what takes likes to the content model's user side."""

    items: GraftedItems
    mapping: Floats
    history_rows: Ints

    def scorer(self, vectors: Floats, likes: Sparse, seen: Sparse) -> Product:
        return self.items.scorer(vectors, likes @ self.mapping, likes[:, self.history_rows], seen)


def _matching(own: Product, bridge: Product, seen: Sparse) -> tuple[Floats, Floats]:
    """For each user, the factor and the offset that lay the content model's best old items over their own model's."""
    theirs, ours = (rank(one, _MATCHED, excluded=seen) for one in (own, bridge))
    matched = theirs.columns >= 0
    matched[:, 0] = True
    (their_mean, their_spread), (our_mean, our_spread) = (
        (scores.mean(axis=1, where=matched), scores.std(axis=1, where=matched))
        for scores in (np.nan_to_num(one.scores.astype(np.float64), neginf=0) for one in (theirs, ours))
    )
    known = our_spread > 0
    # Equal scores, as of a single candidate, give no scale.
    factors = np.where(
        known, np.where(their_spread > 0, their_spread / np.where(known, our_spread, 1), 1), their_spread / 3
    )
    # Where the content model knows nothing of a user, their new items come after their best old ones.
    return factors, their_mean - np.where(known, factors * our_mean, 3 * their_spread + 1e-6 * np.abs(their_mean))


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
