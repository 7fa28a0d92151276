"""What Heater, DropoutNet and DeepMusic share: pretrained vectors and early stopping."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

from pydantic import Field, PositiveFloat, PositiveInt

from fairshot.arrays import Arrays, Floats, Ints
from fairshot.errors import require
from fairshot.models.als import ALS, Width
from fairshot.models.base import FittedModel, Model, TrainingSet, ValidationScore
from fairshot.models.factors import FittedFactors

if TYPE_CHECKING:
    from fairshot.models.neural.networks import Network


class Neural(Model):
    """A network from content to pretrained ALS vectors.

    Args:
        factors: The width of the vectors.
        epochs: Early stopping chooses it unless it is set.
        rate: The learning rate.
        device: `cpu`, `cuda`, or `auto` for a GPU if there is one.
    """

    factors: Width = 128
    epochs: PositiveInt | None = None
    rate: PositiveFloat = 0.003
    device: Annotated[str, Field(pattern=r"^(auto|cpu|cuda(:\d+)?)$")] = "auto"

    @abstractmethod
    def network(self, content_width: int) -> Network:
        """The untrained network. PyTorch may be imported here."""

    def fit(self, training: TrainingSet, validation_score: ValidationScore | None = None) -> FittedModel:
        features = training.content(self.label)
        require("torch", "neural")
        from fairshot.models.neural.training import train

        scorer, epochs, weights = train(
            self, features, ALS(factors=self.factors).pretrain(training), training, validation_score
        )
        return FittedNetwork(self.changed(epochs=epochs), scorer, weights)


@dataclass(frozen=True)
class FittedNetwork(FittedFactors):
    """It ranks without PyTorch, which it needs only for further items."""

    settings: Neural
    weights: Arrays  # PyTorch's state dictionary.

    def embed(self, training: TrainingSet, items: Floats, rows: Ints) -> Floats:
        require("torch", "neural")
        from fairshot.models.neural.training import embed

        return embed(self.settings, self.weights, training.content(self.settings.label)[rows])
