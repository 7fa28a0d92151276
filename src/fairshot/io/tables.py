"""A table's cells, and errors that point at them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from fairshot.arrays import Flags, Floats
from fairshot.errors import FairshotError
from fairshot.io.cells import AmbiguousError, as_flags, as_numbers
from fairshot.io.choices import Scope
from fairshot.io.formulas import unguarded
from fairshot.io.headers import Role, listed, plain
from fairshot.io.id_columns import Coded

_ROUNDED = r"^\d[.,]\d+E\+\d\d$"  # How a spreadsheet saves a long number, having dropped its last digits.


@dataclass(frozen=True)
class Table:
    """Cells, with the name and the row numbers by which the user knows them.

    A column counts as used once `column`, `named`, `parsed` or `use` has had it. The reader names all others.
    """

    name: str
    frame: pl.DataFrame
    rows: pl.Series
    delimited: bool = False  # And so, perhaps, saved by a spreadsheet or for one.
    typed: bool = False  # By a person, perhaps, who may have added a footer.
    scope: Scope = field(default_factory=lambda: Scope(""))
    chosen: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # The user's headers, by the role's name.
    ignored: frozenset[str] = frozenset()
    rounded: Mapping[str, int] = field(default_factory=dict)  # A column's first row with a number past 15 digits.
    places: pl.Series | None = None  # Where rows came from arrays: each one's place in its own, from 1.
    headerless: bool = False
    used: dict[str, str] = field(default_factory=dict)  # What each column was taken for.
    notes: list[str] = field(default_factory=list)  # The reader's.

    def find(self, role: Role) -> str | None:
        """The column that plays the role, if any."""
        role = role.named(*self.chosen.get(role.name, ()))
        columns = [column for column in self.frame.columns if column not in self.ignored]
        found = role.matches(columns)
        if len(found) > 1:
            advice = f"Choose with {role.option}." if role.option else "Keep one."
            raise FairshotError(f"{self.name} has more than one {role.name} column: {', '.join(found)}. {advice}")
        return found[0] if found else role.position if role.position in columns else None

    def column(self, role: Role) -> str:
        """The column that plays the role."""
        if found := self.find(role):
            return self.use(found, role.name)
        advice = f"Name it with {role.option}, or add a header row if there is none." if role.option else "Add one."
        raise FairshotError(f"{self.name} has no {role.name} column. {self._columns_are()}\n{advice}")

    def spelled(self, *headers: str) -> str | None:
        """The first of these columns that the table has, whatever its case and punctuation."""
        spelling = Role(headers[0], tuple((plain(header),) for header in headers))
        return replace(self, ignored=frozenset(), chosen={}).find(spelling)

    def named(self, header: str) -> str:
        """The column that the user means by this header."""
        if found := self.spelled(header):
            return self.use(found)
        raise FairshotError(f"{self.name} has no column named {header!r}. {self._columns_are()}")

    def use(self, column: str, part: str = "") -> str:
        """Record that the column is used, and as what."""
        self.used[column] = self.used.get(column) or part
        return column

    def note_ids(self, *roles: Role) -> None:
        """Say which columns hold the ids, unless their headers leave no doubt."""
        taken = {role.name: self.column(role) for role in roles}
        spellings = {spelling for role in roles for tier in role.spellings for spelling in tier}
        could_be = sum(plain(column) in spellings for column in self.frame.columns)
        usual = all(plain(column) == f"{name}id" for name, column in taken.items())
        if not self.headerless and self.places is None and (could_be > len(roles) or not usual):
            parts = " and ".join(f"{column} as the {name}" for name, column in taken.items())
            self.notes.append(f"In {self.name}, took {parts}.")

    def _columns_are(self) -> str:
        return f"Its columns are: {listed(self.frame.columns)}."

    def without(self, unwanted: pl.Series | Flags, reason: str) -> Table:
        """The table less some rows, which a note counts. `reason` ends the phrase "3 rows ..."."""
        unwanted = pl.Series(unwanted)
        if not unwanted.any():
            return self
        count = int(unwanted.sum())
        first = self.rows[unwanted.arg_true()[0]]
        rows = f"{count:,} rows" if count > 1 else "1 row"
        where = f"the first is row {first}" if count > 1 else f"row {first}"
        self.notes.append(f"Left out of {self.name}: {rows} {reason} ({where}).")
        return self.taking((~unwanted).arg_true())

    def taking(self, positions: pl.Series) -> Table:
        """These rows, in this order."""
        places = None if self.places is None else self.places.gather(positions)
        return replace(self, frame=self.frame[positions], rows=self.rows.gather(positions), places=places)

    def empty(self, role: Role) -> pl.Series:
        """Which rows have nothing in the role's column."""
        cells = self.frame[self.column(role)]
        return (cells.fill_nan(None) if cells.dtype.is_float() else cells).is_null()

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
        if row := self.rounded.get(column):
            raise FairshotError(
                f"{self.name}, row {row}, column {column}: a number cell keeps 15 digits, so this id has been "
                "rounded. Export the ids again, into cells that are formatted as text."
            )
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
            return parse(self.frame[self.use(column)])
        except AmbiguousError as error:
            raise self.error(error.position, column, f"in {self.frame[error.position, column]!r}, {error}") from None

    def numbers(self, column: str) -> Floats:
        """A column of finite numbers."""
        return self.finite(column, self.parsed(column, as_numbers))

    def flags(self, column: str) -> Flags:
        """A column of yes or no: 1 and 0, true and false, yes and no, in any case."""
        flags = self.parsed(column, as_flags)
        cells = self.frame[column]
        self.refuse(flags.is_null(), column, lambda at: f"expected 1 or 0, but found {_shown(cells[at])}")
        values: Flags = flags.to_numpy()
        return values

    def finite(
        self, column: str, numbers: pl.Series, ids: pl.Series | None = None, what: str = "a finite number"
    ) -> Floats:
        """A column's parsed numbers, if all are finite. An error names the row's id too, where `ids` are given."""
        values = numbers.to_numpy()
        if len(bad := np.flatnonzero(~np.isfinite(values))):
            position = int(bad[0])
            found = _shown(self.frame[position, column])
            owner = "" if ids is None else f" for {ids[position]!r}"
            raise self.error(position, column, f"expected {what}{owner}, but found {found}")
        return values


def _shown(cell: object) -> str:
    return "an empty cell" if cell is None else repr(cell)
