"""The options of the commands that write a report."""

from typing import Annotated

from typer import Option

Title = Annotated[str | None, Option(metavar="TEXT", help="The report's title.")]
Examples = Annotated[int, Option(help="How many unnamed users' lists the report shows; 0 for none.")]
Verbose = Annotated[bool, Option("--verbose", "-v", help="Print every table and note.")]
