"""The one reader behind every input: a file or a data frame becomes a `Table`."""

import os
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import narwhals as nw
import numpy as np
import polars as pl
from narwhals.typing import IntoDataFrame

from fairshot.arrays import Floats
from fairshot.data.cells import AmbiguousError, as_numbers
from fairshot.data.delimited import read_delimited
from fairshot.data.forks import refuse_forked_child
from fairshot.data.headers import ITEM, USER, VALUE, Role, plain
from fairshot.errors import FairshotError

Location: TypeAlias = str | os.PathLike[str]
Source: TypeAlias = Location | IntoDataFrame

_FOOTER = re.compile(r"(grand |sub)?totals?:?|sum:?|```", re.IGNORECASE)


@dataclass(frozen=True)
class Table:
    """Cells, with the name and the row numbers by which the user knows them."""

    name: str
    frame: pl.DataFrame
    rows: pl.Series

    def find(self, role: Role) -> str | None:
        """The column that plays the role, if any."""
        found = role.matches(self.frame.columns)
        if len(found) > 1:
            advice = f"Choose with {role.option}." if role.option else "Keep one."
            raise FairshotError(f"{self.name} has more than one {role.name} column: {', '.join(found)}. {advice}")
        return found[0] if found else None

    def column(self, role: Role) -> str:
        """The column that plays the role."""
        if found := self.find(role):
            return found
        advice = f"Name it with {role.option}, or add a header row if there is none." if role.option else "Add one."
        raise FairshotError(f"{self.name} has no {role.name} column. {self._columns_are()}\n{advice}")

    def named(self, header: str) -> str:
        """The column that the user means by this header."""
        if found := self.find(Role(header, ((plain(header),),))):
            return found
        raise FairshotError(f"{self.name} has no column named {header!r}. {self._columns_are()}")

    def _columns_are(self) -> str:
        shown = ", ".join(header[:40] for header in self.frame.columns[:30])
        return f"Its columns are: {shown}{', ...' if self.frame.width > 30 else '.'}"

    def error(self, position: int, column: str, problem: str) -> FairshotError:
        """An error that points at one cell."""
        return FairshotError(f"{self.name}, row {self.rows[position]}, column {column}: {problem}.")

    def ids(self, role: Role) -> pl.Series:
        """A column of ids, as text."""
        column = self.column(role)
        cells = self.frame[column]
        if cells.dtype.is_nested():
            raise self.error(0, column, "an id must be text or a number")
        if cells.dtype.is_float():
            cells = cells.fill_nan(None)
            if (rounded := cells.abs() >= (2**24 if cells.dtype == pl.Float32 else 2**53)).any():
                raise self.error(rounded.arg_true()[0], column, "a float this large has lost digits. Keep ids as text")
        if cells.has_nulls():
            raise self.error(cells.is_null().arg_true()[0], column, f"the {role.name} id is empty")
        return cells.cast(pl.String)

    def parsed(self, column: str, parse: Callable[[pl.Series], pl.Series]) -> pl.Series:
        """A column as `parse` reads it."""
        try:
            return parse(self.frame[column])
        except AmbiguousError as error:
            raise self.error(error.position, column, f"in {self.frame[error.position, column]!r}, {error}") from None

    def numbers(self, column: str) -> Floats:
        """A column of finite numbers."""
        return self.finite(column, self.parsed(column, as_numbers))

    def finite(self, column: str, numbers: pl.Series, ids: pl.Series | None = None) -> Floats:
        """A column's parsed numbers, if all are finite. An error names the row's id too, where `ids` are given."""
        values = numbers.to_numpy()
        if len(bad := np.flatnonzero(~np.isfinite(values))):
            position = int(bad[0])
            cell = self.frame[position, column]
            found = "an empty cell" if cell is None else repr(cell)
            owner = "" if ids is None else f" for {ids[position]!r}"
            raise self.error(position, column, f"expected a finite number{owner}, but found {found}")
        return values


class Reader:
    """Reads the tables of one job, under the column names and the least liked rating that the user gave."""

    def __init__(
        self,
        user_column: str | None = None,
        item_column: str | None = None,
        rating_column: str | None = None,
        min_rating: float | None = None,
    ) -> None:
        refuse_forked_child()
        self.user, self.item, self.value = USER.named(user_column), ITEM.named(item_column), VALUE.named(rating_column)
        self.min_rating = min_rating
        self._wanted = [header for header in (user_column, item_column, rating_column) if header]
        self._seen: set[str] = set()

    def read(self, source: Source, label: str, *roles: Role, may_be_empty: bool = False) -> Table:
        """The table in a file or a data frame. `roles` mark its header row; `label` names a frame in messages."""
        if isinstance(source, str | os.PathLike):
            name = os.fspath(source)
            headers, cells, header_row = _read_file(Path(name), roles)
        else:
            name = f"The {label} table"
            (headers, cells), header_row = _from_frame(source, name), 0
        table = _tidy(name, headers, cells, header_row)
        self._seen.update(map(plain, table.frame.columns))
        for role in roles:
            column = table.column(role)
            if header_row and table.frame.height and _FOOTER.fullmatch(table.frame[-1, column] or ""):
                raise table.error(
                    -1,
                    column,
                    f"{table.frame[-1, column]!r} looks like a footer. Remove the row, or move it up if it is data",
                )
        if table.frame.is_empty() and not may_be_empty:
            raise FairshotError(f"{name} has a header but no rows.")
        return table

    def finish(self) -> None:
        """Refuse a column name that no table had: it is a slip, and another column may have stood in."""
        for header in self._wanted:
            if plain(header) not in self._seen:
                raise FairshotError(f"No input has a column named {header!r}.")


def _read_file(path: Path, roles: Sequence[Role]) -> tuple[list[str], pl.DataFrame, int]:
    try:
        data = path.read_bytes()
    except OSError as error:
        raise FairshotError(f"Cannot read {path}: {error.strerror}.") from None
    if path.suffix.lower() not in (".parquet", ".pq"):
        if data.startswith((b"PK\x03\x04", b"\x1f\x8b")):
            raise FairshotError(f"{path} is a workbook or an archive. Save its table as CSV UTF-8 or Parquet.")
        return read_delimited(data, str(path), roles)
    try:
        frame = pl.read_parquet(data)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise FairshotError(f"{path} is not a readable Parquet file: {str(error).splitlines()[0]}") from None
    return frame.columns, frame, 0


def _from_frame(source: Any, name: str) -> tuple[list[str], pl.DataFrame]:
    if isinstance(source, pl.DataFrame):
        return source.columns, source
    try:
        frame = nw.from_native(source, eager_only=True)
    except TypeError:
        raise FairshotError(f"{name} must be a path or a data frame, not {type(source).__name__}.") from None
    # Column by column, because converting a whole pandas frame needs PyArrow.
    columns = {str(at): _from_series(series) for at, series in enumerate(frame.iter_columns())}
    return [str(header) for header in frame.columns], pl.DataFrame(columns)


def _from_series(series: nw.Series[Any]) -> pl.Series:
    missing = series.is_null().to_numpy()
    if (series.dtype.is_numeric() or series.dtype == nw.Datetime) and not missing.any():
        values = series.to_numpy()
        if values.dtype != object:
            return pl.Series(values)
    cells = [None if absent else cell for cell, absent in zip(series.to_list(), missing, strict=True)]
    if any(isinstance(cell, list | tuple | np.ndarray) for cell in cells):
        return pl.Series([None if cell is None else np.asarray(cell).tolist() for cell in cells], strict=False)
    return pl.Series([None if cell is None else str(cell) for cell in cells], dtype=pl.String)


def _tidy(name: str, headers: list[str], cells: pl.DataFrame, header_row: int) -> Table:
    """Drop the space around cells, empty rows, and columns with no header, such as a saved row index."""
    kept = [
        (column, header)
        for column, header in zip(cells.columns, headers, strict=True)
        if header and not re.fullmatch(r"Unnamed: \d+|__index_level_\d+__", header)
    ]
    if not kept:
        raise FairshotError(f"{name} has no named columns.")
    header, count = Counter(header for _, header in kept).most_common(1)[0]
    if count > 1:
        raise FairshotError(f"{name} has {count} columns named {header!r}. Rename them, or add a header row.")
    frame = pl.DataFrame([cells[column].alias(header) for column, header in kept])
    text = pl.col(pl.String, pl.Categorical, pl.Enum).cast(pl.String).str.strip_chars()
    frame = frame.with_columns(text.replace("", None))
    filled = frame.select(pl.any_horizontal(pl.all().is_not_null())).to_series()
    return Table(name, frame if filled.all() else frame.filter(filled), filled.arg_true() + header_row + 1)
