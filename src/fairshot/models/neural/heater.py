"""`heater` (Zhu et al., SIGIR 2020)."""

from typing import TYPE_CHECKING, Annotated

from pydantic import Field, NonNegativeFloat

from fairshot.models.neural.base import Neural

if TYPE_CHECKING:
    from fairshot.models.neural.networks import Network


class Heater(Neural):
    """A mixture of experts turns content into a vector. It also takes the settings of `Neural`.

    Args:
        experts: Their number.
        similarity: The weight of the loss that holds the vector near the item's pretrained one.
        randomised: The share of items that go on with the pretrained vector in training.
    """

    experts: Annotated[int, Field(ge=1, le=32)] = 5
    similarity: NonNegativeFloat = 0.1
    randomised: Annotated[float, Field(ge=0, le=1)] = 0.5

    def network(self, content_width: int) -> Network:
        from fairshot.models.neural.networks import HeaterNetwork

        return HeaterNetwork(content_width, self.factors, self.experts, self.similarity, self.randomised)
