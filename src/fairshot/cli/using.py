"""The commands that use a policy."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import fairshot
from fairshot.cli import options as shared
from fairshot.cli.options import ReadingFlags, WorkingFlags, file, folder, with_options


@with_options(WorkingFlags, ReadingFlags)
def recommend(
    policy: shared.SavedPolicy,
    out: Annotated[Path, file("The lists, as .csv, .tsv, .jsonl (each also .gz), .parquet or .xlsx.")],
    users: Annotated[Path | None, file("The users to list for; else all.")] = None,
    candidates: Annotated[Path | None, file("The only items that may be listed.")] = None,
    exclude: Annotated[Path | None, file("Pairs of user_id and item_id never to list.")] = None,
    k: Annotated[int | None, Option("-k", help="The length of a list; else the policy's.")] = None,
    device: Annotated[str | None, Option(metavar="NAME", help="A PyTorch device to rank on, such as cuda.")] = None,
    **options: Any,
) -> None:
    """Write a policy's lists.

    Example: fairshot recommend policy --candidates in-stock.csv --out lists.parquet
    """
    from fairshot.cli.printing import show_served
    from fairshot.io.files import refuse_overwriting

    refuse_overwriting([out], [policy])
    show_served(
        fairshot.load(policy).write(out, users, k=k, candidates=candidates, exclude=exclude, device=device, **options),
        out,
    )


@with_options()
def explain(
    policy: shared.SavedPolicy,
    user: Annotated[str, Argument(help="The user's id.", show_default=False)],
    item: Annotated[str, Argument(help="The item's id.", show_default=False)],
    as_json: shared.AsJson = False,
) -> None:
    """Say where an item stands for a user, before and after, and what moved it.

    Example: fairshot explain policy reader-00007 book-00012
    """
    from fairshot.cli.printing import show

    explanation = fairshot.load(policy).explain(user, item)
    if as_json:
        print(json.dumps(asdict(explanation), indent=2))
    else:
        show([str(explanation)])


@with_options()
def trials(
    policy: shared.SavedPolicy, out: Annotated[Path | None, file("Write a row for each new item, as any table.")] = None
) -> None:
    """Say which new items are waiting, on trial and judged.

    Example: fairshot trials policy --out trials.xlsx
    """
    from fairshot.cli.printing import show
    from fairshot.io.files import refuse_overwriting
    from fairshot.io.output import write_table
    from fairshot.policy.trials.table import tally

    table = fairshot.load(policy).trials()
    show([tally(table)])
    if out:
        refuse_overwriting([out], [policy])
        show([*write_table([table], out), f"Wrote {table.height:,} rows to {out}."])


@with_options()
def export(
    policy: shared.SavedPolicy,
    out: Annotated[Path, folder("The folder for users.parquet, items.parquet, seen.parquet and fallback.parquet.")],
    width: Annotated[int | None, Option(help="The widest that the vectors may be.")] = None,
    threads: shared.Threads = None,
) -> None:
    """Write a policy as plain vectors, for FAISS, pgvector or any inner-product index.

    Example: fairshot export policy --out vectors
    """
    from fairshot.cli.printing import show

    show([str(fairshot.load(policy).export(out, width=width, threads=threads))])


@with_options()
def serve(
    policy: shared.SavedPolicy,
    port: Annotated[int, Option(help="0 takes any that is free.")] = 8000,
    host: Annotated[str, Option(help="The address to listen on. The server has no authentication.")] = "127.0.0.1",
    allow_host: Annotated[
        list[str] | None, Option(metavar="NAME", help="A further name that requests may ask for.")
    ] = None,
) -> None:
    """Answer HTTP requests, and take up each update of the policy.

    Example: fairshot serve policy, then GET /recommendations?user_id=42&k=10
    """

    def ready(address: str) -> None:
        print(f"Serving on {address}/recommendations?user_id=", flush=True)

    fairshot.serve(policy, host=host, port=port, allow_host=allow_host or (), ready=ready)


COMMANDS = recommend, explain, trials, export, serve
