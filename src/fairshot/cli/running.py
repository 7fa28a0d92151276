"""The commands that go from tables to a report in one step."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

import fairshot
from fairshot.cli import options as shared
from fairshot.cli.options import FittingFlags, ReadingFlags, WorkingFlags, folder, with_options
from fairshot.cli.reporting import Examples, Title, Verbose


@with_options(WorkingFlags)
def demo(
    out: Annotated[Path, folder("The folder to write to.")] = Path("fairshot-demo"),
    verbose: Verbose = False,
    **options: Any,
) -> None:
    """Run the whole pipeline on a generated bookshop. It needs no data and no network."""
    from fairshot.cli.printing import show, show_run
    from fairshot.workflows.demo import PREFACE

    show([PREFACE])
    show_run(fairshot.demo(out, **options), verbose=verbose)


@with_options(FittingFlags, WorkingFlags, ReadingFlags)
def run(
    interactions: shared.Interactions,
    out: Annotated[Path, folder("The folder for policy, lists.csv and report.html.")],
    truth: shared.Truth = None,
    group: shared.Group = None,
    title: Title = None,
    examples: Examples = 3,
    verbose: Verbose = False,
    **options: Any,
) -> None:
    """Fit a policy, write its lists, and report.

    Example: fairshot run orders.xlsx --items products.xlsx --out shelf
    """
    from fairshot.cli.printing import show_run

    result = fairshot.run(interactions, out=out, truth=truth, group=group, title=title, examples=examples, **options)
    show_run(result, verbose=verbose)


@with_options(FittingFlags, WorkingFlags, ReadingFlags)
def backtest(
    interactions: shared.Interactions,
    out: Annotated[Path, folder("The folder for report.html, results.csv, tables and figures.")],
    windows: Annotated[int, Option(help="How many of the last horizons to replay.")] = 3,
    title: Title = None,
    **options: Any,
) -> None:
    """Replay the last few horizons, to see what fairshot would have done and which budget to choose.

    Example: fairshot backtest orders.csv --items products.csv --out backtest
    """
    from fairshot.cli.printing import show_findings

    show_findings(fairshot.backtest(interactions, out=out, windows=windows, title=title, **options), out)


COMMANDS = demo, run, backtest
