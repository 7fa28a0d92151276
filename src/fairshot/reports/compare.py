"""`compare`: several sets of lists, from any systems, side by side."""

import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from fairshot import progress as bars
from fairshot.errors import FairshotError
from fairshot.io.files import refuse_overwriting
from fairshot.io.forks import ForkSafe
from fairshot.io.reader import Location, Reader, Reading, Source
from fairshot.ranking import workers
from fairshot.reports import page
from fairshot.reports.evidence import Request, gather
from fairshot.reports.study import Study
from fairshot.reports.tables import figures_table, headline_keys
from fairshot.reports.text_table import csv_text, form_of, write_text


class Comparison(Study, ForkSafe):
    """`audits` has each set's figures by name, and `differences` each later set's less the first's."""

    def __repr__(self) -> str:
        return self.to_markdown()

    def _repr_html_(self) -> str:
        return page.framed(page.report(self))

    def to_frame(self) -> pl.DataFrame:
        """A row for each set of lists and each figure, with its interval, its change and that one's interval."""
        rows = []
        for name, audit in self.audits.items():
            change = self.differences.get(name)
            for key in headline_keys(audit):
                paired = (
                    (change.figures[key], *change.intervals[key]) if change and key in change.figures else (None,) * 3
                )
                rows.append((name, key, audit[key], *audit.intervals[key], *paired))
        numbers = dict.fromkeys(["value", "low", "high", "change", "change_low", "change_high"], pl.Float64)
        return pl.DataFrame(rows, {"lists": pl.String, "figure": pl.String, **numbers}, orient="row")

    def to_markdown(self) -> str:
        return figures_table(self).to_markdown()

    def to_latex(self) -> str:
        return figures_table(self).to_latex()

    def to_csv(self) -> str:
        return csv_text(self.to_frame())

    def to_json(self) -> str:
        audits = {name: audit.to_dict() for name, audit in self.audits.items()}
        return json.dumps(
            {"lists": audits, "differences": {name: one.to_dict() for name, one in self.differences.items()}}, indent=2
        )


def compare(
    lists: Sequence[Source] | Mapping[str, Source],
    *,
    out: Location | None = None,
    report: Location | None = None,
    threads: int | None = None,
    progress: bool = True,
    **options: Any,
) -> Comparison:
    """Measure each set of lists and its paired difference from the first. The `options` are those of `audit`.

    `out` is a .md, .csv or .tex file for the table.
    """
    if not isinstance(lists, Mapping | list | tuple) or len(lists) < 2:
        raise FairshotError("compare needs two sets of lists or more. For one, use audit.")
    named = dict(lists) if isinstance(lists, Mapping) else dict(zip(_names(lists), lists, strict=True))
    refuse_overwriting([Path(path) for path in (out, report) if path is not None], [*named.values(), *options.values()])
    form = None if out is None else form_of(Path(out))
    if report is not None:
        page.check_page_path(Path(report))
    reader = Reader(**{name: options.pop(name) for name in Reading.__annotations__ if name in options})
    with workers.using(threads), bars.showing(progress):
        with bars.stage("Reading"):
            listed, evidence = gather(reader, list(named.values()), Request(**options))
        comparison = Comparison(Study.of(dict(zip(map(str, named), listed, strict=True)), evidence).audits, evidence)
        _ = comparison.differences  # While there are threads to do it on.
        if out is not None:
            write_text(getattr(comparison, f"to_{form}")(), Path(out))
        if report is not None:
            write_text(page.report(comparison), Path(report))
    return comparison


def _names(lists: Sequence[Source]) -> list[str]:
    """The shortest names that tell the files apart."""
    numbered = [f"Lists {at}" for at in range(1, len(lists) + 1)]
    paths = [Path(source) for source in lists if isinstance(source, str | os.PathLike)]
    forms = (
        [path.stem for path in paths],
        [path.name for path in paths],
        [path.parent.name for path in paths],
        list(map(str, paths)),
    )
    return next((names for names in forms if len(set(names) - {""}) == len(lists)), numbered)
