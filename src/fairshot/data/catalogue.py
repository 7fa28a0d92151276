"""The catalogue, and the kind of each of its columns."""

import re
from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from fairshot.data.cells import as_days, as_numbers
from fairshot.data.ids import Vocabulary
from fairshot.data.tables import Reader, Source, Table

Kind = Literal["text", "category", "list", "number", "date", "identifier", "empty"]

# Han and kana are written without spaces, so each character stands for a word.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}"
_WORD = rf"[{_UNSPACED}]|[\w--[{_UNSPACED}]]{{2,}}"
_ID_HEADER = re.compile(r"(?:^|[\W_])(?i:id|isbn|ean|upc|gtin|sku)\d*$|[a-z]I[dD]$")
_MOSTLY = 0.9
_SAMPLE = 2000


@dataclass(frozen=True)
class Column:
    """A column's values by item row: floats for a number or a date, and otherwise lists of tokens."""

    name: str
    kind: Kind
    values: pl.Series


@dataclass(frozen=True)
class Catalogue:
    """One row for each item, sorted by id."""

    table: Table
    id_column: str
    ids: pl.Series

    @property
    def name(self) -> str:
        return self.table.name

    def content_columns(self) -> list[str]:
        """The columns other than the id, in an order that does not depend on the file's."""
        return sorted((name for name in self.table.frame.columns if name != self.id_column), key=str.casefold)

    def column(self, name: str, items: Vocabulary) -> Column:
        """The column, read as its kind, with a value for each of `items`."""
        kind, values = _interpret(self.table, name)
        return Column(name, kind, self._aligned(values, items))

    def labels(self, name: str, items: Vocabulary) -> pl.Series:
        """A list of group names for each of `items`: a list column's entries, or else the whole cell."""
        cells = self.table.frame[self.table.named(name)]
        entries = _entries(cells)
        return self._aligned(_wrapped(cells.cast(pl.String)) if entries is None else entries, items)

    def _aligned(self, values: pl.Series, items: Vocabulary) -> pl.Series:
        return values.gather(pl.Series(Vocabulary(self.ids).rows(items.ids)).replace(-1, None))


def read_catalogue(reader: Reader, source: Source) -> Catalogue:
    """Read the catalogue. A row may be repeated, but an item may not have two different rows."""
    role = reader.item.or_bare_id()
    table = reader.read(source, "items", role)
    ids, id_column = table.ids(role), table.column(role)
    kept = ids.is_first_distinct()
    if not kept.all():
        distinct = table.frame.select(pl.struct(pl.all()).is_first_distinct()).to_series()
        if (conflicts := distinct & ~kept).any():
            position = conflicts.arg_true()[0]
            raise table.error(position, id_column, f"{ids[position]!r} has a different row above. Keep one")
    order = kept.arg_true().gather(ids.filter(kept).arg_sort())
    return Catalogue(Table(table.name, table.frame[order], table.rows[order]), id_column, ids[order])


def _share(part: pl.Series, of: pl.Series) -> float:
    return (len(part) - part.null_count()) / max(len(of) - of.null_count(), 1)


def _mean(values: pl.Series) -> float:
    return float(np.mean(values.drop_nulls().to_numpy())) if values.count() else 0.0


def _folded(text: pl.Expr) -> pl.Expr:
    """One spelling for labels that differ in case, Unicode form or a closing full stop."""
    return text.str.normalize("NFKC").str.to_lowercase().str.strip_chars_end(".")


def _wrapped(cells: pl.Series) -> pl.Series:
    return cells.reshape((-1, 1)).arr.to_list().list.drop_nulls()


def _entries(cells: pl.Series) -> pl.Series | None:
    """The cells' entries, if they are lists: short pieces between one separator, many of which come up again."""
    if cells.dtype in (pl.List, pl.Array):
        return cells.cast(pl.List(pl.String))
    if cells.dtype != pl.String:
        return None
    for separator in "|;,":
        if _mean(cells.str.contains(separator, literal=True)) < 0.02:
            continue
        pieces = cells.str.split(separator).list.eval(pl.element().str.strip_chars(" []'\""))
        entries = pieces.list.eval(pl.element().filter(pl.element() != ""))
        flat = entries.explode().drop_nulls()
        # Titles have commas too, but their pieces seldom come up twice.
        reused = separator == "|" or _mean(flat.is_duplicated()) >= 0.4
        if reused and _mean(flat.str.count_matches(r"\s+")) <= 2:
            return entries
    return None


def _interpret(table: Table, name: str) -> tuple[Kind, pl.Series]:
    cells = table.frame[name]
    if not cells.count() or cells.dtype in (pl.Struct, pl.Binary, pl.Object, pl.Duration):
        return "empty", cells
    if cells.dtype in (pl.Date, pl.Datetime):
        return "date", as_days(cells)
    if not cells.dtype.is_nested():
        distinct = cells.drop_nulls().n_unique() / cells.count()
        named_id = bool(_ID_HEADER.search(name))
        if named_id and distinct > _MOSTLY:
            return "identifier", cells
        sample = cells.drop_nulls().gather_every(1 + cells.count() // _SAMPLE).cast(pl.String)
        if _mean(sample.str.contains(r"^\w+://\S+$")) > _MOSTLY:
            return "identifier", cells
        if named_id or cells.dtype == pl.Boolean:
            return "category", _wrapped(cells.cast(pl.String).str.to_lowercase())
        # The patterns spare columns of prose the slower parsers.
        if _mean(sample.str.contains(r"^[^\p{L}]*\d[^\p{L}]*$|^[\d.,+-]+[eE][+-]?\d+$")) > 0.5:
            numbers = table.parsed(name, as_numbers)
            if _share(numbers, cells) >= _MOSTLY:
                return "number", numbers.set(~numbers.is_finite(), None)
        if _mean(sample.str.contains(r"^\w{1,9}[\s,./-]+\w{1,9}[\s,./-]+\d{1,4}")) > 0.5:
            days = table.parsed(name, as_days)
            if _share(days, cells) >= _MOSTLY:
                return "date", days
    if (entries := _entries(cells)) is not None:
        return "list", entries.list.eval(_folded(pl.element()))
    text = pl.select(_folded(pl.lit(cells).cast(pl.String))).to_series()
    if _mean(text.is_duplicated().filter(text.is_not_null())) >= 0.5 and _mean(text.str.count_matches(r"\s+")) <= 3:
        return "category", _wrapped(text)
    words = text.str.extract_all(_WORD)
    unspaced = _mean(text.str.contains(rf"\s|[{_UNSPACED}]")) < 0.01
    if unspaced and text.drop_nulls().n_unique() > _MOSTLY * text.count() and _mean(text.str.contains(r"\d")) > _MOSTLY:
        return "identifier", cells
    return "text", words
