"""`audit`: how accurate and how fair any lists are."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields, replace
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
from fairshot.reports.pages.report import report
from fairshot.reports.requirements import CheckedRequirement, Requirement
from fairshot.reports.text.options_text import option_text, options_used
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
        by_provider: The same for each provider, where there are providers, and one row for the items with none.
        by_user: Each matched user's NDCG at each cutoff, without ids.
        notes: What was found in the inputs.
        newcomers: With a policy's own lists, the NDCG that its fallback gives the users who first appear in the truth.
        by_owner: As `by_provider`, but with a row for each item that has none, as the providers' figures count them.
        evaluation: What the report is drawn from.
        requirements: The `text` of each of `require`, its figure's `value`, and whether it is `met`.
    """

    evaluation: Evaluation = field(kw_only=True)
    requirements: list[CheckedRequirement] = field(kw_only=True)

    @property
    def passed(self) -> bool:
        """Whether every requirement is met."""
        return all(requirement.met for requirement in self.requirements)

    def to_dict(self) -> dict[str, object]:
        """The object that `fairshot audit --json` prints."""
        gate = {"requirements": list(map(asdict, self.requirements))} if self.requirements else {}
        return super().to_dict() | gate

    def _repr_html_(self) -> str:
        return page.framed(report(self.evaluation))


def audit(lists: Source, *, require: str | Sequence[str] = (), **options: Unpack[AuditOptions]) -> Audit:
    """Measure lists from any system: their exposure always, and their accuracy and MDG if given the `truth`.

    Args:
        lists: A table of `user_id`, `item_id` and `rank`.
        require: Limits on figures, such as `mdg_zero_share<=0.05` or `new.coverage>=90%`. See the result's `passed`.
        **options: See `AuditOptions`. With a `policy`, the `report` shows its base lists too.
    """
    requirements = [Requirement.parse(text) for text in ([require] if isinstance(require, str) else require)]
    evaluation = checked_evaluation({"These lists": lists}, options)
    measured = evaluation.last
    figures = measured.flat.figures | {f"counts.{name}": count for name, count in measured.counts.items()}
    checked = [requirement.check(figures) for requirement in requirements]
    write_report(evaluation, options)
    found = {one.name: getattr(measured, one.name) for one in fields(measured)}
    return Audit(**found, evaluation=evaluation, requirements=checked)


def checked_evaluation(lists: Mapping[str, Source], options: AuditOptions) -> Evaluation:
    """Measure the lists, once it is known that any report can be written."""
    if (path := options.get("report")) is not None:
        refuse_overwriting([Path(path)], [*lists.values(), *tables_in(options)])
        page.check_page_path(Path(path))
    with workers.using(options.get("threads")), bars.showing(options.get("progress", True)):
        evaluation = evaluate(lists, options, with_base=path is not None and len(lists) == 1)
    given = {f"Lists “{name}”" if len(lists) > 1 else "Lists": option_text(source) for name, source in lists.items()}
    return replace(evaluation, options=given | options_used(options))


def write_report(evaluation: Evaluation, options: AuditOptions) -> None:
    """If the options ask for one."""
    if (path := options.get("report")) is not None:
        write_text(report(evaluation), Path(path))


def tables_in(options: AuditOptions) -> list[object]:
    """The inputs among the options."""
    return [options.get(name) for name in ("truth", "interactions", "items", "policy")]
