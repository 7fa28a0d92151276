"""The commands that measure lists."""

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

import fairshot
from fairshot.cli import options as shared
from fairshot.cli.options import ReadingFlags, WorkingFlags, file, with_options
from fairshot.cli.plain import printable
from fairshot.cli.reporting import Examples, Title, Verbose

_NOT_MET = 3  # Bad input exits with 1, and a misused option with 2.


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
    title: Title = None
    examples: Examples = 3
    seed: shared.Seed = 0


@with_options(AuditingFlags, WorkingFlags, ReadingFlags)
def audit(
    lists: Annotated[Path, Argument(help="A table of user_id, item_id and rank, from any system.", show_default=False)],
    require: Annotated[
        list[str] | None, Option(metavar="KEY<=VALUE", help="Exit with 3 unless a figure meets this; may be repeated.")
    ] = None,
    as_json: shared.AsJson = False,
    verbose: Verbose = False,
    **options: Any,
) -> None:
    """Measure how accurate and how fair lists are.

    Example: fairshot audit lists.csv --truth later.csv --interactions past.csv --report report.html
    """
    from fairshot.cli.printing import show, show_evaluation

    result = fairshot.audit(lists, require=require or (), **options)
    if as_json:
        print(result.to_json())
    else:
        show_evaluation(result.evaluation, verbose=verbose)
        show(str(requirement) for requirement in result.requirements if requirement.met)
    if not result.passed:
        unmet = (str(requirement) for requirement in result.requirements if not requirement.met)
        print(printable("\n".join(unmet)), file=sys.stderr)
        raise Exit(_NOT_MET)


@with_options(AuditingFlags, WorkingFlags, ReadingFlags)
def compare(
    lists: Annotated[
        list[Path], Argument(help="Two sets of lists or more. Changes are given from the first.", show_default=False)
    ],
    out: Annotated[Path | None, file("Also write the table, as .md, .csv or .tex.")] = None,
    as_json: shared.AsJson = False,
    verbose: Verbose = False,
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
        show_evaluation(result, verbose=verbose)


COMMANDS = audit, compare
