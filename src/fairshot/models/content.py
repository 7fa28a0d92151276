"""`content`: each user likes items whose catalogue entries resemble those that they liked."""

from typing import Self

from pydantic import PositiveFloat

from fairshot.errors import FairshotError
from fairshot.models.base import Judge, Lesson, Model
from fairshot.models.ridge import ridge
from fairshot.ranking.scorer import Product

_USUAL_PENALTY = 4.0
_PENALTIES = (1.0, _USUAL_PENALTY, 16.0, 64.0)


class Content(Model):
    """Ridge regression from item features to each user's likes. The holdout chooses a penalty that is not set."""

    penalty: PositiveFloat | None = None

    def train(self, lesson: Lesson, judge: Judge | None) -> tuple[Product, Self]:
        if lesson.features is None:
            raise FairshotError(
                "The content model needs a catalogue with a column in which items have something in common, "
                "such as a category, tags or a description."
            )
        penalties = (self.penalty or _USUAL_PENALTY,) if self.penalty or judge is None else _PENALTIES
        trials = zip(ridge(lesson.likes, lesson.features, lesson.item_rows, penalties), penalties, strict=True)
        scorer, penalty = max(trials, key=lambda trial: judge(trial[0])) if judge and not self.penalty else next(trials)
        return scorer, self.model_copy(update={"penalty": penalty})
