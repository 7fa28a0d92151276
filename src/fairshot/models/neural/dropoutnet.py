"""`dropoutnet` (Volkovs, Yu and Poutanen, NeurIPS 2017)."""

from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from fairshot.models.neural.base import Neural

if TYPE_CHECKING:
    from fairshot.models.neural.networks import Network


class DropoutNet(Neural):
    """Two towers learn the pretrained scores. It also takes the settings of `Neural`.

    Args:
        dropout: The share of items that have their content alone in training.
    """

    dropout: Annotated[float, Field(ge=0, le=1)] = 0.5

    def network(self, content_width: int) -> Network:
        from fairshot.models.neural.networks import DropoutNetwork

        return DropoutNetwork(content_width, self.factors, self.dropout)
