"""The recommenders. To write your own, subclass `Model` and `FittedModel`."""

from fairshot.models.als import ALS
from fairshot.models.base import Changes, FittedModel, Model, TrainingSet
from fairshot.models.content import Content
from fairshot.models.knn import KNN
from fairshot.models.mf import MF
from fairshot.models.neural.deepmusic import DeepMusic
from fairshot.models.neural.dropoutnet import DropoutNet
from fairshot.models.neural.heater import Heater
from fairshot.models.temporal.model import Temporal
from fairshot.models.twix import TWIX
from fairshot.ranking.scorer import Product

MODELS: dict[str, type[Model]] = {
    model.label: model for model in (Temporal, Content, ALS, Heater, DropoutNet, DeepMusic, KNN, MF, TWIX)
}

__all__ = [
    "ALS",
    "KNN",
    "MF",
    "TWIX",
    "Changes",
    "Content",
    "DeepMusic",
    "DropoutNet",
    "FittedModel",
    "Heater",
    "Model",
    "Product",
    "Temporal",
    "TrainingSet",
]
