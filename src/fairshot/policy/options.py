"""The options of a fit, checked before any data is read."""

from collections.abc import Mapping
from typing import Annotated, Literal

from pydantic import Field, NonNegativeInt, PositiveInt

from fairshot.errors import FairshotError, unknown
from fairshot.fairness import METHODS
from fairshot.fairness.base import Method
from fairshot.models import MODELS
from fairshot.models.base import Model
from fairshot.settings import Settings

LONGEST_LIST = 10_000


class Options(Settings):
    """The plain options."""

    pool: Literal["new", "all"]
    k: Annotated[int, Field(ge=1, le=LONGEST_LIST)]
    max_loss: Annotated[float, Field(ge=0, lt=100)]
    warm_after: PositiveInt
    seed: NonNegativeInt
    min_rating: float | None


def choose_parts(
    model: str | None, method: str | None, pool: str, has_vectors: bool, settings: Mapping[str, object]
) -> tuple[str, Model | None, str, Method]:
    """The model (None for the user's own vectors) and the method, by name and with the settings that are theirs."""
    if has_vectors and model:
        raise FairshotError("Give either --model or your own vectors, not both.")
    model = model or "content"
    method = method or ("opportunity" if pool == "new" else "none")
    if model not in MODELS:
        raise unknown("model", model, MODELS)
    if method not in METHODS:
        raise unknown("method", method, METHODS)
    if pool == "all" and method != "none":
        raise FairshotError(f"The {method} method ranks new items among themselves. Add --pool new.")
    for_model = {} if has_vectors else MODELS[model].model_fields
    for_method = METHODS[method].model_fields
    for name in settings:
        if name not in for_model and name not in for_method:
            raise unknown("setting", name, [*for_model, *for_method])
    chosen = METHODS[method].parse({name: settings[name] for name in for_method if name in settings})
    if has_vectors:
        return "vectors", None, method, chosen
    return model, MODELS[model].parse({name: settings[name] for name in for_model if name in settings}), method, chosen
