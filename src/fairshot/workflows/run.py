"""`run`: fit, recommend and report in one go."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Unpack, cast

import numpy as np

from fairshot import progress as bars
from fairshot.arrays import Ints
from fairshot.errors import FairshotError
from fairshot.io.files import refuse_overwriting
from fairshot.io.forks import ForkSafe
from fairshot.io.output import write_table
from fairshot.io.reader import Location, Reading, Source
from fairshot.policy.fit import fit
from fairshot.policy.options import FitOptions, sources_of
from fairshot.policy.policy import Policy
from fairshot.policy.saving.storage import check_destination
from fairshot.policy.serving.batch import Batch, Served
from fairshot.ranking import workers
from fairshot.reports.evaluation.examples import EXAMPLES, check_count
from fairshot.reports.evaluation.inputs import AuditOptions
from fairshot.reports.evaluation.measuring import Measured
from fairshot.reports.evaluation.results import BASE, Evaluation, as_lists, evaluate
from fairshot.reports.pages import page
from fairshot.reports.pages.report import report
from fairshot.reports.text.options_text import fitted_options, option_text, options_used
from fairshot.reports.text.text_table import write_text


@dataclass(frozen=True)
class Run(ForkSafe):
    """What a run made."""

    policy: Policy
    served: Served
    evaluation: Evaluation
    out: Path

    @property
    def audits(self) -> list[Measured]:
        """The base's and then, if its lists differ, the policy's."""
        return list(self.evaluation.audits.values())

    def _repr_html_(self) -> str:
        return page.framed(report(self.evaluation))


def _check_folder(out: Path) -> None:
    """Refuse a folder whose files of a run's names are not an earlier run's."""
    if out.exists() and not out.is_dir():
        raise FairshotError(f"{out} is a file. Choose a folder for --out.")
    check_destination(out / "policy")
    page.check_page_path(out / "report.html")
    if (out / "lists.csv").exists() and not (out / "policy").is_dir():
        raise FairshotError(
            f"{out / 'lists.csv'} is not from an earlier run, and would be overwritten. Choose another --out."
        )


def run(
    interactions: Source,
    *,
    out: Location,
    truth: Source | None = None,
    group: str | None = None,
    title: str | None = None,
    examples: int = EXAMPLES,
    preface: str | None = None,
    **options: Unpack[FitOptions],
) -> Run:
    """Fit a policy, write its lists, and report.

    Args:
        interactions: A table of `user_id` and `item_id`, with any ratings and times.
        out: The folder for `policy`, `lists.csv` and `report.html`.
        truth: Later matches, for the report alone.
        group: A catalogue column to give the report's figures by.
        title: The report's.
        examples: How many unnamed users' lists the report shows, before and after.
        preface: A line for the top of the report.
        **options: See `FitOptions`.
    """
    folder = Path(out)
    outputs = [folder / name for name in ("policy", "lists.csv", "report.html")]
    refuse_overwriting(outputs, [truth, *vars(sources_of(interactions, options)).values()])
    _check_folder(folder)
    check_count(examples)
    if isinstance(truth, str | Path) and not Path(truth).exists():  # Better now than after the fit.
        raise FairshotError(f"Cannot read {truth}: No such file or directory.")
    threads = options.get("threads")
    with workers.using(threads), bars.showing(options.get("progress", True)):
        policy = fit(interactions, **options)
        batch = Batch(policy.state, None, {})
        columns = list[Ints]()
        blocks = list(batch.blocks(columns))
        lists = {
            "Fair" if policy.summary.repaired else BASE: as_lists(np.vstack(columns), policy.state.data.users, policy)
        }
        shared = {name: options.get(name) for name in ("items", *Reading.__optional_keys__)}
        audited = shared | {"truth": truth, "policy": policy, "group": group, "seed": policy.summary.seed}
        audited |= {"title": title, "examples": examples}
        # The fit has checked the column names, some of which only its own tables have.
        evaluation = evaluate(lists, cast(AuditOptions, audited), with_base=True, strict=False)
        used = options_used({**options, **fitted_options(policy.summary), "truth": truth, "group": group})
        evaluation = replace(evaluation, options={"Interactions": option_text(interactions)} | used)
        text = report(evaluation, preface)
        policy.save(outputs[0])
        batch.served.notes += write_table(blocks, outputs[1])
        write_text(text, outputs[2])
    return Run(policy, batch.served, evaluation, folder)
