"""Item features, and a file for each recommender."""

from fairshot.models.als import Als
from fairshot.models.base import Model
from fairshot.models.content import Content
from fairshot.models.knn import Knn
from fairshot.models.mf import Mf
from fairshot.models.neural.deepmusic import DeepMusic
from fairshot.models.neural.dropoutnet import DropoutNet
from fairshot.models.neural.heater import Heater
from fairshot.models.twix import Twix

MODELS: dict[str, type[Model]] = {
    "content": Content,
    "als": Als,
    "heater": Heater,
    "dropoutnet": DropoutNet,
    "deepmusic": DeepMusic,
    "knn": Knn,
    "mf": Mf,
    "twix": Twix,
}
