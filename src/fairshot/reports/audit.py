"""`audit`: how accurate and how fair any lists are."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Unpack

from fairshot import progress as bars
from fairshot.io.files import refuse_overwriting
from fairshot.io.forks import ForkSafe
from fairshot.io.reader import Source
from fairshot.ranking import workers
from fairshot.reports.evaluation.inputs import AuditOptions
from fairshot.reports.evaluation.measuring import Measured
from fairshot.reports.evaluation.results import Evaluation, evaluate
from fairshot.reports.pages import page
from fairshot.reports.text.text_table import write_text


@dataclass(frozen=True, repr=False, eq=False)
class Audit(Measured, ForkSafe):
    """What `audit` found. It reads as a mapping of the figures: `audit["ndcg@30"]`.

    Args:
        figures: Each figure by its key.
        intervals: The ends of each figure's 95% bootstrap interval.
        counts: The users, items and matches behind the figures, and those that did not join.
        cutoffs: The list lengths at which NDCG and MDG were measured.
        groups: The figures of each value of `group`.
        ages: The figures of the `new` items and of the `warm` ones, where there are both.
        by_item: A row for each item, with its exposure and any target and MDG.
        by_provider: The same for each provider, where there are providers.
        by_user: Each matched user's NDCG at each cutoff, without ids.
        notes: What was found in the inputs.
        evaluation: What the report is drawn from.
    """

    evaluation: Evaluation = field(kw_only=True)

    def _repr_html_(self) -> str:
        return page.framed(page.report(self.evaluation))


def audit(lists: Source, **options: Unpack[AuditOptions]) -> Audit:
    """Measure lists from any system: their exposure always, and their accuracy and MDG if given the `truth`.

    Args:
        lists: A table of `user_id`, `item_id` and `rank`.
        **options: See `AuditOptions`. With a `policy`, the `report` shows its base lists too.
    """
    evaluation = evaluate_and_report({"These lists": lists}, options)
    return Audit(**vars(evaluation.last), evaluation=evaluation)


def evaluate_and_report(lists: Mapping[str, Source], options: AuditOptions) -> Evaluation:
    """The work that `audit` and `compare` share."""
    report = None if (path := options.get("report")) is None else Path(path)
    if report:
        refuse_overwriting([report], [*lists.values(), *tables_in(options)])
        page.check_page_path(report)
    with workers.using(options.get("threads")), bars.showing(options.get("progress", True)):
        evaluation = evaluate(lists, options, with_base=bool(report) and len(lists) == 1)
    if report:
        write_text(page.report(evaluation), report)
    return evaluation


def tables_in(options: AuditOptions) -> list[object]:
    """The inputs among the options."""
    return [options.get(name) for name in ("truth", "interactions", "items", "policy")]
