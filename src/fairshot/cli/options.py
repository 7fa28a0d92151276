"""The commands' options, in groups. Each has the name of the Python keyword that it fills."""

import inspect
from collections.abc import Callable, Iterable
from contextlib import nullcontext, redirect_stdout
from dataclasses import dataclass
from functools import wraps
from io import StringIO
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from fairshot.errors import FairshotError

Command = Callable[..., None]


def file(help_: str) -> Any:
    return Option(help=help_, metavar="FILE", show_default=False)


def folder(help_: str) -> Any:
    return Option(help=help_, metavar="DIR")


def column(help_: str) -> Any:
    return Option(help=help_, metavar="COLUMN", show_default=False)


Interactions = Annotated[Path, Argument(help="A table of user_id and item_id.", show_default=False)]
SavedPolicy = Annotated[Path, Argument(help="A saved policy.", show_default=False)]
Items = Annotated[Path | None, file("The catalogue: item_id and any content.")]
Truth = Annotated[Path | None, file("Later matches, for measuring only.")]
Group = Annotated[str | None, column("A catalogue column to give figures by.")]
Provider = Annotated[str | None, column("The catalogue column of sellers, authors or brands.")]
Ignored = Annotated[list[str] | None, Option(help="A column to leave out; may be repeated.", metavar="[FILE=]COLUMN")]
Pool = Annotated[str, Option(metavar="new|all", help="Rank new items only, or all that the user has not met.")]
Slots = Annotated[int, Option("-k", help="The slots that users really see.")]
MaxLoss = Annotated[float, Option(metavar="PERCENT", help="The most NDCG to give up.")]
WarmAfter = Annotated[int | None, Option(help="An item with this many interactions is no longer new.")]
AsOf = Annotated[str | None, Option(metavar="DATE", help="Take this as now, and leave out what came from then on.")]
Model = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="temporal (default with times), content (with --items), als (with neither), "
        "heater, dropoutnet, deepmusic, knn, mf, twix.",
    ),
]
Semantic = Annotated[
    str | None, Option(metavar="MODEL", help="A sentence model for the catalogue's text: a hub's name or a folder.")
]
Seed = Annotated[int, Option(help="Seed for samples and ties.")]
Threads = Annotated[int | None, Option(help="Threads to use; else one for each core.")]
AsJson = Annotated[bool, Option("--json", help="Print one JSON object.")]
Quiet = Annotated[bool, Option("--quiet", "-q", help="Print errors only.")]


def _by_file(help_: str, value: str = "COLUMN") -> Any:
    return Option(help=help_, metavar=f"[FILE=]{value}", show_default=False)


Several = list[str] | None


@dataclass
class ReadingFlags:
    user_column: Annotated[Several, _by_file("The user ids: an uncommon header or, with no header, a number.")] = None
    item_column: Annotated[Several, _by_file("The item ids, likewise. Repeat it for files that differ.")] = None
    rating_column: Annotated[Several, _by_file("The ratings or weights.")] = None
    time_column: Annotated[Several, _by_file("The times.")] = None
    quantity_column: Annotated[Several, _by_file("The quantities. Negative ones are returns.")] = None
    rank_column: Annotated[Several, _by_file("The ranks of lists, the lowest first.")] = None
    score_column: Annotated[Several, _by_file("The scores, the highest first.")] = None
    event_column: Annotated[Several, _by_file("What happened, such as a view or a purchase; see --like.")] = None
    like: Annotated[Several, _by_file("A value of the event column that is a like; may be repeated.", "VALUE")] = None
    min_rating: Annotated[float | None, Option(help="The least rating that is a like; else any above 0.")] = None
    guest_id: Annotated[Several, _by_file("A user id that stands for all guests, to leave out.", "ID")] = None
    ignore_column: Ignored = None
    column_kind: Annotated[
        Several,
        Option(metavar="COLUMN=KIND", help="Of the catalogue: text, category, list, number, date, vector, identifier."),
    ] = None
    encoding: Annotated[Several, _by_file("Of text that is not UTF-8, such as windows-1252.", "NAME")] = None


@dataclass
class WorkingFlags:
    threads: Threads = None


@dataclass
class FittingFlags:
    items: Items = None
    user_vectors: Annotated[Path | None, file("Your model's user vectors: .npy, or a table with ids.")] = None
    item_vectors: Annotated[Path | None, file("Your model's item vectors, new items included.")] = None
    scores: Annotated[Path | None, file("Your ranker's candidates: user_id, item_id and score.")] = None
    holdout: Annotated[Path | None, file("Interactions that the scorer never trained on.")] = None
    pool: Pool = "all"
    k: Slots = 20
    max_loss: MaxLoss = 1.0
    protect: Annotated[str, Option(metavar="everyone|mean", help="Whom the budget holds for.")] = "everyone"
    model: Model = None
    method: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="opportunity (default with new items), exposure (default without), gen, scale, noise or none.",
        ),
    ] = None
    provider: Provider = None
    max_per_provider: Annotated[int | None, Option(help="The most items of one provider in a list.")] = None
    warm_after: WarmAfter = None
    horizon: Annotated[str | None, Option(metavar="30d", help="How far ahead to predict; else from the log.")] = None
    as_of: AsOf = None
    new_for: Annotated[str | None, Option(metavar="30d", help="How long an item is new; else one horizon.")] = None
    listed_column: Annotated[str | None, column("The catalogue's dates of listing, which tell dead stock.")] = None
    ignore_time: Annotated[bool, Option("--ignore-time", help="Treat the interactions as having no times.")] = False
    set: Annotated[list[str] | None, Option(metavar="KEY=VALUE", help="A setting of the model or the method.")] = None
    semantic: Semantic = None
    seed: Seed = 0


def with_options(*groups: type) -> Callable[[Command], Command]:
    """Show Typer the groups' fields, and --quiet, in the place of the command's `**options`."""

    def decorate(command: Command) -> Command:
        @wraps(command)
        def wrapped(*, quiet: bool, **options: Any) -> None:
            if "set" in options:
                options["set"] = _settings(options["set"] or ())
            if "ignore_column" in options:
                options["ignore_column"] = options["ignore_column"] or ()
            if WorkingFlags in groups:
                options["progress"] = not quiet
            # JSON is the result itself, not talk about it.
            with redirect_stdout(StringIO()) if quiet and not options.get("as_json") else nullcontext():
                command(**options)

        own = [one for one in inspect.signature(command).parameters.values() if one.kind != one.VAR_KEYWORD]
        shared = [one for group in groups for one in inspect.signature(group).parameters.values()]
        shared = [one for one in shared if one.name not in inspect.signature(command).parameters]
        quiet = inspect.Parameter("quiet", inspect.Parameter.POSITIONAL_OR_KEYWORD, default=False, annotation=Quiet)
        wrapped.__signature__ = inspect.Signature([*own, *shared, quiet])  # type: ignore[attr-defined]
        wrapped.__annotations__ = {one.name: one.annotation for one in (*own, *shared, quiet)}
        return wrapped

    return decorate


def _settings(pairs: Iterable[str]) -> dict[str, str]:
    settings = {}
    for pair in pairs:
        key, equals, value = pair.partition("=")
        if not equals:
            raise FairshotError(f"--set takes KEY=VALUE, such as sharpen=false, not {pair!r}.")
        settings[key.strip()] = value.strip()
    return settings
