"""Lists from histories that come with the request. Nothing is stored."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from fairshot.arrays import Flags, Floats, Ints, Keys, Sparse, pattern, row_sizes, sample, scaled_rows
from fairshot.methods import FittedMethod
from fairshot.methods.visitors import SAMPLED_USERS, VisitorMethod, standardised
from fairshot.models.base import VisitorScorer
from fairshot.policy.fitting.base import Base
from fairshot.ranking import workers
from fairshot.ranking.scorer import USER_BLOCK

_MOST_CELLS = 2**21
_TREND_REMOVED = 0.7
_FEW_LIKES = 3  # That count for as much as the fallback.


@dataclass(frozen=True)
class Visitors:
    """A policy's scores for any likes. A user is a row of the policy's, or -1 for a stranger."""

    model: VisitorScorer
    factors: Floats  # That temper the outliers of the pool.
    method: VisitorMethod
    likes: Sparse
    newcomer: Floats  # Standardised.
    has_trends: bool  # Whether the model's scores for a short history are mostly the newcomer's already.
    pairs: Sparse | None  # Of the evidence, by row of the scored users.
    takes_history: Flags  # By user, then the stranger: whose scores a history may change.

    @classmethod
    def of(cls, base: Base, method: FittedMethod) -> Visitors | None:
        """None where the model cannot score further likes."""
        job = base.job
        if not len(job.pool.rows) or (model := base.model.visitor_scorer(job.training, job.pool.rows)) is None:
            return None
        # A sharpening that format 1 did not save is learned again, and that takes every user.
        whole = getattr(method, "scale", True) is None
        task = base.task(base.scored_rows if whole else sample(base.scored_rows, SAMPLED_USERS, job.options.seed))
        evidence = base.learned[0]
        open_ = np.ones(len(job.data.users) + 1, bool)
        open_[base.scored_rows] = base.model.scorer.offers is None  # A ranker's own candidates stand.
        factors = (base.tempering.factors[job.pool.rows] * base.tempering.item_unit).astype(np.float32)
        newcomer = standardised(base.newcomer.for_items(job.pool.rows).table(np.array([0])) * factors)
        return cls(
            model,
            factors,
            VisitorMethod.of(method, task),
            job.data.likes,
            newcomer,
            base.model.settings.weighs_first_likes,
            evidence.pairs if evidence else None,
            open_,
        )

    def table(self, users: Ints, scored_rows: Ints, added: Sparse, excluded: Sparse, keys: Keys) -> Floats:
        """Users × pool. `scored_rows` are their rows among the scored users, or -1."""
        likes = added
        if (known := users >= 0).any():
            likes = pattern(sparse.csr_array(added + scaled_rows(self.likes[users], known.astype(np.float32))))
        pairs = None
        if self.pairs is not None and (scored := scored_rows >= 0).any():
            pairs = scaled_rows(self.pairs[scored_rows], scored.astype(np.float32))
        scores = self.model(users, likes).tiles(np.arange(len(users)))(slice(None))
        scores *= self.factors
        # A stranger's short history is drawn towards the fallback, but one item alone asks for items that are like it.
        sizes = row_sizes(likes)
        weights = np.where(sizes > 1, 0 if self.has_trends else _FEW_LIKES / sizes, -_TREND_REMOVED * self.has_trends)
        if (weights := weights * (scored_rows < 0)).any():
            scores = standardised(scores) + weights.astype(np.float32)[:, None] * self.newcomer
        return self.method(scores, likes, pairs, excluded, keys)

    def blocks(self, users: int) -> list[slice]:
        """Runs of users whose tables are small enough to hold."""
        return workers.blocks(users, min(USER_BLOCK, max(1, _MOST_CELLS // len(self.factors))))
