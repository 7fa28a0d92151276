"""Item features, and a file for each recommender."""

from fairshot.models.base import Model
from fairshot.models.content import Content

MODELS: dict[str, type[Model]] = {"content": Content}
