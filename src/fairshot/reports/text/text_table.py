"""A table of plain text, which the terminal, the page and the three written forms all show."""

import re
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from fairshot.io.files import replacing
from fairshot.io.formulas import guarded

_LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
}
_LATEX |= {"|": r"\textbar{}", "±": r"$\pm$", "[": "{[}", "*": "{*}"} | {mark: "\\" + mark for mark in "&%$#_{}"}


@dataclass(frozen=True)
class TextTable:
    """A titled table whose first column names the rows."""

    title: str
    headers: list[str]
    rows: list[list[str]]
    note: str = ""

    def _cells(self) -> list[list[str]]:
        return [[" ".join(cell.split()) for cell in row] for row in (self.headers, *self.rows)]

    def to_markdown(self) -> str:
        rows = [[re.sub(r"([\\`*_\[\]<>|&~])", r"\\\1", cell) for cell in row] for row in self._cells()]
        rows.insert(1, ["---"] + ["---:"] * (len(self.headers) - 1))
        return "".join(f"| {' | '.join(row)} |\n" for row in rows)

    def to_latex(self) -> str:
        """A tabular that needs the booktabs package."""
        first, *rest = (
            " & ".join(cell.translate(str.maketrans(_LATEX)) for cell in row) + r" \\" for row in self._cells()
        )
        begin = rf"\begin{{tabular}}{{l{'r' * (len(self.headers) - 1)}}}"
        return "\n".join([begin, r"\toprule", first, r"\midrule", *rest, r"\bottomrule", r"\end{tabular}", ""])


def csv_text(frame: pl.DataFrame) -> str:
    """The frame as CSV that is safe to open in a spreadsheet."""
    return frame.with_columns(guarded(column) for column in frame if column.dtype == pl.String).write_csv()


def write_text(text: str, path: Path) -> None:
    """In one step."""
    with replacing(path) as file:
        file.write(text.encode())
