"""What a model is given, and what it gives."""

from abc import abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from fairshot.arrays import Arrays, Floats, Ints, Sparse
from fairshot.errors import FairshotError
from fairshot.ranking.scorer import Product
from fairshot.settings import Settings

Judge = Callable[[Product], float]


@dataclass(frozen=True)
class Lesson:
    """What a model may learn from. Every matrix covers all users and all items."""

    likes: Sparse
    seen: Sparse  # With each pair's value.
    warm_rows: Ints
    features: Sparse | None
    quality: Floats
    ranks_warm: bool  # Whether warm items will be ranked too.
    k: int
    seed: int

    def content(self, model: str) -> Sparse:
        """The features, for a model that cannot do without."""
        if self.features is None:
            raise FairshotError(
                f"The {model} model needs a catalogue (--items) with a column in which items have something in "
                "common, such as a category, tags or a description."
            )
        return self.features


@dataclass(frozen=True)
class Trained:
    """A scorer of every item, the model with each open setting filled in, and what it needs for further items."""

    scorer: Product
    model: Model
    weights: Arrays = field(default_factory=dict)


@dataclass(frozen=True)
class Change:
    """What has happened since training. `scorer` has zeros for the users and items that it has not met."""

    scorer: Product
    weights: Arrays
    likes: Sparse  # As they were.
    described_rows: Ints  # Items with new content.


class Model(Settings):
    """A recommender's settings, and how to train it."""

    @abstractmethod
    def train(self, lesson: Lesson, judge: Judge | None) -> Trained:
        """`judge` gives a scorer's accuracy on held-out matches, where there are enough of them."""

    def mapping(self, lesson: Lesson) -> Floats | None:
        """Items × width, for a model in which a user's vector is their likes times that, whoever else there is."""
        return None

    def extend(self, lesson: Lesson, change: Change) -> Product:
        """The scorer for today's items and likes, under the settings that training chose.

        A model that has a closed form simply works it out.
        """
        return self.train(lesson, None).scorer


def best_of(trials: Iterable[Trained], judge: Judge | None) -> Trained:
    """The trial that the judge likes best. With one trial, nothing is judged."""
    later = iter(trials)
    best = next(later)
    merit = None
    for trial in later if judge else ():
        assert judge
        merit = judge(best.scorer) if merit is None else merit
        if (rival := judge(trial.scorer)) > merit:
            best = trial
            merit = rival
    return best
