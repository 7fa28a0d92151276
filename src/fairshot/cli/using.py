"""The commands that use a policy."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import fairshot
from fairshot.cli import options as shared
from fairshot.cli.options import ReadingFlags, WorkingFlags, file, folder, with_options

Control = Annotated[
    float | None, Option(metavar="PERCENT", help="Give this share of users the base lists, and mark each list's arm.")
]


@with_options(WorkingFlags, ReadingFlags)
def recommend(
    policy: shared.SavedPolicy,
    out: Annotated[Path, file("The lists, as .csv, .tsv, .jsonl (each also .gz), .parquet or .xlsx.")],
    users: Annotated[Path | None, file("The users to list for; else those of --histories, or all.")] = None,
    candidates: Annotated[Path | None, file("The only items that may be listed.")] = None,
    filter: Annotated[
        list[str] | None, Option(metavar="COLUMN=VALUE", help="List only such items of the catalogue; may be repeated.")
    ] = None,
    reprice: Annotated[bool, Option(help="Set prices afresh for --candidates or --filter, to hold the budget.")] = True,
    histories: Annotated[Path | None, file("Likes that the policy has not seen, of visitors or known users.")] = None,
    exclude: Annotated[Path | None, file("Pairs of user_id and item_id never to list.")] = None,
    k: Annotated[int | None, Option("-k", help="The length of a list; else the policy's.")] = None,
    device: Annotated[str | None, Option(metavar="NAME", help="A PyTorch device to rank on, such as cuda.")] = None,
    control: Control = None,
    **options: Any,
) -> None:
    """Write a policy's lists.

    Example: fairshot recommend policy --candidates in-stock.csv --out lists.parquet
    """
    from fairshot.cli.printing import show, show_served
    from fairshot.io.files import refuse_overwriting
    from fairshot.policy.serving.parts import parse_filter

    refuse_overwriting([out], [policy])
    options |= {"candidates": candidates, "exclude": exclude, "device": device, "control": control}
    options |= {"filter": parse_filter(filter or ()), "reprice": reprice, "histories": histories}
    served = fairshot.load(policy).write(out, users, k=k, **options)
    show_served(served, out)
    if served.control_lists is not None:
        show([f"Users in the control arm: {served.control_lists:,} ({served.control_lists / served.users:.1%})."])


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
def audience(
    policy: shared.SavedPolicy,
    items: Annotated[list[str], Argument(help="The items' ids.", metavar="ITEM...", show_default=False)],
    out: Annotated[Path, file("The users, as any table.")],
    k: Annotated[int, Option("-k", help="The users for each item.")] = 100,
    max_per_user: Annotated[int, Option(help="The most of these items to tell one user about.")] = 1,
    threads: shared.Threads = None,
) -> None:
    """Write the users to tell about a launch.

    Example: fairshot audience policy book-00012 book-00013 -k 500 --out mail.csv
    """
    from fairshot.cli.printing import show
    from fairshot.io.files import refuse_overwriting
    from fairshot.io.output import write_table

    refuse_overwriting([out], [policy])
    table = fairshot.load(policy).audience(items, k=k, max_per_user=max_per_user, threads=threads)
    short = len(set(items)) - int((table["rank"] == k).sum())
    show(
        [
            *write_table([table], out),
            f"Wrote {table.height:,} rows to {out}. Items with fewer than {k:,} users: {short:,}.",
        ]
    )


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
    control: Control = None,
) -> None:
    """Answer HTTP requests, and take up each update of the policy.

    Example: fairshot serve policy, then GET /recommendations?user_id=42&k=10
    """

    def ready(address: str) -> None:
        print(f"Serving on {address}/recommendations?user_id=", flush=True)

    fairshot.serve(policy, host=host, port=port, allow_host=allow_host or (), control=control, ready=ready)


@with_options(WorkingFlags, ReadingFlags)
def experiment(
    log: Annotated[
        Path, Argument(help="What was shown: user_id, item_id, arm, clicked, and any rank.", show_default=False)
    ],
    policy: Annotated[
        Path | None, Option("--policy", metavar="POLICY", help="As at the launch: gives the budget, and what is new.")
    ] = None,
    new_items: Annotated[Path | None, file("The items to count as new.")] = None,
    control: Annotated[
        float | None, Option(metavar="PERCENT", help="The planned share of the control arm; else from the ids.")
    ] = None,
    max_loss: Annotated[
        float | None, Option(metavar="PERCENT", help="The clicks that may be lost; else the policy's budget, or 1.")
    ] = None,
    detect: Annotated[
        float | None, Option(metavar="PERCENT", help="The loss to plan the size for; else 10, or twice the budget.")
    ] = None,
    report: Annotated[Path | None, file("Also write an HTML report.")] = None,
    seed: shared.Seed = 0,
    as_json: shared.AsJson = False,
    **options: Any,
) -> None:
    """Judge an A/B test: is the cost in clicks within the budget, and what did new items gain?

    Example: fairshot experiment shown.csv --policy at-launch --control 10 --report experiment.html
    """
    from fairshot.cli.printing import show

    options |= {"new_items": new_items, "control": control, "max_loss": max_loss, "detect": detect}
    result = fairshot.experiment(log, policy=policy, report=report, seed=seed, **options)
    if as_json:
        print(result.to_json())
        return
    findings = result.findings()
    for section in findings.sections:
        show([*section.lines], section.tables)
        show([*(table.note for table in section.tables if table.note), ""])
    show(findings.opening)


COMMANDS = recommend, audience, explain, trials, export, serve, experiment
