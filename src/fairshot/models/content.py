"""`content`: each user likes items whose catalogue entries resemble those that they liked."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt
from scipy import sparse

from fairshot.arrays import Floats, Ints, placed, row_sizes
from fairshot.models.base import FittedModel, Model, TrainingSet, ValidationScore, best_of
from fairshot.models.ridge import ridge
from fairshot.ranking.low_rank import factors

# The first of each stands where there is nothing to validate on.
_PENALTIES = 4.0, 1.0, 16.0, 64.0
_SHARES = 0.6, 0.3, 0.85
_WIDTHS = 32, 16, 64, 8


class Content(Model):
    """Ridge regression from item features to each user's likes.

    Where warm items are ranked too, part of their scores comes from the main directions of the likes. Both parts
    estimate a like, so old and new items stay on one scale. Validation chooses what is not set.

    Args:
        penalty: Of the regression.
        collaborative: The share of a warm item's score that comes from the likes' main directions.
        factors: The number of those directions.
    """

    penalty: PositiveFloat | None = None
    collaborative: Annotated[float, Field(ge=0, le=1)] | None = None
    factors: Annotated[PositiveInt, Field(le=1024)] | None = None

    def fit(self, training: TrainingSet, validation_score: ValidationScore | None = None) -> FittedContent:
        penalties = [self.penalty] if self.penalty else _PENALTIES
        rows = training.liked_or_warm_rows
        scorers = ridge(training.likes[:, rows], training.content(self.label), rows, penalties, training.warm_rows)
        candidates = map(FittedContent, (self.changed(penalty=penalty) for penalty in penalties), scorers, strict=False)
        fitted = best_of(candidates, validation_score)
        return best_of(self._blends(fitted, training), validation_score) if training.ranks_warm else fitted

    def _blends(self, fitted: FittedContent, training: TrainingSet) -> Iterator[FittedContent]:
        widths = [self.factors] if self.factors else _WIDTHS
        mapping, items = _directions(training, max(widths))
        users = training.likes @ mapping
        known = training.trust > 0
        for share in _SHARES if self.collaborative is None else [self.collaborative]:
            content = fitted.scorer.scaled(items=1 - share * training.trust)
            for width in widths:
                scorer = content.plus(share * users[:, :width], items[:, :width] * known[:, None])
                yield FittedContent(fitted.settings.changed(collaborative=share, factors=width), scorer)


@dataclass(frozen=True)
class FittedContent(FittedModel):
    """It has a closed form, so an update works it out again."""

    settings: Content

    def scored_users(self, training: TrainingSet) -> Ints:
        return np.flatnonzero(row_sizes(training.likes))

    def history_rows(self, training: TrainingSet) -> Ints:
        return training.liked_or_warm_rows

    def user_map(self, training: TrainingSet) -> Floats:
        settings = self.settings
        rows = training.liked_or_warm_rows
        each = sparse.eye_array(len(rows), dtype=np.float32, format="csr")
        (scorer,) = ridge(each, training.content(settings.label), rows, [settings.penalty or 0], training.warm_rows)
        mapping = placed(scorer.users, rows, training.likes.shape[1])
        if not (training.ranks_warm and settings.factors):
            return mapping
        directions = _directions(training, settings.factors)[0][:, : settings.factors]
        return np.hstack([mapping, np.float32(settings.collaborative) * directions])


def _directions(training: TrainingSet, width: int) -> tuple[Floats, Floats]:
    """What takes likes to their main directions, and what takes those back to likes."""
    items = factors(training.likes, max(width, *_WIDTHS))[1]
    strengths = np.square(items).sum(axis=0)
    return items / (strengths + 1e-6 * strengths[0]), items
