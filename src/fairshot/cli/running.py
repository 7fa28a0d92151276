"""The commands that go from tables to a report in one step."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

import fairshot
from fairshot.cli import options as shared
from fairshot.cli.options import FittingFlags, ReadingFlags, WorkingFlags, folder, with_options


@with_options(WorkingFlags)
def demo(out: Annotated[Path, folder("The folder to write to.")] = Path("fairshot-demo"), **options: Any) -> None:
    """Run the whole pipeline on a generated bookshop. It needs no data and no network."""
    from fairshot.cli.printing import show, show_run
    from fairshot.workflows.demo import PREFACE

    show([PREFACE])
    show_run(fairshot.demo(out, **options))


@with_options(FittingFlags, WorkingFlags, ReadingFlags)
def run(
    interactions: shared.Interactions,
    out: Annotated[Path, folder("The folder for policy, lists.csv and report.html.")],
    truth: shared.Truth = None,
    group: shared.Group = None,
    **options: Any,
) -> None:
    """Fit a policy, write its lists, and report.

    Example: fairshot run orders.xlsx --items products.xlsx --out shelf
    """
    from fairshot.cli.printing import show_run

    show_run(fairshot.run(interactions, out=out, truth=truth, group=group, **options))


@with_options(FittingFlags, WorkingFlags, ReadingFlags)
def backtest(
    interactions: shared.Interactions,
    out: Annotated[Path, folder("The folder for report.html, results.csv, tables and figures.")],
    windows: Annotated[int, Option(help="How many of the last horizons to replay.")] = 3,
    **options: Any,
) -> None:
    """Replay the last few horizons, to see what fairshot would have done and which budget to choose.

    Example: fairshot backtest orders.csv --items products.csv --out backtest
    """
    from fairshot.cli.printing import show_findings

    show_findings(fairshot.backtest(interactions, out=out, windows=windows, **options), out)


COMMANDS = demo, run, backtest
