"""`content`: each user likes items whose catalogue entries resemble those that they liked."""

from collections.abc import Iterator
from typing import Annotated

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt
from scipy import sparse

from fairshot.arrays import Floats, column_sizes, placed
from fairshot.models.base import Judge, Lesson, Model, Trained, best_of
from fairshot.models.ridge import ridge
from fairshot.ranking.low_rank import factors
from fairshot.ranking.scorer import Product

_USUAL_PENALTY = 4.0
_PENALTIES = (1.0, 4.0, 16.0, 64.0)
_USUAL_BLEND = (0.6, 32)
_SHARES = (0.3, 0.6, 0.85)
_WIDTHS = (16, 32, 64)


class Content(Model):
    """Ridge regression from item features to each user's likes.

    Where warm items are ranked too, a `collaborative` share of their scores comes from the likes' `factors` main
    directions. Both parts estimate a like, so old and new items stay on one scale. The holdout chooses what is not set.
    """

    penalty: PositiveFloat | None = None
    collaborative: Annotated[float, Field(ge=0, le=1)] | None = None
    factors: Annotated[PositiveInt, Field(le=1024)] | None = None

    def train(self, lesson: Lesson, judge: Judge | None) -> Trained:
        penalties = (self.penalty or _USUAL_PENALTY,) if self.penalty or judge is None else _PENALTIES
        scorers = ridge(lesson.likes[:, lesson.warm_rows], lesson.content("content"), lesson.warm_rows, penalties)
        trials = (
            Trained(scorer, self.changed(penalty=penalty)) for scorer, penalty in zip(scorers, penalties, strict=True)
        )
        trained = best_of(trials, judge)
        return best_of(self._blends(trained, lesson, judge), judge) if lesson.ranks_warm else trained

    def mapping(self, lesson: Lesson) -> Floats:
        each = sparse.eye_array(len(lesson.warm_rows), dtype=np.float32, format="csr")
        (scorer,) = ridge(each, lesson.content("content"), lesson.warm_rows, [self.penalty or _USUAL_PENALTY])
        mapping = placed(scorer.users, lesson.warm_rows, lesson.likes.shape[1])
        if not (lesson.ranks_warm and self.factors):
            return mapping
        return np.hstack(
            [mapping, np.float32(self.collaborative) * _directions(lesson, self.factors)[0][:, : self.factors]]
        )

    def _blends(self, trained: Trained, lesson: Lesson, judge: Judge | None) -> Iterator[Trained]:
        share, width = _USUAL_BLEND
        shares = (self.collaborative,) if self.collaborative is not None else _SHARES if judge else (share,)
        widths = (self.factors,) if self.factors else _WIDTHS if judge else (width,)
        mapping, items = _directions(lesson, max(widths))
        users = lesson.likes @ mapping
        known = np.zeros(len(items), bool)
        known[lesson.warm_rows] = column_sizes(lesson.likes)[lesson.warm_rows] > 0
        for share in shares:
            content: Product = trained.scorer.scaled(items=1 - share * known)
            for width in widths:
                scorer = content.plus(share * users[:, :width], items[:, :width] * known[:, None])
                yield Trained(scorer, trained.model.changed(collaborative=share, factors=width))


def _directions(lesson: Lesson, width: int) -> tuple[Floats, Floats]:
    """What takes likes to their main directions, and what takes those back to likes."""
    items = factors(lesson.likes, max(width, *_WIDTHS))[1]
    strengths = np.square(items).sum(axis=0)
    return items / (strengths + 1e-6 * strengths[0]), items
