"""`deepmusic` (van den Oord, Dieleman and Schrauwen, NeurIPS 2013)."""

from typing import TYPE_CHECKING

from fairshot.models.neural.base import Neural

if TYPE_CHECKING:
    from fairshot.models.neural.networks import Network


class DeepMusic(Neural):
    """A perceptron learns the pretrained item vectors from content. The user vectors stay as they are."""

    def network(self, content_width: int) -> Network:
        from fairshot.models.neural.networks import DeepMusicNetwork

        return DeepMusicNetwork(content_width, self.factors)
