"""Numbers and dates as people write them."""

from contextlib import suppress
from datetime import date, datetime
from typing import cast

import polars as pl
from dateutil import parser

from fairshot.io.id_columns import whole

_POINT = r"^[+-]?\d{1,3}(,\d{3})+(\.\d*)?$|^[^,]*$"
_COMMA = r"^[+-]?(\d{1,3}(\.\d{3})+|\d*)(,\d*)?([eE][+-]?\d+)?$|^[^\d]*$"
_ACCOUNTS_MINUS = r"^(?:\(([\d.,]+)\)|([\d.,]+)-)$"
_CLOCK = r"[T ]\s*(\d\d?:\d\d.*)$"
_CLOCK_FORMATS = "%I:%M:%S%p", "%I:%M%p", "%H:%M:%S", "%H:%M"
_FRACTION = r"(\.[0-9]+)"
_DIGIT_FORMATS = {8: "%Y%m%d", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
_MOST_SECONDS = 1e11  # The year 5138. As milliseconds it is 1973.
YES = frozenset(("1", "true", "t", "yes", "y"))
NO = frozenset(("0", "false", "f", "no", "n"))


class AmbiguousError(ValueError):
    """A column that can be read in two ways. `position` is the first cell that shows it."""

    def __init__(self, position: int, advice: str) -> None:
        super().__init__(advice)
        self.position = position


def _most_complete(readings: list[pl.Series], advice: str) -> pl.Series:
    fewest = min(reading.null_count() for reading in readings)
    first, *others = (reading for reading in readings if reading.null_count() == fewest)
    for other in others:
        if (differ := first != other).any():
            raise AmbiguousError(differ.arg_true()[0], advice)
    return first


def as_numbers(cells: pl.Series) -> pl.Series:
    """The cells as floats, null where they are none. A column has one decimal mark, point or comma."""
    if cells.dtype != pl.String:
        numeric = cells.dtype.is_numeric() or cells.dtype == pl.Boolean
        return cells.cast(pl.Float64) if numeric else as_numbers(cells.cast(pl.String))
    numbers = cells.cast(pl.Float64, strict=False)
    if numbers.null_count() == cells.null_count():
        return numbers
    text = cells.str.normalize("NFKC").str.replace_all(r"[\s'’\p{Sc}%]", "").str.replace("−", "-", literal=True)  # noqa: RUF001
    text = text.str.replace(_ACCOUNTS_MINUS, "-${1}${2}")
    if not text.str.contains(",", literal=True).any():
        return text.cast(pl.Float64, strict=False)
    point = text.set(~text.str.contains(_POINT), None).str.replace_all(",", "")
    comma = text.set(~text.str.contains(_COMMA), None).str.replace_all(r"\.", "").str.replace(",", ".")
    readings = [reading.cast(pl.Float64, strict=False) for reading in (point, comma)]
    return _most_complete(readings, "the comma may mark decimals or thousands. Write it with no thousands mark")


def as_labels(cells: pl.Series) -> pl.Series:
    """The cells as text to compare: in lower case, with `1.0` as `1`, and an empty cell as no text."""
    cells = cells.fill_nan(None) if cells.dtype.is_float() else cells
    distinct = cells.drop_nulls().unique()
    labels = whole(distinct.cast(pl.String).str.to_lowercase())
    return cells.replace_strict(distinct, labels, default="", return_dtype=pl.String).fill_null("")


def as_flags(cells: pl.Series) -> pl.Series:
    """The cells as true or false, null where they are neither."""
    meanings = dict.fromkeys(YES, True) | dict.fromkeys(NO, False)
    return as_labels(cells).replace_strict(meanings, default=None, return_dtype=pl.Boolean)


def as_vectors(cells: pl.Series) -> pl.Series:
    """The cells as lists of floats, from lists or from text such as `[0.1, 0.2]`."""
    entries = cells.str.extract_all(r"[^\[\],;\s]+") if cells.dtype == pl.String else cells
    return entries.cast(pl.List(pl.Float64), strict=False)


def as_days(cells: pl.Series) -> pl.Series:
    """The cells as days since 1970, null where they are no date."""
    if cells.dtype in (pl.Date, pl.Datetime):
        return cells.cast(pl.Date).cast(pl.Float64)
    written = cells.cast(pl.String).str.replace(_CLOCK, "")
    distinct = written.drop_nulls().unique(maintain_order=True)
    try:
        return written.replace_strict(distinct, _dates(distinct), return_dtype=pl.Date).cast(pl.Float64)
    except AmbiguousError as error:
        raise AmbiguousError(written.index_of(distinct[error.position]) or 0, str(error)) from None


def _dates(written: pl.Series) -> pl.Series:
    """Dates in figures have one order in a column, which dateutil would choose cell by cell."""
    text = written.str.replace_all(r"[\s,./-]+", "-").str.strip_suffix("-")
    advice = "day and month, or day and year, could be either way round. Write dates as YYYY-MM-DD"
    # Two-digit years go first, as %Y would take them too. They lead a date only where it is written with hyphens.
    readings = [text.str.to_date(format_, strict=False) for format_ in ("%d-%m-%y", "%m-%d-%y")]
    days = _most_complete([*readings, written.str.to_date("%y-%m-%d", strict=False)], advice)
    for formats in ("%d-%m-%Y", "%m-%d-%Y"), ("%Y-%m-%d",), ("%d-%B-%y",):
        text = text.set(days.is_not_null() | text.str.contains(r"^\d\d?-\d\d?-\d\d?$"), None)
        days = days.fill_null(_most_complete([text.str.to_date(format_, strict=False) for format_ in formats], advice))
    in_words = written.set(days.is_not_null() | ~written.str.contains(r"\d.*\p{L}{3}|\p{L}{3}.*\d"), None)
    return days.fill_null(in_words.map_elements(_date_in_words, pl.Date))


def _date_in_words(text: str) -> date | None:
    """dateutil takes what is missing from a default, so a whole date is one that two defaults leave alike."""
    with suppress(ValueError, OverflowError):
        one, other = (parser.parse(text, default=datetime(2000 + at, at, at), ignoretz=True).date() for at in (1, 3))
        return one if one == other else None
    return None


def as_seconds(cells: pl.Series) -> pl.Series:
    """The cells as seconds since 1970 in UTC, null where they are no moment. Small numbers are taken as they are."""
    if cells.dtype in (pl.Date, pl.Datetime):
        return cells.dt.epoch("us") / 1e6
    if 2 * (numbers := cells.cast(pl.Float64, strict=False)).count() > cells.count():
        return _from_numbers(numbers)
    text = cells.cast(pl.String)
    # Polars' own guess at the format is the quickest by far, and is safe where the year comes first.
    if text.str.contains(r"^\d{4}-").all():
        with suppress(pl.exceptions.ComputeError):
            if (moments := text.str.to_datetime(time_zone="UTC", strict=False)).count() == text.count():
                return as_seconds(moments)
    clocks = text.str.extract(_CLOCK).fill_null("0:00")
    fractions = clocks.str.extract(_FRACTION).cast(pl.Float64).fill_null(0)
    clocks = clocks.str.replace(_FRACTION, "")  # Which leaves few distinct ones to parse.
    distinct = clocks.unique()
    seconds = clocks.replace_strict(distinct, _clock_seconds(distinct), return_dtype=pl.Float64)
    return 86400 * as_days(text) + seconds + fractions


def _clock_seconds(clocks: pl.Series) -> pl.Series:
    """Since midnight in UTC. A zone's name is passed over."""
    text = pl.lit(clocks).str.to_uppercase().str.replace_all(r"\s|UTC|GMT|\(.*", "").str.replace(r"\.?M\.?", "M")
    text = "1970-01-01 " + text.str.extract(r"^([\d:]+(?:[AP]M)?(?:[+-][\d:]+)?)")
    formats = [f"%F {clock}{zone}" for clock in _CLOCK_FORMATS for zone in ("", "%#z")]
    readings = (text.str.to_datetime(format_, time_unit="us", time_zone="UTC", strict=False) for format_ in formats)
    return as_seconds(pl.select(pl.coalesce(readings)).to_series())


def _from_numbers(numbers: pl.Series) -> pl.Series:
    """Dates in digits alone, such as 20240903; else seconds, or thousandths, millionths or billionths of them."""
    usual = cast(float, numbers.filter(numbers.is_finite()).gather_every(1 + len(numbers) // 1000).median() or 0)
    digits = f"{usual:.0f}"
    if len(digits) in _DIGIT_FORMATS and digits.startswith(("19", "20")):
        text = numbers.cast(pl.Int64, strict=False).cast(pl.String)
        moments = text.str.to_datetime(_DIGIT_FORMATS[len(digits)], strict=False)
        if 2 * moments.count() > numbers.count():
            return as_seconds(moments)
    return numbers / next((unit for unit in (1, 1e3, 1e6) if abs(usual) < unit * _MOST_SECONDS), 1e9)
