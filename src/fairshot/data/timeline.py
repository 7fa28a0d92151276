"""When things happened. Every moment is in days since 1970 (UTC), and every duration in days."""

import re
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, timedelta
from typing import Annotated, Any

import numpy as np
import polars as pl
from pydantic import BeforeValidator, PositiveFloat
from pydantic_core import PydanticCustomError

from fairshot.arrays import Flags, Floats, Sparse, kept_entries, pattern, within
from fairshot.errors import FairshotError
from fairshot.io.cells import as_seconds
from fairshot.settings import Settings
from fairshot.state import State

SECONDS_A_DAY = 86400
_MOST_DAYS = 1e9
_UNITS = {"h": 1 / 24, "d": 1, "w": 7}
_DURATION = re.compile(r"(\d+\.?\d*|\.\d+)\s*(h|hours?|d|days?|w|weeks?)")


def _as_days(duration: object) -> object:
    if isinstance(duration, timedelta):
        return duration / timedelta(days=1)
    if not isinstance(duration, str):
        return duration
    if not (match := _DURATION.fullmatch(duration.strip().lower())):
        raise PydanticCustomError("duration", "Write a number of hours, days or weeks, such as 12h, 30d or 2w")
    return float(match[1]) * _UNITS[match[2][0]]


def _as_datetime(moment: object) -> datetime:
    if isinstance(moment, datetime):
        return moment.replace(tzinfo=moment.tzinfo or UTC)
    if isinstance(moment, date):
        return datetime(moment.year, moment.month, moment.day, tzinfo=UTC)
    try:
        return datetime.fromtimestamp(as_seconds(pl.Series([str(moment)]))[0], UTC)
    except TypeError, ValueError, OverflowError, OSError:
        raise PydanticCustomError("moment", "Write a date as YYYY-MM-DD, with any time as HH:MM") from None


class TimeOptions(Settings):
    """How to use the interactions' times. A duration is text such as "30d", "12h" or "2w", a timedelta, or days.

    Args:
        horizon: How far ahead to predict. By default it is chosen from the log's span and pace.
        new_for: How long an item stays new. By default it is one horizon.
        as_of: Use only what came before this date or moment, which is in UTC unless it names a zone.
        listed_column: The catalogue's column that says when each item was listed.
        ignore_time: Treat the interactions as if they had no times.
    """

    horizon: Annotated[PositiveFloat, BeforeValidator(_as_days)] | None = None
    new_for: Annotated[PositiveFloat, BeforeValidator(_as_days)] | None = None
    as_of: Annotated[datetime, BeforeValidator(_as_datetime)] | None = None
    listed_column: str | None = None
    ignore_time: bool = False

    def __init__(self, /, **values: Any) -> None:
        super().__init__(**values)
        if self.ignore_time and self.given:
            raise FairshotError(
                f"{self.given[0]} needs the times that --ignore-time leaves out. Give one or the other."
            )

    @property
    def given(self) -> list[str]:
        """The options in use that need times, as the command spells them."""
        names = "horizon", "new_for", "as_of", "listed_column"
        return [f"--{name.replace('_', '-')}" for name in names if getattr(self, name) is not None]

    @property
    def now(self) -> float | None:
        """`as_of`, in days since 1970."""
        return None if self.as_of is None else self.as_of.timestamp() / SECONDS_A_DAY


@dataclass(frozen=True)
class Timeline(State):
    """The times of a data set. Its methods take that data set's `seen`.

    Attributes:
        times: For each entry of `seen`, in CSR order, the pair's first interaction. All are before `now`.
        now: The moment from which to predict.
        horizon: How far ahead to predict.
        listed: When each item was listed, or NaN where that is not known; None with no listing dates.
        new_for: How long an item stays new; None for one horizon.
        listed_column: The catalogue's column that `listed` came from.
    """

    times: Floats
    now: float
    horizon: float
    listed: Floats | None = None
    new_for: float | None = None
    listed_column: str | None = None

    def like_times(self, seen: Sparse, likes: Sparse) -> Floats:
        """The time of each entry of `likes`."""
        return self.times if likes.nnz == seen.nnz else self.times[within(seen, likes)]

    def first_interactions(self, seen: Sparse) -> Floats:
        """Each item's first interaction, or infinity if it has none."""
        firsts = np.full(seen.shape[1], np.inf)
        np.minimum.at(firsts, seen.indices, self.times)
        return firsts

    def ages(self, seen: Sparse) -> Floats:
        """Each item's age: from its listing date, else from its first interaction, and 0 while it has neither."""
        starts = self.first_interactions(seen)
        if self.listed is not None:
            starts = np.where(np.isnan(self.listed), starts, self.listed)
        ages: Floats = np.maximum(self.now - starts, 0)
        return ages

    def new_items(self, seen: Sparse) -> Flags:
        """Which items are younger than `new_for`."""
        return self.ages(seen) < (self.new_for or self.horizon)

    def dead_stock(self, seen: Sparse) -> Flags:
        """Which items have no interaction and are no longer new. Without listing dates, none can be told."""
        dead: Flags = np.isinf(self.first_interactions(seen)) & ~self.new_items(seen)
        return dead

    def before(self, moment: float, seen: Sparse, likes: Sparse) -> tuple[Timeline, Sparse, Sparse]:
        """The timeline, `seen` and `likes` as they were at an earlier moment, on the same users and items."""
        earlier = self.times < moment
        timeline = replace(self, times=self.times[earlier], now=moment)
        kept = kept_entries(seen, earlier)
        if likes.nnz == seen.nnz:
            return timeline, kept, pattern(kept)
        return timeline, kept, kept_entries(likes, self.like_times(seen, likes) < moment)


def date_text(moment: float) -> str:
    """A moment to the minute, or its date alone at midnight."""
    if abs(moment) > _MOST_DAYS:
        return f"{moment * SECONDS_A_DAY:g}"
    minute = np.datetime64(round(moment * SECONDS_A_DAY), "s").astype("datetime64[m]")
    return str(minute).replace("T", " ").removesuffix(" 00:00")


def duration_text(days: float) -> str:
    """A duration as the options take it."""
    return f"{days:g}d" if days == round(days) or days > 3 else f"{days * 24:g}h"
