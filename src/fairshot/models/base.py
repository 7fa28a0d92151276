"""What a model is given, and what it gives."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

from fairshot.arrays import Ints, Sparse
from fairshot.ranking.scorer import Product
from fairshot.settings import Settings

Judge = Callable[[Product], float]


@dataclass(frozen=True)
class Lesson:
    """The items to learn from. `likes` has a column for each of `item_rows`; `features` has a row for every item."""

    likes: Sparse
    item_rows: Ints
    features: Sparse | None


class Model(Settings):
    """A recommender's settings, and how to train it."""

    @abstractmethod
    def train(self, lesson: Lesson, judge: Judge | None) -> tuple[Product, Self]:
        """A scorer of every item, and these settings with each open one filled in.

        `judge` gives a scorer's accuracy on held-out items, where there are enough of them.
        """
