"""The catalogue."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import cast, get_args

import polars as pl

from fairshot.arrays import Flags
from fairshot.data.catalogue_rows import CatalogueRows
from fairshot.data.ids import Vocabulary
from fairshot.data.kinds import Kind, as_text, entries, kind_of, list_separator, values_of
from fairshot.errors import FairshotError, unknown
from fairshot.io.cells import as_numbers
from fairshot.io.headers import TITLE
from fairshot.io.reader import Reader, Source
from fairshot.io.tables import Table


@dataclass(frozen=True)
class Column:
    """A column's values by item row: floats for a number or a date, and otherwise lists of tokens."""

    name: str
    kind: Kind
    values: pl.Series
    separator: str | None = None
    text: pl.Series | None = None  # The cells of a text column, as they were written.


@dataclass(frozen=True)
class Catalogue:
    """One row for each item, sorted by id."""

    table: Table
    id_column: str
    ids: pl.Series
    kinds: Mapping[str, Kind]  # Those that the user set, by column.
    left_out: frozenset[str]
    off_sale: pl.Series  # The ids of drafts and the like. They have no row here, but another input may have them.

    @property
    def name(self) -> str:
        return self.table.name

    def content_columns(self) -> list[str]:
        """The columns other than the id and those left out, in an order that does not depend on the file's."""
        return sorted((name for name in self.table.frame.columns if name not in self.left_out), key=str.casefold)

    def column(self, name: str, items: Vocabulary, form: tuple[Kind, str | None] | None = None) -> Column:
        """The column with a value for each of `items`, read as its own kind or as that of an earlier catalogue."""
        kind, separator = form or kind_of(self.table, name, self.kinds.get(name))
        self.table.use(name, kind)
        text = self._aligned(as_text(self.table.frame[name]), items) if kind == "text" else None
        return Column(name, kind, self._aligned(values_of(self.table, name, kind, separator), items), separator, text)

    def labels(self, name: str, items: Vocabulary) -> pl.Series:
        """A list of group names for each of `items`: a list column's entries, or else the whole cell."""
        column = self.table.named(name)
        return self._entries(self.table.frame[column], items)

    def _entries(self, cells: pl.Series, items: Vocabulary) -> pl.Series:
        kind = self.kinds.get(cells.name)
        separator = kind_of(self.table, cells.name, kind)[1] if kind else list_separator(cells)
        return self._aligned(entries(cells, separator), items)

    def providers(self, name: str, items: Vocabulary) -> pl.Series:
        """As `labels`, but the "Inc." of "Time, Inc." is no provider."""
        column = self.table.named(name)
        cells = self.table.frame[column]
        if cells.dtype == pl.String:
            cells = cells.str.replace_all(
                r"(?i),(\s*(inc|ltd|llc|llp|plc|co|corp|gmbh|l\.?p|jr|sr|m\.?d|ph\.?d)\b)", "${1}"
            )
        return self._entries(cells, items)

    def qualities(self, name: str, items: Vocabulary) -> pl.Series:
        """A number from 0 up for each of `items`, or null where the cell is empty."""
        column = self.table.named(name)
        numbers = self.table.parsed(column, as_numbers)
        cells = self.table.frame[column]
        bad = cells.is_not_null() & ~(numbers.is_finite() & (numbers >= 0)).fill_null(False)
        self.table.refuse(bad, column, lambda at: f"expected a quality from 0 up, but found {cells[at]!r}")
        return self._aligned(numbers, items)

    def titles(self, items: Vocabulary) -> pl.Series | None:
        """What people call each of `items`, if a column says."""
        frame = self.table.frame
        found = [name for name in TITLE.matches(frame.columns) if not frame[name].dtype.is_nested()]
        return self._aligned(frame[self.table.use(found[0], TITLE.name)].cast(pl.String), items) if found else None

    def are_off_sale(self, items: Vocabulary) -> Flags:
        """Which of `items` may not be listed."""
        return Vocabulary.of(self.off_sale).rows(items.ids) >= 0

    def _aligned(self, values: pl.Series, items: Vocabulary) -> pl.Series:
        return values.gather(pl.Series(Vocabulary(self.ids).rows(items.ids)).replace(-1, None))


def read_catalogue(reader: Reader, source: Source, known: pl.Series | None = None) -> Catalogue:
    """Read the catalogue. Where several columns could be its ids, the item ids that are `known` choose."""
    return catalogue_of(reader, CatalogueRows.read(reader, source), known)


def catalogue_of(reader: Reader, rows: CatalogueRows, known: pl.Series | None) -> Catalogue:
    """The second half of `read_catalogue`. A row may be repeated, but an item may not have two different rows."""
    table, off_sale = rows.items(reader, known)
    ids = table.ids(reader.item)
    id_column = table.column(reader.item)
    kept = ids.is_first_distinct()
    if not kept.all():
        distinct = table.frame.select(pl.struct(pl.all()).is_first_distinct()).to_series()
        table.refuse(distinct & ~kept, id_column, lambda at: f"{ids[at]!r} has a different row above. Keep one")
        table = table.without(~kept, "that repeat an earlier one")
        ids = ids.filter(kept)
    order = ids.arg_sort()
    kinds = _set_kinds(reader, table)
    left_out = table.ignored | {id_column} | (rows.administrative() - kinds.keys())
    return Catalogue(table.taking(order), id_column, ids[order], kinds, left_out, off_sale)


def _set_kinds(reader: Reader, table: Table) -> dict[str, Kind]:
    kinds = {}
    choices = [kind for kind in get_args(Kind) if kind != "empty"]
    for entry in reader.choices["column_kind"].entries:
        header, equals, kind = entry.rpartition("=")
        if not equals:
            raise FairshotError(f"--column-kind takes COLUMN=KIND, such as zip=category, not {entry!r}.")
        if kind not in choices:
            raise unknown("kind of column", kind, choices)
        kinds[table.named(header)] = cast(Kind, kind)
    return kinds
