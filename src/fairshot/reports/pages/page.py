"""The parts of every page: one HTML file that needs no network and holds no user's id or history."""

import html
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from fairshot.errors import FairshotError
from fairshot.reports.pages.charts import Chart
from fairshot.reports.pages.search_table import SearchTable
from fairshot.reports.pages.templating import templates
from fairshot.reports.text.finding import KeyFigure
from fairshot.reports.text.terms import Glossary
from fairshot.reports.text.text_table import TextTable

_MARK = b'<meta name="generator" content="fairshot">'


@dataclass(frozen=True)
class ShownItem:
    """An item in a list, with a word or two about it."""

    title: str
    tags: Sequence[str]


@dataclass(frozen=True)
class ShownLists:
    """One user's lists side by side, by their names."""

    title: str
    lists: Mapping[str, Sequence[ShownItem]]


@dataclass(frozen=True)
class Section:
    """Any part may be empty. They show in the order answer, lead, charts, tables, examples, searchable, folded, lines.

    Attributes:
        answer: The section's result, in sentences.
        folded: Tables that open on a click, and in print.
    """

    title: str
    lead: str = ""
    charts: Sequence[Chart] = ()
    tables: Sequence[TextTable] = ()
    lines: Sequence[str] = ()
    answer: Sequence[str] = ()
    examples: Sequence[ShownLists] = ()
    searchable: Sequence[SearchTable] = ()
    folded: Sequence[TextTable] = ()

    @property
    def is_empty(self) -> bool:
        return not any(part for name, part in vars(self).items() if name not in ("title", "lead"))


def page(
    title: str,
    opening: Sequence[str],
    sections: Sequence[Section],
    preface: str | None = None,
    *,
    headline: str = "",
    next_step: str = "",
    key_figures: Sequence[KeyFigure] = (),
    meanings: Mapping[str, str] | None = None,
    options: Mapping[str, str] | None = None,
) -> str:
    """A page that opens with its verdict, and ends with the options that made it. `meanings` are of its own terms."""
    today = date.today()
    tables: list[TextTable | SearchTable] = []
    for section in sections:
        tables += [*section.tables, *section.folded, *section.searchable]
    template = templates().get_template("page.html.jinja")
    return template.render(
        title=title,
        date=f"{today.day} {today:%B %Y}",
        preface=preface,
        headline=headline,
        next_step=next_step,
        meanings=meanings or {},
        opening=opening,
        key_figures=key_figures,
        sections=[section for section in sections if not section.is_empty],
        options=options or {},
        column_counts=sorted({len(table.headers) for table in tables}),
        Glossary=Glossary,
    )


def framed(text: str) -> str:
    """The page for a notebook, in a frame that keeps its styles and its script to itself."""
    # Without a base, a link to one of its own sections would load the notebook in the frame.
    text = text.replace("<head>", '<head><base href="about:srcdoc">', 1)
    attributes = 'title="Report" sandbox="allow-scripts allow-downloads" style="width:100%;height:760px;border:0"'
    return f'<iframe {attributes} srcdoc="{html.escape(text)}"></iframe>'


def check_page_path(path: Path) -> None:
    """Refuse to replace a file that is not one of these pages."""
    if path.is_file() and path.stat().st_size:
        with path.open("rb") as file:
            if _MARK not in file.read(1000):
                raise FairshotError(f"{path} is not an earlier report, and would be overwritten. Choose another name.")
