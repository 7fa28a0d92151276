"""The options of a fit, checked before any data is read."""

from collections.abc import Mapping
from typing import Annotated, Literal, TypeVar

from pydantic import Field, NonNegativeInt, PositiveInt

from fairshot.errors import FairshotError, unknown
from fairshot.fairness import METHODS
from fairshot.fairness.base import Method
from fairshot.io.limits import LONGEST_LIST
from fairshot.models import MODELS
from fairshot.models.base import Model
from fairshot.settings import Settings

Part = TypeVar("Part", bound=Settings)

OWN_SCORERS = "vectors", "scores"


class Options(Settings):
    """The plain options."""

    pool: Literal["new", "all"] = "all"
    k: Annotated[int, Field(ge=1, le=LONGEST_LIST)] = 20
    max_loss: Annotated[float, Field(ge=0, lt=100)] = 1.0
    warm_after: PositiveInt = 1
    seed: NonNegativeInt = 0
    min_rating: float | None = None
    provider: str | None = None


def model_name(model: str | None, own: list[str], has_catalogue: bool) -> str:
    """The model asked for or the default, or which kind of scorer the user brought."""
    if len(own) + bool(model) > 1:
        raise FairshotError("Give only one of --model, your own vectors and --scores.")
    if model and model not in MODELS:
        raise unknown("model", model, MODELS)
    return own[0] if own else model or ("content" if has_catalogue else "als")


def choose_model(model: str, settings: Mapping[str, object]) -> Model | None:
    """The model with the settings that are its own, or None for the user's own scorer."""
    return None if model in OWN_SCORERS else _parsed(MODELS[model], settings)


def choose_method(method: str, model: str, settings: Mapping[str, object], provider: str | None) -> Method:
    """The method with the settings that are its own. Any other must be the model's."""
    if method not in METHODS:
        raise unknown("method", method, METHODS)
    kind = METHODS[method]
    if model == "scores" and kind.needs_every_score:
        raise FairshotError(
            f"The {method} method learns from every score of the warm items, so it cannot use --scores."
        )
    if provider and not kind.knows_providers:
        raise FairshotError(f"The {method} method cannot work by provider. Use opportunity or exposure.")
    known = {*(() if model in OWN_SCORERS else MODELS[model].model_fields), *kind.model_fields}
    for name in settings:
        if name not in known:
            raise unknown("setting", name, known)
    return _parsed(kind, settings)


def check_settings(model: str, method: str | None, settings: Mapping[str, object], provider: str | None) -> None:
    """Refuse a slip at once. The default method depends on the data, so with none named either may take a setting."""
    choose_model(model, settings)
    errors = []
    for name in [method] if method else ["opportunity", "exposure"]:
        try:
            choose_method(name, model, settings, provider)
        except FairshotError as error:
            errors.append(error)
        else:
            return
    raise min(errors, key=lambda error: str(error).startswith("There is no") and "Did you mean" not in str(error))


def _parsed[Part: Settings](kind: type[Part], settings: Mapping[str, object]) -> Part:
    return kind.parse({name: settings[name] for name in kind.model_fields if name in settings})
