"""`als`: alternating least squares for implicit feedback (Hu, Koren and Volinsky, 2008), by the `implicit` library."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt
from scipy import sparse

from fairshot.arrays import row_sizes
from fairshot.models.base import Judge, Lesson, Trained, best_of
from fairshot.models.factors import FactorModel, with_unseen_items
from fairshot.ranking import workers
from fairshot.ranking.low_rank import factors
from fairshot.ranking.scorer import Product

Width = Annotated[int, Field(ge=1, le=1024)]

# A like weighs this much more than an unmet pair, for each root of the unmet pairs a like: sparse data needs more.
_CONFIDENCE = 0.5
# Shares of the likes' largest singular value. A penalty drops every direction that is weaker than it.
_USUAL_PENALTY = 0.04
_PENALTIES = (0.1, 0.04, 0.01)


@dataclass(frozen=True)
class Pretrained:
    """Collaborative vectors for another model to start from, and the weights of the loss that they minimise."""

    scorer: Product
    confidence: float
    penalty: float


class Als(FactorModel):
    """The holdout chooses the penalty unless it is set."""

    factors: Width = 64
    penalty: PositiveFloat | None = None
    confidence: PositiveFloat | None = None
    epochs: PositiveInt = 10

    def train(self, lesson: Lesson, judge: Judge | None) -> Trained:
        shares = _PENALTIES if judge and not self.penalty else [_USUAL_PENALTY]
        trials = (
            Trained(with_unseen_items(fit.scorer, lesson), self.changed(penalty=fit.penalty, confidence=fit.confidence))
            for fit in (self.pretrain(lesson, share) for share in shares)
        )
        return best_of(trials, judge)

    def pretrain(self, lesson: Lesson, penalty_share: float = _USUAL_PENALTY) -> Pretrained:
        """The vectors from the likes alone. An item or a user with none has zeros."""
        from implicit.cpu.als import AlternatingLeastSquares

        likes = lesson.likes
        pairs = np.count_nonzero(row_sizes(likes)) * len(lesson.warm_rows)
        confidence = self.confidence or round(max(1, _CONFIDENCE * float(np.sqrt(pairs / max(likes.nnz, 1)))), 1)
        penalty = self.penalty or float(
            f"{penalty_share * confidence * np.linalg.norm(factors(likes, 4)[1][:, 0]):.2g}"
        )
        solver = AlternatingLeastSquares(
            self.factors,
            penalty,
            confidence,
            iterations=self.epochs,
            num_threads=workers.count(),
            random_state=lesson.seed,
        )
        structure = likes.indices.astype(np.int32), likes.indptr.astype(np.int32)
        solver.fit(sparse.csr_matrix((likes.data, *structure), likes.shape), show_progress=False)
        return Pretrained(Product(solver.user_factors, solver.item_factors), confidence, penalty)
