"""The command that says how files would be read."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from typer import Argument

from fairshot.cli import options as shared
from fairshot.cli.options import ReadingFlags, with_options
from fairshot.cli.plain import printable
from fairshot.errors import FairshotError


@with_options(ReadingFlags)
def inspect(
    files: Annotated[list[Path], Argument(help="Interactions, and any catalogue or vectors.", show_default=False)],
    as_json: shared.AsJson = False,
    **options: Any,
) -> None:
    """Say what each column would be taken for, what joins, what is left out, and the fit to run next.

    It exits with 1 where that fit would stop.

    Example: fairshot inspect orders_export.csv products_export.csv
    """
    from fairshot.cli.printing import show
    from fairshot.reports.text.text_table import TextTable
    from fairshot.workflows import inspection

    found = inspection.inspect(*files, **options)
    if as_json:
        print(json.dumps(asdict(found), indent=2))
    else:
        titles = {keyword: f"{file}, as the {keyword.replace('_', ' ')}" for keyword, file in found.inputs.items()}
        show([title for keyword, title in titles.items() if not found.columns[keyword]])
        for keyword, parts in found.columns.items():
            rows = [list(row) for row in parts.items()]
            show(tables=[TextTable(titles[keyword], ["Column", "Taken for"], rows)] if rows else [])
        show(["", *found.notes])
        if found.command:
            lead = "Once the problem below is settled, run:" if found.problems else "Next, run:"
            print("", lead, printable(found.command), sep="\n")  # Not wrapped, so that it can be copied.
    if found.problems:
        raise FairshotError("\n".join(found.problems))


COMMANDS = (inspect,)
