"""The commands that measure lists."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument

import fairshot
from fairshot.cli import options as shared
from fairshot.cli.options import AuditingFlags, ReadingFlags, WorkingFlags, file, with_options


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
