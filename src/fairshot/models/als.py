"""`als`: alternating least squares for implicit feedback (Hu, Koren and Volinsky, 2008), by the `implicit` library."""

import sys
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt
from scipy import sparse

from fairshot.arrays import row_sizes
from fairshot.errors import FairshotError
from fairshot.models.base import FittedModel, Model, TrainingSet, ValidationScore, best_of
from fairshot.models.factors import FittedFactors, with_content
from fairshot.ranking import workers
from fairshot.ranking.low_rank import factors
from fairshot.ranking.scorer import Product

Width = Annotated[int, Field(ge=1, le=1024)]

# A like weighs this much more than an unseen pair, for each root of the unseen pairs a like: sparse data needs more.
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


class ALS(Model):
    """Alternating least squares for implicit feedback.

    Args:
        factors: The width of the vectors.
        penalty: On their squared length. Validation chooses it unless it is set.
        confidence: What a like weighs against an unseen pair; else from the sparsity.
        epochs: Passes over the likes.
    """

    factors: Width = 64
    penalty: PositiveFloat | None = None
    confidence: PositiveFloat | None = None
    epochs: PositiveInt = 10

    def fit(self, training: TrainingSet, validation_score: ValidationScore | None = None) -> FittedModel:
        shares = _PENALTIES if validation_score and not self.penalty else [_USUAL_PENALTY]
        candidates = (
            FittedFactors(
                self.changed(penalty=trained.penalty, confidence=trained.confidence),
                with_content(trained.scorer, training),
            )
            for trained in (self.pretrain(training, share) for share in shares)
        )
        return best_of(candidates, validation_score)

    def pretrain(self, training: TrainingSet, penalty_share: float = _USUAL_PENALTY) -> Pretrained:
        """The vectors from the likes alone. An item or a user with none has zeros."""
        try:
            from implicit.cpu.als import AlternatingLeastSquares
        except ModuleNotFoundError:
            raise FairshotError(
                "ALS, which the als, twix and neural models train, needs the implicit library. It is not installed, "
                f"as it has no build for Python {sys.version_info.major}.{sys.version_info.minor}. Install fairshot "
                "under Python 3.14, or run pip install implicit to compile it. Interactions with times, a catalogue "
                "(--items) and your own vectors all work without it."
            ) from None

        likes = training.likes
        pairs = np.count_nonzero(row_sizes(likes)) * len(training.warm_rows)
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
            random_state=training.seed,
        )
        structure = likes.indices.astype(np.int32), likes.indptr.astype(np.int32)
        solver.fit(sparse.csr_matrix((likes.data, *structure), likes.shape), show_progress=False)
        return Pretrained(Product(solver.user_factors, solver.item_factors), confidence, penalty)
