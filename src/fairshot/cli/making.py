"""The commands that make and change a policy."""

from contextlib import nullcontext, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Context, Option

import fairshot
from fairshot.cli import options as shared
from fairshot.cli.options import FittingFlags, ReadingFlags, WorkingFlags, file, folder, with_options
from fairshot.errors import FairshotError

if TYPE_CHECKING:
    from fairshot.policy.summary import Summary

_NAMED = 5


def _report(summary: Summary, as_json: bool, closing: str) -> None:
    from fairshot.cli.printing import show, show_fit

    if as_json:
        print(summary.model_dump_json(indent=2, exclude={"shown", "absent_retired"}, ensure_ascii=True))
    else:
        show_fit(summary)
        show(["", closing])


@with_options(FittingFlags, WorkingFlags, ReadingFlags)
def fit(
    context: Context,
    interactions: shared.Interactions,
    out: Annotated[Path, folder("The folder to save the policy in.")],
    previous: Annotated[
        Path | None, Option(metavar="POLICY", help="Keep this policy's options, retired items and arms.")
    ] = None,
    salt: Annotated[str | None, Option(metavar="TEXT", help="Draws the arms of --control afresh.")] = None,
    as_json: shared.AsJson = False,
    **options: Any,
) -> None:
    """Fit a policy from interactions, and any catalogue or model of your own.

    Example: fairshot fit clicks.csv --user-vectors users.npy --item-vectors items.npy --pool new --out policy
    """
    from fairshot.policy.saving import storage

    storage.check_destination(out)
    if previous:  # A flag's default must not hide the previous policy's value.
        sources = {name: context.get_parameter_source(name) for name in options}
        options = {name: options[name] for name, source in sources.items() if not source or source.name != "DEFAULT"}
    # An update during the fit would be lost, with what it retired, so it waits.
    with storage.locked(out) if previous and previous.resolve() == out.resolve() else nullcontext():
        policy = fairshot.fit(interactions, previous=previous, salt=salt, **options)
        policy.save(out)
    _report(policy.summary, as_json, f"Saved the policy in {out}.")


@with_options(WorkingFlags, ReadingFlags)
def update(
    policy: shared.SavedPolicy,
    items: Annotated[Path | None, file("New or changed rows of the catalogue.")] = None,
    item_vectors: Annotated[Path | None, file("New items' vectors, from the same model.")] = None,
    user_vectors: Annotated[Path | None, file("Fresh user vectors, from the same model.")] = None,
    retire: Annotated[Path | None, file("Items never to list again.")] = None,
    restore: Annotated[Path | None, file("Retired items to bring back.")] = None,
    feedback: Annotated[Path | None, file("New interactions.")] = None,
    shown: Annotated[Path | None, file("Lists that were shown, or a log of impressions and clicks.")] = None,
    as_of: shared.AsOf = None,
    semantic: shared.Semantic = None,
    as_json: shared.AsJson = False,
    **options: Any,
) -> None:
    """Add and retire items and take in feedback, without training again.

    Example: fairshot update policy --items arrivals.csv --feedback today.csv
    """
    options |= {"item_vectors": item_vectors, "user_vectors": user_vectors, "retire": retire, "restore": restore}
    updated = fairshot.update(
        policy, items=items, feedback=feedback, shown=shown, as_of=as_of, semantic=semantic, **options
    )
    _report(updated.summary.changed(holdout=None), as_json, f"Updated the policy in {policy}.")


@with_options()
def rollback(policy: shared.SavedPolicy) -> None:
    """Return to the policy before the last update or fit. A running server follows.

    Example: fairshot rollback policy
    """
    from fairshot.cli.printing import show
    from fairshot.policy.previous import retired_ids
    from fairshot.policy.saving import storage

    retired = list[str]()
    with storage.locked(policy):
        with suppress(FairshotError):  # A policy that will not load is a reason to roll back.
            retired = retired_ids(fairshot.load(policy).state)
        restored = fairshot.rollback(policy)
    summary = restored.summary
    clock = f", as of {summary.now}" if summary.now else ""
    lines = [
        f"Rolled {policy} back. It has {summary.users:,} users and {summary.pool_items:,} items in the pool{clock}. "
        f"Updates since its fit: {summary.updates:,}."
    ]
    if back := [item_id for item_id in retired if restored.state.pool.row(item_id) >= 0]:
        names = ", ".join(back[:_NAMED]) + ", ..." * (len(back) > _NAMED)
        lines.append(f"Items that had been retired can be listed again: {len(back):,} ({names}). Retire them anew.")
    show(lines)


COMMANDS = fit, update, rollback
