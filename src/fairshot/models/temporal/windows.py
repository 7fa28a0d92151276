"""Training data: what was known at an earlier moment, and what was liked in the horizon that followed.

Only the top of a list is seen, so each item's part in the likelihood is weighted by a power of its trend. That leaves
the logit unbiased, if the weight's log is added to it, and spends its few terms where the ranks matter.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from fairshot.arrays import Flags, Floats, Sparse, entry_rows, kept_entries, row_sizes, sample
from fairshot.metrics.ndcg import ideal_dcg
from fairshot.models.base import TrainingSet
from fairshot.models.temporal.covariates import CUTOFF
from fairshot.models.temporal.logit import Choices
from fairshot.models.temporal.past import Past
from fairshot.models.temporal.snapshot import Snapshot
from fairshot.ranking.kernels.pairs import among

TRENDING = {"short trend": 0.2, "medium trend": 0.3, "long trend": 0.3, "untested": 2.0}

_MOST_USERS = 3000
_LIKES_A_USER = 8
_NEGATIVES = 48
_RETURNING_FOCUS = 0.5
_RETURNING_SAY = 0.2


@dataclass(frozen=True)
class Window:
    """One horizon of the training set."""

    snapshot: Snapshot
    available: Flags  # The items that were listed or met by the window's end, less dead stock.
    likes: Sparse

    @classmethod
    def of(cls, training: TrainingSet, horizons_ago: float, width: int) -> Window | None:
        """None if nothing was liked before the window, or nothing in it."""
        past = Past.of(training, horizons_ago)
        timeline = training.timeline
        assert timeline
        times = timeline.like_times(training.seen, training.likes)
        start, end = (timeline.now - ago * timeline.horizon for ago in (horizons_ago, horizons_ago - 1))
        dead_stock = (past.item_ages >= 1) & (past.item_counts == 0)
        available = (past.starts < 1) & ~dead_stock
        likes = kept_entries(training.likes, (times >= start) & (times < end))
        likes = kept_entries(likes, available[likes.indices])
        return cls(Snapshot.of(past, width), available, likes) if past.likes.nnz and likes.nnz else None

    @property
    def undated_launches(self) -> int:
        """How many items with no listing date were first met in the window."""
        past = self.snapshot.past
        return int((self.available & ~past.dated & (past.starts >= 0)).sum())

    @cached_property
    def _gains(self) -> Floats:
        """What a hit is worth to each user's NDCG."""
        return 1 / np.maximum(ideal_dcg(row_sizes(self.likes), CUTOFF), 1)

    def returning_choices(self) -> Choices | None:
        """For a sample of returning users: some of their likes among items drawn by trend (sampled softmax)."""
        past = self.snapshot.past
        user_rows = sample(np.flatnonzero((row_sizes(self.likes) > 0) & (past.user_counts > 0)), _MOST_USERS, past.seed)
        if not len(user_rows):
            return None
        random = np.random.default_rng(past.seed)
        likes = self.likes[user_rows]
        counts = row_sizes(likes)
        likes = kept_entries(likes, random.random(likes.nnz) * np.repeat(counts, counts) < _LIKES_A_USER)
        gains = self._gains[user_rows] * counts / np.maximum(row_sizes(likes), 1)
        trend = self.snapshot.bias(TRENDING).astype(np.float64)
        focus = np.exp(_RETURNING_FOCUS * trend[likes.indices])

        # One draw from each of equal slices of the proposal has less noise than independent draws.
        proposal = np.cumsum(np.exp((1 + _RETURNING_FOCUS) * trend) * self.available)
        slices = (np.arange(_NEGATIVES) + random.random((len(user_rows), _NEGATIVES))) / _NEGATIVES
        negatives = np.searchsorted(proposal, slices * proposal[-1])
        unseen = ~among(negatives, past.seen[user_rows])

        sets = np.r_[entry_rows(likes), np.nonzero(unseen)[0]]
        order = np.argsort(sets, kind="stable")
        item_rows = np.r_[likes.indices, negatives[unseen]][order]
        chosen = np.r_[gains[entry_rows(likes)] * focus / focus.mean(), np.zeros(unseen.sum())][order]
        bounds = np.searchsorted(sets[order], np.arange(len(user_rows) + 1))
        terms = self.snapshot.terms(user_rows, sparse.csr_array((chosen, item_rows, bounds), shape=likes.shape))
        # The focus, less the log of the chance of being drawn, leaves minus the trend.
        offsets = -trend[item_rows].astype(np.float32)
        return Choices(
            list(terms), np.array(list(terms.values())), offsets, chosen.astype(np.float32), np.unique(bounds)[:-1]
        )

    def newcomer_choices(self) -> Choices:
        """One choice among all available items. Newcomers can be few, so the other users' likes count a little too."""
        gains = (self._gains * np.where(self.snapshot.past.user_counts, _RETURNING_SAY, 1)) @ self.likes
        items = self.snapshot.items
        offsets = items["medium trend"][self.available]
        chosen = gains[self.available] * np.exp(offsets)
        chosen *= gains.sum() / chosen.sum()
        terms = np.array([values[self.available] for values in items.values()])
        return Choices(list(items), terms, offsets, chosen.astype(np.float32), np.zeros(1, np.int64))
