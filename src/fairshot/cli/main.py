"""The `fairshot` command. Each command imports its work when it runs, so that help comes at once."""

import io
import sys
from typing import Annotated

import typer

import fairshot
from fairshot.cli import judging, making, research, running, using
from fairshot.cli.plain import printable
from fairshot.errors import FairshotError

app = typer.Typer(
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # Rich would double the time that help takes.
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)
for _module in running, making, using, judging, research:
    for _command in _module.COMMANDS:
        app.command()(_command)


def _version(asked: bool) -> None:
    if asked:
        print(f"fairshot {fairshot.__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[bool, typer.Option("--version", callback=_version, help="Print the version.")] = False,
) -> None:
    """Give every new item in a recommender a fair shot. Start with: fairshot demo"""


def main() -> None:
    """Run the command, and turn bad input into one message and an exit status of 1."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="fairshot")
    except FairshotError as error:
        sys.exit(printable(str(error)))
    except MemoryError:
        sys.exit("There is not enough memory for this input.")
