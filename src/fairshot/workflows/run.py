"""`run`: fit, recommend and report in one go."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fairshot import progress as bars
from fairshot.data.files import refuse_overwriting, replacing
from fairshot.data.interactions import read_interactions
from fairshot.data.lists import read_lists
from fairshot.data.tables import Location, Reader, Source
from fairshot.errors import FairshotError
from fairshot.policy.batch import Served
from fairshot.policy.fit import fit
from fairshot.policy.policy import Policy
from fairshot.policy.storage import check_destination
from fairshot.ranking import workers
from fairshot.reports.audit import Audit, audit_lists
from fairshot.reports.page import render


@dataclass(frozen=True)
class Run:
    """What a run made. With a truth, `audits` has the base's and then, if its lists differ, the policy's."""

    policy: Policy
    served: Served
    audits: list[Audit]
    out: Path


def _check_folder(out: Path) -> None:
    """Refuse a folder whose files of a run's names are not an earlier run's."""
    if out.exists() and not out.is_dir():
        raise FairshotError(f"{out} is a file. Choose a folder for --out.")
    check_destination(out / "policy")
    taken = [name for name in ("lists.csv", "report.html") if (out / name).exists()]
    if taken and not (out / "policy").is_dir():
        raise FairshotError(
            f"{out / taken[0]} is not from an earlier run, and would be overwritten. Choose another --out."
        )


def run(
    interactions: Source, *, out: Location, truth: Source | None = None, preface: str | None = None, **options: Any
) -> Run:
    """Write `out`/policy, `out`/lists.csv and `out`/report.html. The `options` are those of `fit`.

    `truth` holds later matches, which are used for measuring alone. `preface` is a line for the top of the report.
    """
    folder = Path(out)
    outputs = [folder / name for name in ("policy", "lists.csv", "report.html")]
    tables = [options.get(name) for name in ("items", "user_vectors", "item_vectors", "holdout")]
    refuse_overwriting(outputs, [interactions, truth, *tables])
    _check_folder(folder)
    threads, progress = options.get("threads"), options.get("progress", True)
    reader = Reader(*(options.get(name) for name in ("user_column", "item_column", "rating_column", "min_rating")))
    with workers.using(threads), bars.showing(progress):
        # A bad truth file should stop the run before the fit, and before anything is written.
        matches = None if truth is None else read_interactions(reader, truth, "truth")
        policy, audits = fit(interactions, **options), list[Audit]()
        if matches is not None:
            for one in bars.track([policy.base, policy] if policy.summary.expected else [policy], "Auditing", None):
                lists = read_lists(Reader(), one.recommend(threads=threads, progress=False))
                audits.append(audit_lists(lists, matches, one.summary.seed, one.items))
        page = render(policy.summary, audits, preface)
        policy.save(outputs[0])
        served = policy.write(outputs[1], threads=threads)
        with replacing(outputs[2]) as file:
            file.write(page.encode())
    return Run(policy, served, audits, folder)
