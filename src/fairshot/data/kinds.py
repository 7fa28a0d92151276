"""The kind of a catalogue column, and its cells read as that kind."""

import re
from typing import Literal

import numpy as np
import polars as pl

from fairshot.io.cells import as_days, as_numbers, as_vectors
from fairshot.io.tables import Table

Kind = Literal["text", "category", "list", "number", "date", "vector", "identifier", "empty"]

# Han and kana are written without spaces, so each character stands for a word.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}"
_WORD = rf"[{_UNSPACED}]|[\w--[{_UNSPACED}]]{{2,}}"
_MARKUP = r"</?[a-zA-Z][^<>]*(>|$)|&#?\w{2,8};"
_ID_HEADER = re.compile(r"(?:^|[\W_])(?i:id|isbn|ean|upc|gtin|sku)\d*$|[a-z]I[dD]$")
_MOSTLY = 0.9
_SAMPLE = 2000


def _share(part: pl.Series, of: pl.Series) -> float:
    return part.count() / max(of.count(), 1)


def _mean(values: pl.Series) -> float:
    return float(np.mean(values.drop_nulls().to_numpy())) if values.count() else 0.0


def _folded(text: pl.Expr) -> pl.Expr:
    """One spelling for labels that differ in case, Unicode form or a closing full stop."""
    return text.str.normalize("NFKC").str.to_lowercase().str.strip_chars_end(".")


def _is_list(cells: pl.Series) -> bool:
    return cells.dtype in (pl.List, pl.Array)


def entries(cells: pl.Series, separator: str | None) -> pl.Series:
    """Each cell as a list: its own entries, its pieces between separators, or itself alone."""
    if _is_list(cells):
        return cells.cast(pl.List(pl.String))
    if separator is None:
        return cells.cast(pl.String).reshape((-1, 1)).arr.to_list().list.drop_nulls()
    pieces = cells.cast(pl.String).str.split(separator).list.eval(pl.element().str.strip_chars(" []'\""))
    return pieces.list.eval(pl.element().filter(pl.element() != ""))


def list_separator(cells: pl.Series) -> str | None:
    """What parts the cells, if they are lists: short pieces, many of which come up again."""
    for separator in "|;," if cells.dtype == pl.String else "":
        if _mean(cells.str.contains(separator, literal=True)) < 0.02:
            continue
        flat = entries(cells, separator).explode().drop_nulls()
        # Titles have commas too, but their pieces seldom come up twice.
        reused = separator == "|" or _mean(flat.is_duplicated()) >= 0.4
        if reused and _mean(flat.str.count_matches(r"\s+")) <= 2:
            return separator
    return None


def _as_stated(table: Table, name: str, kind: Kind) -> tuple[Kind, str | None]:
    cells = table.frame[name]
    if kind in ("number", "date") and (
        _is_list(cells) or not table.parsed(name, as_numbers if kind == "number" else as_days).count()
    ):
        position = cells.is_not_null().arg_true()[0]
        raise table.error(position, name, f"expected a {kind}, as --column-kind says, but no cell is one")
    marks = "|;," if kind == "list" and cells.dtype == pl.String else ""
    return kind, next((mark for mark in marks if cells.str.contains(mark, literal=True).any()), None)


def kind_of(table: Table, name: str, stated: Kind | None = None) -> tuple[Kind, str | None]:
    """The column's kind, which is any that the user has `stated`, and a list's separator."""
    cells = table.frame[name]
    inner = getattr(cells.dtype, "inner", cells.dtype)
    if not cells.count() or inner.is_nested() or inner in (pl.Binary, pl.Object, pl.Duration):
        return "empty", None
    if stated:
        return _as_stated(table, name, stated)
    if cells.dtype in (pl.Date, pl.Datetime):
        return "date", None
    if _is_list(cells) and inner.is_float():
        return "vector", None
    flat = entries(cells, None).explode().drop_nulls() if _is_list(cells) else cells.drop_nulls()
    sample = flat.gather_every(1 + len(flat) // _SAMPLE).cast(pl.String)
    if _mean(sample.str.contains(r"^\w+://\S+$")) > _MOSTLY:
        return "identifier", None
    packed = r"^-?\d*\.\d+(e-?\d+)?$" if _is_list(cells) else r"^\[\s*-?\d*\.\d[\s\d.,eE+-]*\]$"
    if _mean(sample.str.contains(packed)) > _MOSTLY:
        return "vector", None
    if _is_list(cells):
        return ("list" if _mean(sample.str.count_matches(r"\s+")) <= 5 else "text"), None
    distinct = flat.n_unique() > _MOSTLY * len(flat)
    if _ID_HEADER.search(name) or cells.dtype == pl.Boolean:
        return ("identifier" if distinct else "category"), None
    # The patterns spare columns of prose the slower parsers.
    like_numbers = _mean(sample.str.contains(r"^[^\p{L}]*\d[^\p{L}]*$|^[\d.,+-]+[eE][+-]?\d+$")) > 0.5
    if like_numbers and _share(table.parsed(name, as_numbers), cells) >= _MOSTLY:
        return "number", None
    like_dates = _mean(sample.str.contains(r"^\w{1,9}[\s,./-]+\w{1,9}[\s,./-]+\d{1,4}")) > 0.5
    if like_dates and _share(table.parsed(name, as_days), cells) >= _MOSTLY:
        return "date", None
    if separator := list_separator(cells):
        return "list", separator
    short = _mean(sample.str.count_matches(r"\s+")) <= 3
    if short and _mean(pl.select(_folded(pl.lit(flat).cast(pl.String))).to_series().is_duplicated()) >= 0.5:
        return "category", None
    unspaced = _mean(sample.str.contains(rf"\s|[{_UNSPACED}]")) < 0.01
    return ("identifier" if unspaced and distinct and _mean(sample.str.contains(r"\d")) > _MOSTLY else "text"), None


def values_of(table: Table, name: str, kind: Kind, separator: str | None) -> pl.Series:
    """Floats for a number or a date, arrays for vectors, and otherwise lists of tokens."""
    cells = table.frame[name]
    if kind in ("identifier", "empty"):
        return cells
    if kind == "vector":
        vectors = as_vectors(cells)
        widths = vectors.list.len()
        width = widths.drop_nulls()[0] if widths.count() else 1
        sound = (widths == width) & vectors.list.eval(pl.element().is_finite().fill_null(False)).list.all()
        table.refuse(~sound, name, lambda _: f"expected a vector of {width} finite numbers, as in the first row")
        return vectors.cast(pl.Array(pl.Float32, width))
    if kind in ("number", "date"):
        numbers = table.parsed(name, as_numbers if kind == "number" else as_days)
        return numbers.set(~numbers.is_finite(), None)
    if kind != "text":
        return entries(cells, separator).list.eval(_folded(pl.element()))
    return pl.select(_folded(pl.lit(as_text(cells)))).to_series().str.extract_all(_WORD)


def as_text(cells: pl.Series) -> pl.Series:
    """The cells' prose, without any HTML tags."""
    text = entries(cells, None).list.join(" ") if _is_list(cells) else cells.cast(pl.String)
    return text.str.replace_all(_MARKUP, " ")
