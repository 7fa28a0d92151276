"""The commands that measure lists."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import fairshot
from fairshot.cli import options as shared
from fairshot.cli.options import ReadingFlags, WorkingFlags, file, with_options


@dataclass
class AuditingFlags:
    truth: shared.Truth = None
    interactions: Annotated[Path | None, file("Past interactions: they give the targets, and say what is new.")] = None
    items: shared.Items = None
    policy: Annotated[Path | None, Option("--policy", metavar="POLICY", help="Use its pool, history and targets.")] = (
        None
    )
    group: shared.Group = None
    provider: shared.Provider = None
    warm_after: Annotated[
        int | None, Option(help="An item with fewer interactions is new; else the policy's, or 1.")
    ] = None
    gain: Annotated[str, Option(metavar="log|recall|reciprocal", help="What a hit is worth in MDG, by its rank.")] = (
        "log"
    )
    set: Annotated[list[str] | None, Option(metavar="KEY=VALUE", help="target, percentile, threshold or quality.")] = (
        None
    )
    report: Annotated[Path | None, file("Also write an HTML report.")] = None
    seed: shared.Seed = 0


@with_options(AuditingFlags, WorkingFlags, ReadingFlags)
def audit(
    lists: Annotated[Path, Argument(help="A table of user_id, item_id and rank, from any system.", show_default=False)],
    as_json: shared.AsJson = False,
    **options: Any,
) -> None:
    """Measure how accurate and how fair lists are.

    Example: fairshot audit lists.csv --truth later.csv --interactions past.csv --report report.html
    """
    from fairshot.cli.printing import show_evaluation

    result = fairshot.audit(lists, **options)
    if as_json:
        print(result.to_json())
    else:
        show_evaluation(result.evaluation)


@with_options(AuditingFlags, WorkingFlags, ReadingFlags)
def compare(
    lists: Annotated[
        list[Path], Argument(help="Two sets of lists or more. The first is the baseline.", show_default=False)
    ],
    out: Annotated[Path | None, file("Also write the table, as .md, .csv or .tex.")] = None,
    as_json: shared.AsJson = False,
    **options: Any,
) -> None:
    """Compare lists from any systems, with paired intervals.

    Example: fairshot compare live.csv fair.csv --truth later.csv --out table.tex
    """
    from fairshot.cli.printing import show_evaluation

    result = fairshot.compare(lists, out=out, **options)
    if as_json:
        print(result.to_json())
    else:
        show_evaluation(result)


COMMANDS = audit, compare
