"""`reproduce`: the two papers' experiments."""

from pathlib import Path

from fairshot import progress as bars
from fairshot.errors import FairshotError, unknown
from fairshot.io.reader import Location
from fairshot.ranking import workers
from fairshot.workflows.findings import Findings, claim
from fairshot.workflows.studies import twix, zhu2021

STUDIES = {"zhu2021": zhu2021.reproduce, "twix": twix.reproduce}


def reproduce(
    study: str,
    *,
    data: Location,
    out: Location,
    quick: bool = False,
    runs: int | None = None,
    threads: int | None = None,
    progress: bool = True,
) -> Findings:
    """Rerun a paper on whichever of its data sets are in `data`, and write the tables, figures and a page to `out`.

    Args:
        study: `zhu2021` or `twix`.
        data: A folder that holds the publishers' files, at any depth.
        out: The folder for the results.
        quick: Whether to run only a small part of each grid.
        runs: The number of splits for `twix`; five in the paper.
        threads: How many to use. By default one a core.
        progress: Whether to show bars.
    """
    if study not in STUDIES:
        raise unknown("study", study, STUDIES)
    if not Path(data).is_dir():
        raise FairshotError(f"{data} is not a folder.")
    if runs is not None and (study != "twix" or runs < 1):
        raise FairshotError("--runs is a number from 1, for the twix study.")
    claim(Path(out), "reproduce")
    with workers.using(threads), bars.showing(progress):
        findings = twix.reproduce(Path(data), quick, runs) if runs else STUDIES[study](Path(data), quick)
    findings.save(Path(out))
    return findings
