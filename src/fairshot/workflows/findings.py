"""What an experiment leaves: a page, each table as Markdown and LaTeX, each chart as SVG, and every figure as CSV."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from fairshot.io.files import claim_folder
from fairshot.io.forks import ForkSafe
from fairshot.reports.pages import page
from fairshot.reports.pages.page import Section
from fairshot.reports.text.options_text import options_used
from fairshot.reports.text.text_table import csv_text, write_text


@dataclass(frozen=True, repr=False)
class Findings(ForkSafe):
    """`results` has a row for each run. The page lists the `options`, which are the call's keywords."""

    title: str
    opening: list[str]
    sections: list[Section]
    results: pl.DataFrame
    options: Mapping[str, object] = field(default_factory=dict)

    def __repr__(self) -> str:
        return f"<Findings: {self.title}, {self.results.height:,} runs>"

    def _repr_html_(self) -> str:
        return page.framed(self.to_html())

    def to_html(self) -> str:
        """The page."""
        return page.page(self.title, self.opening, self.sections, options=options_used(self.options))

    def save(self, folder: Path) -> None:
        """Into a folder that `claim` has checked."""
        files = {"report.html": self.to_html(), "results.csv": csv_text(self.results)}
        for section in self.sections:
            files |= {f"figures/{_slug(chart.title)}.svg": str(chart.svg()) for chart in section.charts}
            for table in section.tables:
                files |= {
                    f"tables/{_slug(table.title)}.md": table.to_markdown(),
                    f"tables/{_slug(table.title)}.tex": table.to_latex(),
                }
        for name, text in files.items():
            write_text(text, folder / name)


def claim(folder: Path, command: str) -> None:
    """Check the folder before the long work, not after."""
    claim_folder(folder, command, [folder / name for name in ("report.html", "results.csv", "figures", "tables")])


def _slug(title: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", title.lower()).strip("-")
