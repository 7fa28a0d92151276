"""The report: one HTML file that needs no network and holds no user's id or history."""

import html
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from fairshot.errors import FairshotError
from fairshot.reports.evaluation.results import Evaluation
from fairshot.reports.pages.charts import Chart, templates
from fairshot.reports.pages.report_charts import measured_charts, trade_charts
from fairshot.reports.text.finding import finding
from fairshot.reports.text.fit_text import fit_lines, fit_tables
from fairshot.reports.text.tables import audit_lines, measured_tables
from fairshot.reports.text.text_table import TextTable

_MARK = b'<meta name="generator" content="fairshot">'
_LONGEST_TITLE = 120
_TERMS = (
    "NDCG is how well the lists serve users. MDG is how high an item stands in the lists of the users who like it: "
    "0 if it is in none of them, 1 if it is first in all. Exposure counts an item's slots, the top ones most."
)


@dataclass(frozen=True)
class Section:
    """Any part may be empty."""

    title: str
    lead: str = ""
    charts: Sequence[Chart] = ()
    tables: Sequence[TextTable] = ()
    lines: Sequence[str] = ()


def page(
    title: str,
    opening: Sequence[str],
    sections: Sequence[Section],
    preface: str | None = None,
    items: pl.DataFrame | None = None,
) -> str:
    """A page that opens with some sentences, and may end in a table of items to search."""
    table = None if items is None else {"headers": items.columns, "columns": [column.to_list() for column in items]}
    shown = [section for section in sections if section.charts or section.tables or section.lines]
    template = templates().get_template("page.html.jinja")
    return template.render(title=title, opening=opening, sections=shown, preface=preface, items=table)


def report(evaluation: Evaluation, preface: str | None = None) -> str:
    """The page for one set of lists or several, and for the policy behind them if there is one."""
    sections = [
        Section(
            "Measured", _TERMS, measured_charts(evaluation), measured_tables(evaluation), audit_lines(evaluation.last)
        )
    ]
    if summary := evaluation.summary:
        lead = (
            "These figures come from fitting. They are forecasts and rehearsals, not measurements of the lists above."
        )
        sections.append(Section("Expected", lead, trade_charts(summary), fit_tables(summary)))
        sections.append(Section("How the lists were made", lines=fit_lines(summary)))
    return page("A fair shot for every item", finding(evaluation), sections, preface, _items(evaluation))


def _items(evaluation: Evaluation) -> pl.DataFrame:
    """Worst off first."""
    first = evaluation.first.by_item
    columns = {"Item": first["title"].str.slice(0, _LONGEST_TITLE)} if "title" in first else {}
    columns["Id"] = first["item_id"]
    if "new" in first and evaluation.first.ages:
        columns["New"] = first["new"].replace_strict({True: "new", False: ""})
    columns |= {name.title(): first[name] for name in ("matches", "target") if name in first}
    for figure, header in ("mdg", "MDG"), ("exposure", "Exposure"):
        for name, audit in evaluation.audits.items() if figure in first else ():
            columns[f"{header}: {name}" if len(evaluation.audits) > 1 else header] = audit.by_item[figure]
    keys = [first["mdg"], -first["matches"]] if "mdg" in first else [first["exposure"]]
    table = pl.DataFrame(columns).sort([pl.lit(key) for key in keys], nulls_last=True, maintain_order=True)
    return table.with_columns(pl.col(pl.Float64).round_sig_figs(3))


def framed(text: str) -> str:
    """The page for a notebook, in a frame that keeps its styles and its script to itself."""
    style = "width:100%;height:760px;border:0"
    return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{html.escape(text)}"></iframe>'


def check_page_path(path: Path) -> None:
    """Refuse to replace a file that is not one of these pages."""
    if path.is_file() and path.stat().st_size:
        with path.open("rb") as file:
            if _MARK not in file.read(1000):
                raise FairshotError(f"{path} is not an earlier report, and would be overwritten. Choose another name.")
