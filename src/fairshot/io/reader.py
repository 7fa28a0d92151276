"""The one reader behind every input: a file or a data frame becomes a `Table`."""

import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypedDict

import polars as pl
from narwhals.typing import IntoDataFrame
from scipy import sparse

from fairshot.errors import FairshotError
from fairshot.io.formats.files import read_file
from fairshot.io.formats.grid import Grid, check_width
from fairshot.io.frames import read_frame
from fairshot.io.headerless import Known, further_columns, id_columns
from fairshot.io.headers import ITEM, TIME, USER, VALUE, Role, plain
from fairshot.io.limits import LONGEST_CELL
from fairshot.io.tables import Table

type Location = str | os.PathLike[str]
type Source = Location | IntoDataFrame | pl.LazyFrame | sparse.sparray[Any, Any] | sparse.spmatrix[Any]

_FOOTER = re.compile(r"(grand |sub)?totals?:?|sum:?|```", re.IGNORECASE)


class Reading(TypedDict, total=False):
    """The keywords that say how to read tables. Every function that reads takes them.

    Attributes:
        user_column: The header of the users' ids, or with no header the column's number. By default it is recognised.
        item_column: The same for the items' ids.
        rating_column: The same for the ratings, counts or weights.
        time_column: The same for the times.
        min_rating: The lowest rating that is a like.
        encoding: Of text files. UTF-8 by default.
    """

    user_column: str | None
    item_column: str | None
    rating_column: str | None
    time_column: str | None
    min_rating: float | None
    encoding: str | None


class Reader:
    """Reads the tables of one job, and keeps `notes` on what it found in them."""

    def __init__(
        self,
        user_column: str | None = None,
        item_column: str | None = None,
        rating_column: str | None = None,
        time_column: str | None = None,
        min_rating: float | None = None,
        encoding: str | None = None,
        *,
        strict: bool = True,
    ) -> None:
        named = [None if name is None else str(name) for name in (user_column, item_column, rating_column, time_column)]
        self.user, self.item, self.value, self.time = map(Role.named, (USER, ITEM, VALUE, TIME), named, strict=False)
        self.min_rating = min_rating
        self.encoding = encoding or "utf-8"
        self.notes: list[str] = []
        self._wanted = [header for header in named if header and strict]
        self._seen: set[str] = set()

    @classmethod
    def of(cls, options: Mapping[str, Any], *, strict: bool = True) -> Reader:
        """From the keywords of `Reading` among other options."""
        return cls(**{name: options.get(name) for name in Reading.__optional_keys__}, strict=strict)

    def read(
        self,
        source: Source,
        label: str,
        *roles: Role,
        third: Role | None = None,
        known: Known | None = None,
        may_be_empty: bool = False,
    ) -> Table:
        """The table in a file or a data frame. `roles` mark its header row; `label` names a frame in messages.

        With no header, `known` ids check which column is which, and a column of numbers plays the `third` role.
        """
        if isinstance(source, str | os.PathLike):
            name = os.fspath(source)
            grid = read_file(Path(name), roles, self.encoding)
        else:
            name = f"The {label} table"
            grid = read_frame(source, name)
        table = _tidy(name, grid)
        self._seen.update(map(plain, table.frame.columns))
        if grid.headers is None:
            table = self._with_headers(table, roles, third, known or {})
        for role in roles:
            column = table.column(role)
            if grid.typed and table.frame.height and _FOOTER.fullmatch(last := table.frame[-1, column] or ""):
                raise table.error(
                    -1, column, f"{last!r} looks like a footer. Remove the row, or move it up if it is data"
                )
        if table.frame.is_empty() and not may_be_empty:
            raise FairshotError(f"{name} has a header but no rows.")
        return table

    def _with_headers(self, table: Table, roles: Sequence[Role], third: Role | None, known: Known) -> Table:
        parts = dict(zip(id_columns(table, roles, known), roles, strict=True))
        if third:
            guesses = further_columns(table, list(parts))
            for role, guess in zip((third, self.time), guesses, strict=True):
                column = role.position or guess
                if column and column in table.frame.columns and column not in parts:
                    parts[column] = role
        taken = ", ".join(f"column {column} as the {role.name}" for column, role in sorted(parts.items()))
        self.notes.append(f"{table.name} has no header. Took {taken}.")
        return replace(table, frame=table.frame.rename({column: role.header for column, role in parts.items()}))

    def finish(self) -> None:
        """Refuse a column name that no table had: it is a slip, and another column may have stood in."""
        for header in self._wanted:
            if plain(header) not in self._seen:
                raise FairshotError(f"No input has a column named {header!r}.")


def _tidy(name: str, grid: Grid) -> Table:
    """Drop the space around cells, empty rows, and columns with no header, such as a saved row index."""
    check_width(name, grid.cells.width)
    columns = grid.cells.get_columns()
    if grid.headers is None:
        columns = columns[next((at for at, column in enumerate(columns) if column.count()), 0) :]
    headers = [str(at + 1) for at in range(len(columns))] if grid.headers is None else grid.headers
    kept = [
        column.alias(header)
        for column, header in zip(columns, headers, strict=True)
        if header and not re.fullmatch(r"Unnamed: \d+|__index_level_\d+__", header)
    ]
    if not kept:
        raise FairshotError(f"{name} has no named columns.")
    header, count = Counter(column.name for column in kept).most_common(1)[0]
    if count > 1:
        raise FairshotError(f"{name} has {count} columns named {header!r}. Rename them.")
    text = pl.col(pl.String, pl.Categorical, pl.Enum).cast(pl.String).str.strip_chars()
    frame = pl.DataFrame(kept).with_columns(pl.when(text != "").then(text).name.keep())
    filled = frame.select(pl.any_horizontal(pl.all().is_not_null())).to_series()
    rows = filled.arg_true() + grid.rows_above + 1
    table = Table(name, frame if filled.all() else frame.filter(filled), rows, grid.delimited)
    for too_long in table.frame.select(pl.col(pl.String).str.len_bytes() > LONGEST_CELL):
        table.refuse(too_long, too_long.name, lambda _: f"a cell may have {LONGEST_CELL:,} bytes at most")
    return table
