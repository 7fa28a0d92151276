"""`audit`: how accurate and how fair any lists are."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Unpack

from fairshot import progress as bars
from fairshot.io.files import refuse_overwriting
from fairshot.io.reader import Location, Reader, Reading, Source
from fairshot.policy.policy import Policy
from fairshot.ranking import workers
from fairshot.reports import page
from fairshot.reports.evidence import Request, gather
from fairshot.reports.measuring import Measured
from fairshot.reports.study import Study, lists_of
from fairshot.reports.text_table import write_text


@dataclass(frozen=True, repr=False, eq=False)
class Audit(Measured):
    """The figures, as a mapping, with `intervals`, `counts`, `groups`, `ages`, `by_item` and `by_provider`."""

    study: Study = field(kw_only=True)

    def _repr_html_(self) -> str:
        return page.framed(page.report(self.study))


def audit(
    lists: Source,
    *,
    truth: Source | None = None,
    interactions: Source | None = None,
    items: Source | None = None,
    policy: Policy | Location | None = None,
    group: str | None = None,
    provider: str | None = None,
    warm_after: int | None = None,
    gain: str = "log",
    set: Mapping[str, object] | None = None,
    report: Location | None = None,
    seed: int = 0,
    threads: int | None = None,
    progress: bool = True,
    **reading: Unpack[Reading],
) -> Audit:
    """Measure lists from any system: their exposure always, and against `truth`, the later matches, if given.

    `interactions` give the targets and say which items are new. So does a `policy`; with one, only the matches of its
    pool count, and the `report` shows its base lists too.
    """
    if report is not None:
        refuse_overwriting([Path(report)], [lists, truth, interactions, items, policy])
        page.check_page_path(Path(report))
    request = Request(truth, interactions, items, policy, group, provider, warm_after, set, seed, gain)
    with workers.using(threads), bars.showing(progress):
        with bars.stage("Reading"):
            (listed,), evidence = gather(Reader(**reading), [lists], request)
        compared = {"These lists": listed}
        if report is not None and evidence.policy and evidence.policy.summary.repaired:
            compared = {"Base": lists_of(evidence.policy.base, listed.users, int(listed.ranks.max())), **compared}
        study = Study.of(compared, evidence)
        if report is not None:
            write_text(page.report(study), Path(report))
    return Audit(**vars(study.last), study=study)
