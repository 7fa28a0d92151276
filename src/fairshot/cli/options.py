"""The commands' options. Each has the name of the Python keyword that it fills."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from fairshot.errors import FairshotError


def _file(help_: str) -> Any:
    return Option(help=help_, metavar="FILE", show_default=False)


def _column(help_: str) -> Any:
    return Option(help=help_, metavar="COLUMN", rich_help_panel="Columns", show_default=False)


UserColumn = Annotated[str | None, _column("The user ids, if their header is not a common one.")]
ItemColumn = Annotated[str | None, _column("The item ids, if their header is not a common one.")]
RatingColumn = Annotated[str | None, _column("The ratings or weights, if their header is not a common one.")]
MinRating = Annotated[
    float | None, Option(help="The least rating that is a like; else any above 0.", rich_help_panel="Columns")
]
Threads = Annotated[int | None, Option(help="Threads to use; else one for each core.")]
Seed = Annotated[int, Option(help="Seed for samples and ties.")]
Items = Annotated[Path | None, _file("The catalogue: item_id and any content.")]
Users = Annotated[Path | None, _file("The users to list for; else all.")]
Candidates = Annotated[Path | None, _file("The only items that may be listed.")]
Exclude = Annotated[Path | None, _file("Pairs of user_id and item_id never to list.")]
TRUTH = _file("Later matches, for measuring only.")


@dataclass
class FitOptions:
    """What `fit` and `run` share."""

    items: Items = None
    user_vectors: Annotated[Path | None, _file("Your model's user vectors: .npy, or a table with ids.")] = None
    item_vectors: Annotated[Path | None, _file("Your model's item vectors, new items included.")] = None
    holdout: Annotated[Path | None, _file("Interactions of items that the scorer never trained on.")] = None
    pool: Annotated[str, Option(metavar="new|all", help="Rank new items only, or all that the user has not met.")] = (
        "all"
    )
    k: Annotated[int, Option("-k", help="The slots that users really see.")] = 20
    max_loss: Annotated[float, Option(metavar="PERCENT", help="The most NDCG to give up.")] = 1.0
    model: Annotated[str | None, Option(metavar="NAME", help="content, the default with a catalogue.")] = None
    method: Annotated[str | None, Option(metavar="NAME", help="opportunity (default with --pool new) or none.")] = None
    warm_after: Annotated[int, Option(help="An item with fewer interactions than this is new.")] = 1
    set: Annotated[list[str] | None, Option(metavar="KEY=VALUE", help="A setting of the model or the method.")] = None
    seed: Seed = 0
    threads: Threads = None
    user_column: UserColumn = None
    item_column: ItemColumn = None
    rating_column: RatingColumn = None
    min_rating: MinRating = None
    ignore_column: Annotated[list[str] | None, _column("A catalogue column to leave out; may be repeated.")] = None


def with_fit_options(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the fields of `FitOptions` in the place of the command's `**options`."""
    own = list(inspect.signature(command).parameters.values())[:-1]
    shared = inspect.signature(FitOptions).parameters
    command.__signature__ = inspect.Signature([*own, *shared.values()])  # type: ignore[attr-defined]
    command.__annotations__ |= {name: parameter.annotation for name, parameter in shared.items()}
    return command


def fit_keywords(options: dict[str, Any]) -> dict[str, Any]:
    """The options as keywords of `fairshot.fit`."""
    settings = {}
    for pair in options["set"] or ():
        key, equals, value = pair.partition("=")
        if not equals:
            raise FairshotError(f"--set takes KEY=VALUE, such as sharpen=false, not {pair!r}.")
        settings[key.strip()] = value.strip()
    return options | {"set": settings, "ignore_column": options["ignore_column"] or ()}
