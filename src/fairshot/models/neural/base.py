"""What Heater, DropoutNet and DeepMusic share: pretrained vectors and early stopping."""

from abc import abstractmethod
from typing import TYPE_CHECKING, Annotated

from pydantic import Field, PositiveFloat, PositiveInt

from fairshot.arrays import Floats, Ints
from fairshot.errors import require
from fairshot.models.als import Als, Width
from fairshot.models.base import Change, Judge, Lesson, Trained
from fairshot.models.factors import FactorModel

if TYPE_CHECKING:
    from fairshot.models.neural.networks import Network


class Neural(FactorModel):
    """`epochs` is chosen by early stopping on the held-out items unless it is set."""

    factors: Width = 128
    epochs: PositiveInt | None = None
    rate: PositiveFloat = 0.003
    device: Annotated[str, Field(pattern=r"^(auto|cpu|cuda(:\d+)?)$")] = "auto"

    @abstractmethod
    def network(self, content_width: int) -> Network:
        """The untrained network. PyTorch may be imported here."""

    def train(self, lesson: Lesson, judge: Judge | None) -> Trained:
        features = lesson.content(type(self).__name__.lower())
        require("torch", "neural")
        from fairshot.models.neural.training import teach

        scorer, epochs, weights = teach(self, features, Als(factors=self.factors).pretrain(lesson), lesson, judge)
        return Trained(scorer, self.changed(epochs=epochs), weights)

    def embed(self, lesson: Lesson, change: Change, rows: Ints) -> Floats:
        require("torch", "neural")
        from fairshot.models.neural.training import embed

        return embed(self, change.weights, lesson.content(type(self).__name__.lower())[rows])
