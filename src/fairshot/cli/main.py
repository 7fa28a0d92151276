"""The `fairshot` command. Each command imports its work when it runs, so that help comes at once."""

import io
import sys
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import fairshot
from fairshot.cli import options as shared
from fairshot.cli.plain import printable
from fairshot.errors import FairshotError

app = typer.Typer(
    help="Give every new item in a recommender a fair shot. Start with: fairshot demo",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

Interactions = Annotated[Path, Argument(help="A table of user_id and item_id.", show_default=False)]


@app.command()
def demo(out: Annotated[Path, Option(metavar="DIR", help="The folder to write to.")] = Path("fairshot-demo")) -> None:
    """Run the whole pipeline on a generated bookshop. It needs no data and no network."""
    from fairshot.cli.printing import show, show_run
    from fairshot.workflows.demo import PREFACE

    show([PREFACE])
    show_run(fairshot.demo(out))


@app.command()
@shared.with_fit_options
def run(
    interactions: Interactions,
    out: Annotated[Path, Option(metavar="DIR", help="The folder for policy, lists.csv and report.html.")],
    truth: Annotated[Path | None, shared.TRUTH] = None,
    **options: Any,
) -> None:
    """Fit a policy, write its lists, and report."""
    from fairshot.cli.printing import show_run

    show_run(fairshot.run(interactions, out=out, truth=truth, **shared.fit_keywords(options)))


@app.command()
@shared.with_fit_options
def fit(
    interactions: Interactions,
    out: Annotated[Path, Option(metavar="POLICY", help="The folder to save the policy in.")],
    **options: Any,
) -> None:
    """Fit a policy from interactions and either a catalogue or your own model's vectors."""
    from fairshot.cli.printing import show, show_fit
    from fairshot.policy.storage import check_destination

    check_destination(out)
    policy = fairshot.fit(interactions, **shared.fit_keywords(options))
    policy.save(out)
    show_fit(policy.summary)
    show(["", f"Saved the policy in {out}."])


@app.command()
def recommend(
    policy: Annotated[Path, Argument(help="A saved policy.", show_default=False)],
    out: Annotated[Path, Option(metavar="FILE", help="The lists, as .csv, .tsv or .parquet.")],
    users: shared.Users = None,
    candidates: shared.Candidates = None,
    exclude: shared.Exclude = None,
    k: Annotated[int | None, Option("-k", help="The length of a list; else the policy's.")] = None,
    threads: shared.Threads = None,
    user_column: shared.UserColumn = None,
    item_column: shared.ItemColumn = None,
) -> None:
    """Write a policy's lists."""
    from fairshot.cli.printing import show_served
    from fairshot.data.files import refuse_overwriting

    refuse_overwriting([out], [policy])
    served = fairshot.load(policy).write(
        out,
        users,
        k=k,
        candidates=candidates,
        exclude=exclude,
        threads=threads,
        user_column=user_column,
        item_column=item_column,
    )
    show_served(served, out)


@app.command()
def audit(
    lists: Annotated[Path, Argument(help="A table of user_id, item_id and rank, from any system.", show_default=False)],
    truth: Annotated[Path, shared.TRUTH],
    items: shared.Items = None,
    group: Annotated[str | None, Option(metavar="COLUMN", help="A catalogue column to give figures by.")] = None,
    policy: Annotated[Path | None, Option("--policy", metavar="POLICY", help="Count only its pool's items.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print one JSON object.")] = False,
    seed: shared.Seed = 0,
    threads: shared.Threads = None,
    user_column: shared.UserColumn = None,
    item_column: shared.ItemColumn = None,
    rating_column: shared.RatingColumn = None,
    min_rating: shared.MinRating = None,
) -> None:
    """Measure how accurate and how fair lists are."""
    result = fairshot.audit(
        lists,
        truth=truth,
        items=items,
        group=group,
        policy=policy,
        seed=seed,
        threads=threads,
        user_column=user_column,
        item_column=item_column,
        rating_column=rating_column,
        min_rating=min_rating,
    )
    if as_json:
        print(result.to_json())
        return
    from fairshot.cli.printing import show
    from fairshot.reports.tables import audit_lines, audit_tables

    show(audit_lines(result), audit_tables(result))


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
