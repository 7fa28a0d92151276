"""A table's cells, and errors that point at them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl

from fairshot.arrays import Flags, Floats
from fairshot.errors import FairshotError
from fairshot.io.cells import AmbiguousError, as_numbers
from fairshot.io.formulas import unguarded
from fairshot.io.headers import Role, plain
from fairshot.io.id_columns import Coded

_ROUNDED = r"^\d[.,]\d+E\+\d\d$"  # How a spreadsheet saves a long number, having dropped its last digits.


@dataclass(frozen=True)
class Table:
    """Cells, with the name and the row numbers by which the user knows them."""

    name: str
    frame: pl.DataFrame
    rows: pl.Series
    delimited: bool = False  # And so, perhaps, saved by a spreadsheet or for one.

    def find(self, role: Role) -> str | None:
        """The column that plays the role, if any."""
        found = role.matches(self.frame.columns)
        if len(found) > 1:
            advice = f"Choose with {role.option}." if role.option else "Keep one."
            raise FairshotError(f"{self.name} has more than one {role.name} column: {', '.join(found)}. {advice}")
        return found[0] if found else role.position if role.position in self.frame.columns else None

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

    def refuse(self, bad: pl.Series | Flags, column: str, problem: Callable[[int], str]) -> None:
        """Raise an error at the first of the `bad` rows, if any. `problem` is given its position."""
        if bad.any():
            position = pl.Series(bad).arg_true()[0]
            raise self.error(position, column, problem(position))

    def ids(self, role: Role) -> pl.Series:
        """A column of ids, as text."""
        coded = self.coded(role)
        return coded.ids.gather(coded.codes)

    def coded(self, role: Role) -> Coded:
        """A column of ids, as the distinct ones and a code for each row."""
        column = self.column(role)
        cells = self.frame[column]
        if cells.dtype.is_nested():
            raise self.error(0, column, "an id must be text or a number")
        if cells.dtype.is_float():
            cells = cells.fill_nan(None)
            rounded = cells.abs() >= (2**24 if cells.dtype == pl.Float32 else 2**53)
            self.refuse(rounded, column, lambda _: "a float this large has lost digits. Keep ids as text")
        self.refuse(cells.is_null(), column, lambda _: f"the {role.name} id is empty")
        coded = Coded.of(cells)
        if not self.delimited:
            return coded
        if coded.ids.str.contains(_ROUNDED).any():
            problem = "a spreadsheet has rounded the id to {}. Keep ids as text"
            self.refuse(cells.str.contains(_ROUNDED), column, lambda at: problem.format(cells[at]))
        return coded if unguarded(coded.ids).equals(coded.ids) else Coded.of(unguarded(cells))

    def parsed(self, column: str, parse: Callable[[pl.Series], pl.Series]) -> pl.Series:
        """A column as `parse` reads it."""
        try:
            return parse(self.frame[column])
        except AmbiguousError as error:
            raise self.error(error.position, column, f"in {self.frame[error.position, column]!r}, {error}") from None

    def numbers(self, column: str) -> Floats:
        """A column of finite numbers."""
        return self.finite(column, self.parsed(column, as_numbers))

    def finite(
        self, column: str, numbers: pl.Series, ids: pl.Series | None = None, what: str = "a finite number"
    ) -> Floats:
        """A column's parsed numbers, if all are finite. An error names the row's id too, where `ids` are given."""
        values = numbers.to_numpy()
        if len(bad := np.flatnonzero(~np.isfinite(values))):
            position = int(bad[0])
            cell = self.frame[position, column]
            found = "an empty cell" if cell is None else repr(cell)
            owner = "" if ids is None else f" for {ids[position]!r}"
            raise self.error(position, column, f"expected {what}{owner}, but found {found}")
        return values
