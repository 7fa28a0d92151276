"""Results in the terminal. Users' text is never read as markup or as control codes."""

from collections.abc import Iterable
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from fairshot.cli.plain import printable
from fairshot.policy.batch import Served
from fairshot.policy.summary import Summary
from fairshot.reports.tables import TextTable, comparison, finding, fit_lines, fit_tables
from fairshot.workflows.run import Run


def show(lines: Iterable[str] = (), tables: Iterable[TextTable] = ()) -> None:
    """Print sentences, then tables."""
    console = Console(highlight=False)
    for line in lines:
        console.print(Text(printable(line)), soft_wrap=not console.is_terminal)
    for table in tables:
        grid = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
        for at, header in enumerate(table.headers):
            grid.add_column(header, justify="right" if at else "left", overflow="fold")
        for row in table.rows:
            grid.add_row(*(Text(printable(cell)) for cell in row))
        console.print("", Text(table.title, style="bold"), grid, sep="\n")


def show_fit(summary: Summary) -> None:
    """Print what a fit read, expects and saw."""
    show(fit_lines(summary), fit_tables(summary))


def show_served(served: Served, path: Path) -> None:
    """Print what a file of lists holds."""
    counts = f"Short lists: {served.short_lists:,}. Fallback lists: {served.fallback_lists:,}."
    show([*served.notes, f"Wrote {served.rows:,} rows for {served.users:,} users to {path}. {counts}"])


def show_run(run: Run) -> None:
    """Print a whole run, ending in its finding."""
    show_fit(run.policy.summary)
    show(tables=[comparison(run.audits)] if run.audits else [])
    show(["", finding(run.policy.summary, run.audits), ""])
    show_served(run.served, run.out / "lists.csv")
    show([f"The policy is in {run.out / 'policy'}, and the report is {run.out / 'report.html'}."])
