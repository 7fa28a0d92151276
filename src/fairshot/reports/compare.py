"""`compare`: several sets of lists, from any systems, side by side."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Unpack

import polars as pl

from fairshot.errors import FairshotError
from fairshot.io.files import refuse_overwriting
from fairshot.io.forks import ForkSafe
from fairshot.io.output import format_of
from fairshot.io.reader import Location, Source
from fairshot.reports.audit import checked_evaluation, tables_in, write_report
from fairshot.reports.evaluation.inputs import AuditOptions
from fairshot.reports.evaluation.results import Evaluation
from fairshot.reports.pages import page
from fairshot.reports.pages.report import report
from fairshot.reports.text.tables import headline_keys, paper_table
from fairshot.reports.text.text_table import csv_text, write_text

_FORMS = {".md": "markdown", ".csv": "csv", ".tex": "latex"}


class Comparison(Evaluation, ForkSafe):
    """What `compare` found.

    Args:
        audits: Each set's figures, by its name.
        differences: Each later set's figures less the first's, with paired intervals.
        leaders: For each key figure, the `name` of the best lists, and those so `close` that the lead may be chance.
        history_lengths: Of each matched user, where the interactions are known.
        summary: The policy's, if one was given.
    """

    def __repr__(self) -> str:
        return self.to_markdown()

    def _repr_html_(self) -> str:
        return page.framed(report(self))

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
        """The table of figures, with a column for each set of lists and for each change."""
        return paper_table(self).to_markdown()

    def to_latex(self) -> str:
        """The same table as a tabular that needs the booktabs package."""
        return paper_table(self).to_latex()

    def to_csv(self) -> str:
        """The rows of `to_frame`."""
        return csv_text(self.to_frame())

    def to_json(self) -> str:
        """The object that `fairshot compare --json` prints."""
        leaders = {key: asdict(leader) for key, leader in self.leaders.items()}
        parts = {"lists": self.audits, "differences": self.differences, "leaders": leaders}
        return json.dumps(parts, indent=2, default=lambda measures: measures.to_dict())


def compare(
    lists: Sequence[Source] | Mapping[str, Source], *, out: Location | None = None, **options: Unpack[AuditOptions]
) -> Comparison:
    """Measure each set of lists, and its paired difference from the first. Only the users in every set count.

    Args:
        lists: Two tables of lists or more, or a dictionary of them by name.
        out: A .md, .csv or .tex file for the table.
        **options: See `AuditOptions`.
    """
    if not isinstance(lists, Mapping | list | tuple) or len(lists) < 2:
        raise FairshotError("compare needs two sets of lists or more. For one, use audit.")
    pairs = lists.items() if isinstance(lists, Mapping) else zip(_names(lists), lists, strict=True)
    named = {str(name): source for name, source in pairs}
    form = None
    if out is not None:
        refuse_overwriting([Path(out)], [*named.values(), *tables_in(options)])
        form = _FORMS[format_of(Path(out), _FORMS)]
    comparison = Comparison(**vars(checked_evaluation(named, options)))
    write_report(comparison, options)
    if out is not None:
        write_text(getattr(comparison, f"to_{form}")(), Path(out))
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
