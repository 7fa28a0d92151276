"""What every format is read into, and how its header row is told from titles above it and data below it."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import polars as pl

from fairshot.errors import FairshotError
from fairshot.io.headers import ITEM, USER, Role, plain
from fairshot.io.limits import MOST_COLUMNS

HEAD_ROWS = 60
_NUMBER = re.compile(r"[+-]?[\d.,]*\d[\d.,]*([eE][+-]?\d+)?")


@dataclass(frozen=True)
class Grid:
    """Cells by position, and their headers if there are any."""

    headers: list[str] | None
    cells: pl.DataFrame
    rows_above: int = 0
    typed: bool = False  # By a person, perhaps, who may have added a footer.
    delimited: bool = False
    rounded: Mapping[int, int] = field(default_factory=dict)  # By column, the first cell with a number past 15 digits.
    notes: tuple[str, ...] = ()  # On what else the file has.


@dataclass(frozen=True)
class Start:
    """The first row of a table, as a position among the rows that were looked at."""

    at: int
    names_roles: bool
    is_header: bool

    def notes(self, name: str, rows: Sequence[Sequence[str]]) -> tuple[str, ...]:
        """On the rows above the table."""
        titles = sum(bool(filled(cells)) for cells in rows[: self.at])
        return (f"Left out of {name}: the text above row {self.at + 1}, where the table starts.",) if titles else ()


def check_width(name: str, columns: int) -> None:
    """Refuse a table that is too wide."""
    if columns > MOST_COLUMNS:
        raise FairshotError(f"{name} has more than {MOST_COLUMNS:,} columns, which is the limit.")


def filled(cells: Sequence[str]) -> int:
    """How many of the cells hold anything."""
    return sum(bool(cell.strip()) for cell in cells)


def find_start(rows: Sequence[Sequence[str]], roles: Sequence[Role]) -> Start | None:
    """Where the table starts among the first rows of a file, if it does."""
    kept = [at for at, cells in enumerate(rows) if filled(cells) and not cells[0].lower().startswith("sep=")]
    if not kept:
        return None
    usual = Counter(filled(rows[at]) for at in reversed(kept)).most_common(1)[0][0]
    # A title above the header fills few cells.
    kept = [at for at in kept if 2 * filled(rows[at]) > usual]
    for at in kept:
        found = [role.matches(rows[at]) for role in roles]
        # Further down, a lone word such as "book" is likelier a value than a header.
        if all(found) and (at == kept[0] or len(roles) > 1 or plain(found[0][0]).endswith("id")):
            return Start(at, True, True)
    first, *below = ([cell.strip() for cell in rows[at]] for at in kept)
    return Start(kept[0], False, not _is_data(first, below))


def shape_of(cell: str) -> str:
    """Whether it is a number, a code with a digit in it, words, or empty."""
    if _NUMBER.fullmatch(cell):
        return "number"
    return "code" if re.search(r"\d", cell) else "words" if cell else "empty"


def _is_data(first: list[str], below: list[list[str]]) -> bool:
    """Whether the row is shaped like those below it, and shows it by a digit or by a value that comes again."""
    counts_up = len(first) > 2 and any(first[1:] == [str(n + at) for at in range(len(first) - 1)] for n in (0, 1))
    if USER.matches(first[:2]) or ITEM.matches(first[:1]) or (counts_up and shape_of(first[0]) != "number"):
        return False
    columns = [[row[at] for row in below if at < len(row)] for at in range(len(first))]
    for cell, column in zip(first, columns, strict=True):
        shapes = set(map(shape_of, column))
        if shapes == {"number"} and shape_of(cell) != "number":
            return False
    if below and shape_of(first[0]) not in map(shape_of, columns[0]):
        return False
    return any(
        cell and (shape_of(cell) != "words" or cell in column) for cell, column in zip(first[:2], columns, strict=False)
    )
