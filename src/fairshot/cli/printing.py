"""Results in the terminal. Users' text is never read as markup or as control codes."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from fairshot.cli.plain import printable

if TYPE_CHECKING:
    from fairshot.policy.serving.batch import Served
    from fairshot.policy.summary import Summary
    from fairshot.reports.evaluation.results import Evaluation
    from fairshot.reports.text.text_table import TextTable
    from fairshot.workflows.findings import Findings
    from fairshot.workflows.run import Run

_WIDTH_IN_A_FILE = 160


def show(lines: Iterable[str] = (), tables: Iterable[TextTable] = ()) -> None:
    """Print sentences, then tables."""
    console = Console(highlight=False)
    if not console.is_terminal:
        console.width = _WIDTH_IN_A_FILE
    for line in lines:
        console.print(Text(printable(line)), soft_wrap=not console.is_terminal)
    for table in tables:
        grid = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
        for at, header in enumerate(table.headers):
            grid.add_column(Text(printable(header)), justify="right" if at else "left", overflow="fold")
        for row in table.rows:
            grid.add_row(*(Text(printable(cell)) for cell in row))
        console.print("", Text(printable(table.title), style="bold"), grid, sep="\n")


def show_fit(summary: Summary) -> None:
    """Print what a fit read, expects and saw."""
    from fairshot.reports.text.fit_text import fit_lines, fit_tables

    show(fit_lines(summary), fit_tables(summary))


def show_served(served: Served, path: Path) -> None:
    """Print what a file of lists holds."""
    counts = f"Short lists: {served.short_lists:,}. Fallback lists: {served.fallback_lists:,}."
    show([*served.notes, f"Wrote {served.rows:,} rows for {served.users:,} users to {path}. {counts}"])


def show_evaluation(evaluation: Evaluation, *, verbose: bool = False) -> None:
    """Print the main figures, or all if `verbose`, and end in the verdict."""
    from fairshot.reports.text.audit_text import audit_lines
    from fairshot.reports.text.finding import finding, headline
    from fairshot.reports.text.tables import figures_table, measured_tables

    brief = figures_table(evaluation, intervals=len(evaluation.audits) == 1)
    show(audit_lines(evaluation.last), measured_tables(evaluation) if verbose else [brief])
    show(["", headline(evaluation), " ".join(finding(evaluation))])


def show_run(run: Run, *, verbose: bool = False) -> None:
    """Print what was read, the verdict and what was written. If `verbose`, the fit and every table come first."""
    from fairshot.reports.text.advice import advice
    from fairshot.reports.text.audit_text import audit_lines, newcomer_lines
    from fairshot.reports.text.finding import finding, headline
    from fairshot.reports.text.tables import measured_tables

    evaluation = run.evaluation
    summary = run.policy.summary
    if verbose:
        show_fit(summary)
        show(["", *audit_lines(evaluation.last)], measured_tables(evaluation))
        show([""])
        show_served(run.served, run.out / "lists.csv")
    else:
        # Where nothing was promoted, the fit's notes say why.
        reasons = [] if summary.repaired else summary.notes
        measuring = [*evaluation.last.notes, *newcomer_lines(evaluation.last)]
        show(dict.fromkeys([*summary.read, *reasons, *measuring, *run.served.notes]))
    show(["", headline(evaluation), " ".join(finding(evaluation)), advice(evaluation)[0], ""])
    show([f"Open {run.out / 'report.html'}. Beside it are the policy, and lists.csv for {run.served.users:,} users."])


def show_findings(findings: Findings, out: Path) -> None:
    """Print an experiment's tables and sentences."""
    for section in findings.sections:
        show(["", f"{section.title}:", *section.lines] if section.lines else [], section.tables)
    show(["", *filter(None, findings.opening), f"The report is {out / 'report.html'}."])
