"""Text that a spreadsheet would run, were it in a CSV file as it stands.

An apostrophe in front keeps it text, and the reader takes that off again. Text such as `-5` or `@name` calls nothing,
and is left alone so that other programs find the id that they expect.
"""

import polars as pl

_RUNS = r"(?:[=＝]|[-+@＋－＠][\s\S]*[(|!])"  # noqa: RUF001


def guarded(cells: pl.Series) -> pl.Series:
    """The cells, safe to open in a spreadsheet."""
    return cells.str.replace(rf"^('*{_RUNS})", "'${1}")


def unguarded(cells: pl.Series) -> pl.Series:
    """The cells as they were before `guarded`."""
    return cells.str.replace(rf"^'('*{_RUNS})", "${1}") if cells.str.starts_with("'").any() else cells
