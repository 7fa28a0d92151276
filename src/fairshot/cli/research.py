"""The commands for experiments."""

import warnings
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

import fairshot
from fairshot.cli import options as shared
from fairshot.cli.options import ReadingFlags, WorkingFlags, file, folder, with_options
from fairshot.errors import FairshotError

Data = Annotated[Path, folder("A folder that holds the publishers' files, at any depth.")]
Results = Annotated[Path, folder("The folder for report.html, results.csv, tables and figures.")]


@with_options()
def dataset(
    name: Annotated[
        str, Argument(help="ml-100k, ml-1m, ml-20m, citeulike-a, xing, amazon-magazine or lastfm.", show_default=False)
    ],
    data: Data,
    out: Annotated[Path, folder("The folder for interactions.parquet and items.parquet.")],
    download: Annotated[bool, Option("--download", help="Fetch missing files, under the publisher's terms.")] = False,
    mirror: Annotated[str | None, Option(metavar="URL", help="Fetch from here, in the publisher's layout.")] = None,
) -> None:
    """Turn a published data set into fairshot's two tables.

    Example: fairshot dataset ml-100k --data data --download --out ml-100k
    """
    from fairshot.cli.printing import show

    loaded = fairshot.load_dataset(name, data, download=download, mirror=mirror)
    loaded.save(out)
    show([f"Wrote {loaded.interactions.height:,} interactions and {loaded.items.height:,} items to {out}."])


@with_options(ReadingFlags)
def split(
    interactions: shared.Interactions,
    out: Annotated[Path, folder("The folder for interactions.csv, holdout.csv and test.csv.")],
    by: Annotated[Literal["cold", "time", "random"], Option(help="Whole items, one moment, or pairs.")] = "cold",
    test: Annotated[float | None, Option(metavar="SHARE", help="0.3 of the items, or 0.2 of the rows.")] = None,
    holdout: Annotated[float | None, Option(metavar="SHARE", help="0.1 of the items, or none of the rows.")] = None,
    at: Annotated[str | None, Option(metavar="MOMENT", help="With --by time: where the test begins.")] = None,
    seed: Annotated[int | None, Option(help="Of the draw; else 0.")] = None,
    **options: Any,
) -> None:
    """Split interactions for an experiment.

    Example: fairshot split ratings.csv --by time --at 2024-06-01 --out split
    """
    from fairshot.cli.printing import show

    given = {
        name: value
        for name, value in (("test", test), ("holdout", holdout), ("at", at), ("seed", seed))
        if value is not None
    }
    for name in given.keys() & ({"holdout", "seed"} if by == "time" else {"at"}):
        raise FairshotError(f"--{name} does not go with --by {by}.")
    parts = getattr(fairshot, f"{by}_split")(interactions, **given, **options)
    parts.save(out)
    show(
        [
            *parts.notes,
            f"Wrote {len(parts.interactions):,} rows to train on, "
            f"{len(parts.holdout):,} held out and {len(parts.test):,} to test, in {out}.",
        ]
    )


@with_options(ReadingFlags)
def reference(
    kind: Annotated[str, Argument(help="optimal, random or popular.", show_default=False)],
    truth: Annotated[Path, file("The matches. Their items are what is listed.")],
    out: Annotated[Path, file("The lists.")],
    interactions: Annotated[Path | None, file("List their items too, less what each user has met.")] = None,
    k: shared.Slots = 100,
    seed: shared.Seed = 0,
    **options: Any,
) -> None:
    """Write lists to compare with: the best possible, chance, or the most popular.

    Example: fairshot reference optimal --truth test.csv --out optimal.csv
    """
    from fairshot.cli.printing import show
    from fairshot.io.files import refuse_overwriting
    from fairshot.io.output import write_table

    refuse_overwriting([out], [truth, interactions])
    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as notes:
        lists = fairshot.reference_lists(kind, truth, interactions=interactions, k=k, seed=seed, **options)
    show(str(note.message) for note in notes)
    show([*write_table([lists], out), f"Wrote {lists.height:,} rows to {out}."])


@with_options(WorkingFlags)
def reproduce(
    study: Annotated[str, Argument(help="zhu2021 or twix.", show_default=False)],
    data: Data,
    out: Results,
    quick: Annotated[bool, Option("--quick", help="Run a small part of the grid.")] = False,
    runs: Annotated[int | None, Option(help="For twix: the number of splits; else the paper's five.")] = None,
    **options: Any,
) -> None:
    """Rerun a paper's tables and figures, with the published numbers beside ours.

    Example: fairshot reproduce zhu2021 --data data --out zhu2021
    """
    from fairshot.cli.printing import show_findings

    show_findings(fairshot.reproduce(study, data=data, out=out, quick=quick, runs=runs, **options), out)


@with_options(WorkingFlags, ReadingFlags)
def simulate(
    interactions: shared.Interactions,
    items: Annotated[Path, file("The catalogue.")],
    out: Results,
    method: Annotated[
        list[str] | None, Option(metavar="NAME", help="To compare with none; else gen, opportunity and exposure.")
    ] = None,
    model: shared.Model = None,
    pool: shared.Pool = "all",
    k: shared.Slots = 20,
    max_loss: shared.MaxLoss = 1.0,
    warm_after: shared.WarmAfter = None,
    budget: Annotated[
        list[float] | None, Option(metavar="PERCENT", help="A further budget for opportunity; else 3 and 10.")
    ] = None,
    rounds: Annotated[int, Option(help="Of lists, clicks and an update.")] = 10,
    arrivals: Annotated[int | None, Option(help="The rounds over which new items arrive; else the first half.")] = None,
    fade: Annotated[float, Option(metavar="ROUNDS", help="The median half-life of appeal; 0 for no fading.")] = 20,
    seeds: Annotated[int, Option(help="Replays to take intervals over.")] = 5,
    ignore_column: shared.Ignored = None,
    **options: Any,
) -> None:
    """Replay a data set in rounds, to see what each method does over time.

    Example: fairshot simulate ratings.csv --items films.csv --out replay
    """
    from fairshot.cli.printing import show_findings

    options |= {
        "model": model,
        "pool": pool,
        "k": k,
        "max_loss": max_loss,
        "warm_after": warm_after,
        "rounds": rounds,
        "seeds": seeds,
        "arrivals": arrivals,
        "fade": fade,
    } | ({"budget": budget} if budget else {})
    show_findings(
        fairshot.simulate(
            interactions, items=items, out=out, method=method or (), ignore_column=ignore_column or (), **options
        ),
        out,
    )


COMMANDS = dataset, split, reference, reproduce, simulate
