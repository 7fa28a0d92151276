"""The options of a fit, checked before any data is read."""

from collections.abc import Mapping
from datetime import date, timedelta
from typing import Annotated, Any, Literal, TypedDict, cast

from pydantic import Field, NonNegativeInt, PositiveInt

from fairshot.data.inputs import Sources
from fairshot.data.vectors import VectorSource
from fairshot.errors import FairshotError, unknown
from fairshot.io.limits import LONGEST_LIST
from fairshot.io.reader import Reader, Reading, Source
from fairshot.methods import METHODS, Budget, Exposure, Method, Opportunity
from fairshot.models import MODELS, Model
from fairshot.pricing.budget import Protect
from fairshot.settings import Estimator, Settings


class Working(TypedDict, total=False):
    """The keywords of every call that takes long.

    Attributes:
        threads: How many to use. By default one a core.
        progress: Whether to show bars in a terminal or a notebook. True by default.
    """

    threads: int | None
    progress: bool


class FitSettings(Reading, Working, total=False):
    """How to fit, beside the keywords of `Reading` and `Working`.

    Attributes:
        method: A name or a `Method`. By default `opportunity` where the pool has new items, and else `exposure`.
        set: Settings of the model and the method, by name.
        pool: `all`, the default, ranks every item that the user has not seen. `new` ranks new items only.
        k: The slots that users really see. 20 by default.
        max_loss: The most accuracy to give up, in percent. 1 by default.
        protect: Whom that holds for: `everyone`, the default, or the `mean` user.
        provider: A catalogue column. Floors and targets then hold for its values.
        max_per_provider: The most items of one provider in a list.
        warm_after: An item that this many users have seen is not new. By default a sale does not end that: with
            times an item is new for `new_for`, and with none until the next fit.
        horizon: How far ahead to predict, such as `30d`, `12h` or `2w`. By default from the log's span and pace.
        as_of: Use only what came before this date or moment.
        new_for: How long an item stays new. One horizon by default.
        listed_column: The catalogue's column that says when each item was listed.
        ignore_time: Treat the interactions as if they had no times.
        semantic: A sentence model for the catalogue's text: a hub's name or a folder.
        seed: For samples and ties. 0 by default.
    """

    method: str | Method | None
    set: Mapping[str, object] | None
    pool: Literal["new", "all"]
    k: int
    max_loss: float
    protect: Protect
    provider: str | None
    max_per_provider: int | None
    warm_after: int | None
    horizon: str | timedelta | None
    as_of: str | date | None
    new_for: str | timedelta | None
    listed_column: str | None
    ignore_time: bool
    semantic: str | None
    seed: int


class FitOptions(FitSettings, total=False):
    """The keywords of `fit` and `run`, beside those of `FitSettings`. Tables are paths or data frames.

    Attributes:
        items: The catalogue: `item_id` and any content.
        user_vectors: Your model's, as an array, a `.npy` file or a table with ids.
        item_vectors: The same for the items, new ones included.
        scores: Your ranker's candidates: `user_id`, `item_id` and `score`.
        holdout: Interactions that the scorer never trained on.
        model: A name or a `Model`. By default it follows from the inputs.
    """

    items: Source | None
    user_vectors: VectorSource | None
    item_vectors: VectorSource | None
    scores: Source | None
    holdout: Source | None
    model: str | Model | None


class Options(Settings):
    """The options that a policy keeps."""

    pool: Literal["new", "all"] = "all"
    k: Annotated[int, Field(ge=1, le=LONGEST_LIST)] = 20
    max_loss: Annotated[float, Field(ge=0, lt=100)] = 1.0
    protect: Protect = "everyone"
    warm_after: PositiveInt | None = None
    seed: NonNegativeInt = 0
    min_rating: float | None = None
    provider: str | None = None
    max_per_provider: PositiveInt | None = None

    @property
    def budget(self) -> Budget:
        return Budget(self.max_loss / 100, self.protect)


def reader_of(options: Mapping[str, Any], kind: type, *, strict: bool = True) -> Reader:
    """The reader that a call's keywords ask for. A keyword that its TypedDict lacks is refused."""
    for name in options.keys() - kind.__annotations__.keys():
        raise unknown("option", name, kind.__annotations__)
    return Reader(**{name: options[name] for name in Reading.__annotations__ if name in options}, strict=strict)


def sources_of(interactions: Source, options: FitOptions) -> Sources:
    """The tables among a fit's keywords."""
    vectors = options.get("user_vectors"), options.get("item_vectors")
    return Sources(interactions, options.get("items"), *vectors, options.get("scores"), options.get("holdout"))


def _configured[Kind: Estimator](
    given: str | Kind, base: type[Kind], known: Mapping[str, type[Kind]], settings: Mapping[str, object]
) -> Kind:
    """The estimator of this name, or this one, with those of the settings that are its own."""
    what = base.__name__.lower()
    if isinstance(given, base):
        own = {name: value for name, value in settings.items() if name in type(given).model_fields}
        return type(given)(**dict(given) | own) if own else given
    if not isinstance(given, str):
        example = next(iter(known.values())).__name__
        raise FairshotError(f"{what} must be a name or an object such as {example}(), not {given!r}.")
    if given not in known:
        raise unknown(what, given, known)
    return known[given].parse(settings)


def choose_model(model: str | Model, settings: Mapping[str, object]) -> Model:
    """The model with the settings that are its own."""
    return _configured(model, cast(Any, Model), MODELS, settings)


def choose_method(
    method: str | Method, model: Model, settings: Mapping[str, object], *, by_provider: bool, from_scores: bool
) -> Method:
    """The method with the settings that are its own. Any other must be the model's."""
    chosen = _configured(method, cast(Any, Method), METHODS, settings)
    if from_scores and chosen.needs_every_score:
        raise FairshotError(
            f"The {chosen.label} method learns from every score of the warm items, so it cannot use --scores."
        )
    if by_provider and not chosen.knows_providers:
        raise FairshotError(f"The {chosen.label} method cannot work by provider. Use opportunity or exposure.")
    check_names(settings, model, chosen)
    return chosen


def check_names(settings: Mapping[str, object], *estimators: Estimator) -> None:
    """Refuse a setting that none of them has."""
    known = {name for estimator in estimators for name in type(estimator).model_fields}
    for name in settings.keys() - known:
        raise unknown("setting", name, known)


def possible_methods(method: str | Method | None, settings: Mapping[str, object]) -> list[Method]:
    """The one asked for, or else both defaults, as the choice between them depends on the data."""
    if method is None:
        return [Opportunity.parse(settings), Exposure.parse(settings)]
    return [_configured(method, cast(Any, Method), METHODS, settings)]
