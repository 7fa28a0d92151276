"""Numbers and dates as people write them."""

import polars as pl

_POINT = r"^[+-]?\d{1,3}(,\d{3})+(\.\d*)?$|^[^,]*$"
_COMMA = r"^[+-]?(\d{1,3}(\.\d{3})+|\d*)(,\d*)?([eE][+-]?\d+)?$|^[^\d]*$"
_ACCOUNTS_MINUS = r"^(?:\(([\d.,]+)\)|([\d.,]+)-)$"
_TIME = r"[T ]\s*\d{1,2}:\d{2}.*$"
_CLOCK = (
    r"[T ](?<h>\d\d?):(?<m>\d\d)(?::(?<s>[\d.]+))?\s*(?i:(?<half>[ap])\.?m\.?)?"
    r"\s*(?:(?<sign>[+-])(?<zh>\d\d):?(?<zm>\d\d)?)?"
)
# Day and month can only be confused within a group. Two-digit years go first, as %Y would take them too.
_DATE_FORMATS = (
    ("%d-%m-%y", "%m-%d-%y"),
    ("%d-%m-%Y", "%m-%d-%Y"),
    ("%Y-%m-%d",),
    ("%d-%B-%y",),
    ("%d-%B-%Y",),
    ("%B-%d-%Y",),
)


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


def as_vectors(cells: pl.Series) -> pl.Series:
    """The cells as lists of floats, from lists or from text such as `[0.1, 0.2]`."""
    entries = cells.str.extract_all(r"[^\[\],;\s]+") if cells.dtype == pl.String else cells
    return entries.cast(pl.List(pl.Float64), strict=False)


def as_days(cells: pl.Series) -> pl.Series:
    """The cells as days since 1970, null where they are no date."""
    if cells.dtype in (pl.Date, pl.Datetime):
        return cells.cast(pl.Date).cast(pl.Float64)
    text = cells.cast(pl.String).str.replace(_TIME, "").str.replace_all(r"[\s,./-]+", "-")
    days = pl.Series([None] * len(text), dtype=pl.Date)
    for formats in _DATE_FORMATS:
        readings = [text.str.to_date(format_, strict=False) for format_ in formats]
        reading = _most_complete(readings, "day and month could be either way round. Write dates as YYYY-MM-DD")
        days = days.fill_null(reading)
        text = text.set(days.is_not_null(), None)
    return days.cast(pl.Float64)


def as_seconds(cells: pl.Series) -> pl.Series:
    """The cells as seconds since 1970 in UTC, null where they are no moment. Numbers are taken as they are."""
    if cells.dtype in (pl.Date, pl.Datetime):
        return cells.dt.epoch("us") / 1e6
    if 2 * (numbers := cells.cast(pl.Float64, strict=False)).count() > cells.count():
        return numbers
    clock = cells.cast(pl.String).str.extract_groups(_CLOCK).struct.unnest()
    hour, minute, second, zone_hour, zone_minute = (
        pl.col(name).cast(pl.Float64).fill_null(0) for name in ("h", "m", "s", "zh", "zm")
    )
    half = pl.col("half").str.to_lowercase()
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "p").cast(pl.Float64))
    zone = pl.when(pl.col("sign") == "-").then(-1).otherwise(1) * (60 * zone_hour + zone_minute)
    return 86400 * as_days(cells) + clock.select(3600 * hour + 60 * (minute - zone) + second).to_series()
