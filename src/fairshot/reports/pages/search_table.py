"""A table of any length that the reader can search, filter, sort, page through and download."""

import base64
import gzip
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import polars as pl

from fairshot.io.formulas import guarded

_DECIMALS = 4


@dataclass(frozen=True)
class SearchTable:
    """The frame's columns, under their names and in its order of rows. The first names the rows.

    Text is searched, and each `pl.Enum` column gets a filter.

    Attributes:
        beneath: Text columns to show under the first, which keeps the table narrow.
        percent: Columns of shares.
        summed: Columns with a total, of the rows that are found.
        meanings: What a column holds, where the glossary does not say.
    """

    title: str
    frame: pl.DataFrame
    note: str = ""
    beneath: Sequence[str] = ()
    percent: Sequence[str] = ()
    summed: Sequence[str] = ()
    meanings: Mapping[str, str] = field(default_factory=dict)

    @property
    def headers(self) -> list[str]:
        return [name for name in self.frame.columns if name not in self.beneath]

    @property
    def filters(self) -> dict[str, list[str]]:
        """The values that occur in each column that has a filter."""
        columns = (column for column in self.frame if column.dtype == pl.Enum)
        return {column.name: column.drop_nulls().unique().sort().to_list() for column in columns}

    def packed(self) -> str:
        """The columns for the page's script, as gzipped JSON. A browser unpacks that sooner than it reads the text."""
        text = json.dumps([self._column(column) for column in self.frame], separators=(",", ":"))
        return base64.b64encode(gzip.compress(text.encode(), compresslevel=6, mtime=0)).decode()

    def _column(self, column: pl.Series) -> dict[str, object]:
        name = column.name
        found: dict[str, object] = {"name": name, "header": guarded(pl.Series([name]))[0]}
        if column.dtype.is_numeric():
            if not column.dtype.is_integer():
                column = column.cast(pl.Float64).round(_DECIMALS)
                column = column.set(~column.is_finite().fill_null(False), None)
            decimals = 0 if column.dtype.is_integer() else 3 if (column.abs() <= 1).all() else 1
            places = 1 if name in self.percent else decimals
            style = "percent" if name in self.percent else "decimal"
            form = {"style": style, "minimumFractionDigits": places, "maximumFractionDigits": places}
            return found | {"values": column.to_list(), "format": form, "summed": name in self.summed}
        text = column.cast(pl.String)
        # The rule for what a spreadsheet would run stays in one place, so the script is told the rows.
        found |= {"formulas": (guarded(text) != text).arg_true().to_list(), "beneath": name in self.beneath}
        if isinstance(column.dtype, pl.Enum):
            return found | {"values": column.to_physical().to_list(), "names": column.dtype.categories.to_list()}
        return found | {"values": text.to_list()}
