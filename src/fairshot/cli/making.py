"""The commands that make and change a policy."""

from pathlib import Path
from typing import Annotated, Any

import fairshot
from fairshot.cli import options as shared
from fairshot.cli.options import FittingFlags, ReadingFlags, WorkingFlags, file, folder, with_options


@with_options(FittingFlags, WorkingFlags, ReadingFlags)
def fit(
    interactions: shared.Interactions, out: Annotated[Path, folder("The folder to save the policy in.")], **options: Any
) -> None:
    """Fit a policy from interactions, and any catalogue or model of your own.

    Example: fairshot fit clicks.csv --user-vectors users.npy --item-vectors items.npy --pool new --out policy
    """
    from fairshot.cli.printing import show, show_fit
    from fairshot.policy.saving.storage import check_destination

    check_destination(out)
    policy = fairshot.fit(interactions, **options)
    policy.save(out)
    show_fit(policy.summary)
    show(["", f"Saved the policy in {out}."])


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
    **options: Any,
) -> None:
    """Add and retire items and take in feedback, without training again.

    Example: fairshot update policy --items arrivals.csv --feedback today.csv
    """
    from fairshot.cli.printing import show, show_fit

    options |= {"item_vectors": item_vectors, "user_vectors": user_vectors, "retire": retire, "restore": restore}
    updated = fairshot.update(
        policy, items=items, feedback=feedback, shown=shown, as_of=as_of, semantic=semantic, **options
    )
    show_fit(updated.summary.changed(holdout=None))
    show(["", f"Updated the policy in {policy}."])


COMMANDS = fit, update
