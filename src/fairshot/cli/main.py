"""The `fairshot` command. Each command imports its work when it runs, so that help comes at once."""

import io
import sys
import warnings
from typing import Annotated

import typer

import fairshot
from fairshot.cli import inspecting, judging, making, research, running, using
from fairshot.cli.plain import printable
from fairshot.errors import FairshotError

_OLD_PROCESSOR = "Missing required CPU features"

app = typer.Typer(
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # Rich would double the time that help takes.
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)
for _module in running, inspecting, making, using, judging, research:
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
    # Polars only warns of a processor that it was not built for, and then dies of an illegal instruction.
    warnings.filterwarnings("error", _OLD_PROCESSOR, RuntimeWarning)
    try:
        app(prog_name="fairshot")
    except FairshotError as error:
        sys.exit(printable(str(error)))
    except RuntimeWarning as warning:
        if not str(warning).startswith(_OLD_PROCESSOR):
            raise
        sys.exit(
            "This processor lacks instructions that the usual build of Polars needs, such as AVX2. "
            'In a clone of fairshot, run: pip install ".[compat]"'
        )
    except MemoryError:
        sys.exit("There is not enough memory for this input.")
