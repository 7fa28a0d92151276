"""Splitting interactions for an experiment."""

import os
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import polars as pl

from fairshot.arrays import Floats, Ints
from fairshot.data.likes.guests import without_guests
from fairshot.data.timeline import SECONDS_A_DAY, date_text
from fairshot.errors import FairshotError
from fairshot.io.cells import as_seconds
from fairshot.io.files import claim_folder, refuse_overwriting
from fairshot.io.forks import ForkSafe
from fairshot.io.frames import as_kind, kind_of
from fairshot.io.headers import plain
from fairshot.io.output import write_table
from fairshot.io.reader import Location, Reader, Reading, Source
from fairshot.io.tables import Table

PARTS = "interactions", "holdout", "test"
_UNITS = {1: "seconds", 10**3: "milliseconds", 10**6: "microseconds", 10**9: "nanoseconds"}


@dataclass(frozen=True)
class Split(ForkSafe):
    """Three data frames with the columns of the input.

    Args:
        interactions: The rows to train on.
        holdout: The rows for `fit` to validate on. There may be none.
        test: The rows for `audit` to measure on.
        source: The file that was split, which `save` will not overwrite.
        notes: What was taken for granted in reading it, and which rows were left out.
    """

    interactions: Any
    holdout: Any
    test: Any
    source: Location | None = None
    notes: tuple[str, ...] = ()

    def save(self, out: Location) -> None:
        """Write interactions.csv, test.csv and, if it has rows, holdout.csv."""
        paths = [Path(out, f"{part}.csv") for part in PARTS]
        refuse_overwriting(paths, [self.source])
        claim_folder(Path(out), "split", paths)
        for part, path in zip(PARTS, paths, strict=True):
            if len(frame := getattr(self, part)):
                write_table([Reader().read(frame, part).frame], path)
            else:
                path.unlink(missing_ok=True)


def _read(interactions: Source, holdout: float, test: float, reading: Reading) -> tuple[Reader, Table]:
    if not (holdout >= 0 and test > 0 and holdout + test < 1):
        raise FairshotError(
            f"holdout and test are shares that must leave something to train on, not {holdout} and {test}."
        )
    reader = Reader(**reading)
    table = reader.read(interactions, "interactions", reader.user, reader.item, third=reader.value)
    reader.check()
    table = without_guests(reader, table)
    table = table.without(table.empty(reader.item), f"with nothing in {table.column(reader.item)}")
    if reader.min_rating is not None or reader.choices["like"].entries:
        reader.notes.append("A split keeps rows that are no likes too. Say what a like is again, to fit and audit.")
    return reader, table


def _split(table: Table, parts: Ints, source: Source) -> Split:
    first, second, third = (as_kind(table.frame.filter(parts == at), kind_of(source) or "polars") for at in range(3))
    if not len(first) or not len(third):
        raise FairshotError(f"This split of {table.name} leaves nothing to {'test' if len(first) else 'train'} on.")
    return Split(first, second, third, source if isinstance(source, str | os.PathLike) else None, tuple(table.notes))


def _unordered(reader: Reader, table: Table) -> Table:
    """The table with its time columns renamed. Parts that ignore order overlap in time, so `fit` must not use it."""
    columns = table.frame.columns
    spellings = {spelling for tier in reader.time.spellings for spelling in tier}
    spellings |= set(map(plain, table.chosen[reader.time.name]))
    names = {name: f"unordered_{name}" for name in columns if plain(name) in spellings}
    if taken := sorted(set(names.values()) & set(columns)):
        raise FairshotError(f"{table.name} already has a column named {taken[0]}, which the split needs. Rename it.")
    return replace(table, frame=table.frame.rename(names))


def _drawn(count: int, holdout: float, test: float, seed: int) -> Ints:
    if seed < 0:
        raise FairshotError(f"seed cannot be negative, as {seed} is.")
    places = np.random.default_rng(seed).permutation(count)
    return np.where(places < round(test * count), 2, places < round(test * count) + round(holdout * count))


def cold_split(
    interactions: Source, *, holdout: float = 0.1, test: float = 0.3, seed: int = 0, **reading: Unpack[Reading]
) -> Split:
    """The split of Zhu et al.: random shares of the items, with all their interactions, play the new ones.

    The split ignores order, so a time column gets `unordered_` before its name, and `fit` does not use it.

    Args:
        interactions: A path or a data frame.
        holdout: The share of the items to validate on.
        test: The share of the items to test on.
        seed: For the draw.
        **reading: How to read the table, as for `fit`.
    """
    reader, table = _read(interactions, holdout, test, reading)
    items = table.coded(reader.item)
    return _split(_unordered(reader, table), _drawn(len(items.ids), holdout, test, seed)[items.codes], interactions)


def random_split(
    interactions: Source, *, holdout: float = 0, test: float = 0.2, seed: int = 0, **reading: Unpack[Reading]
) -> Split:
    """The split of TWIX: random shares of the pairs. A repeated pair stays on one side.

    The split ignores order, so a time column gets `unordered_` before its name, and `fit` does not use it.

    Args:
        interactions: A path or a data frame.
        holdout: The share of the pairs to validate on.
        test: The share of the pairs to test on.
        seed: For the draw.
        **reading: How to read the table, as for `fit`.
    """
    reader, table = _read(interactions, holdout, test, reading)
    users = table.coded(reader.user)
    items = table.coded(reader.item)
    distinct, pairs = np.unique(users.codes.astype(np.int64) << 32 | items.codes, return_inverse=True)
    return _split(_unordered(reader, table), _drawn(len(distinct), holdout, test, seed)[pairs], interactions)


def time_split(
    interactions: Source, *, at: str | float | datetime | None = None, test: float = 0.2, **reading: Unpack[Reading]
) -> Split:
    """Everything from one moment on is the test: from `at`, or else the last `test` share of the rows.

    A pair that comes again after the moment is left out of the test, as it would never be listed.

    Args:
        interactions: A path or a data frame, with a time column.
        at: The first moment of the test: a date, a datetime, or a number like those in the time column.
        test: The share of the rows to test on, where `at` is not given.
        **reading: How to read the table, as for `fit`.
    """
    reader, table = _read(interactions, 0, test, reading)
    column = table.column(reader.time)
    times: Floats = table.finite(column, table.parsed(column, as_seconds), what="a date or a number")
    if at is None:
        moment = float(np.quantile(times, 1 - test, method="higher"))
    elif isinstance(at, datetime):
        moment = at.replace(tzinfo=at.tzinfo or UTC).timestamp()
    elif (moment := _moment(at)) is None:
        raise FairshotError(f"{at!r} is not a moment. Write it as YYYY-MM-DD, or as a number like those in {column}.")
    pairs = table.coded(reader.user).codes.astype(np.int64) << 32 | table.coded(reader.item).codes
    later = times >= moment
    table.notes.append(_unit_note(table, column, times))
    again = later & np.isin(pairs, pairs[~later])
    table = table.without(again, "that would be in the test, but whose pair came before it")
    return _split(table, 2 * later[~again], interactions)


def _unit_note(table: Table, column: str, seconds: Floats) -> str:
    number = table.frame[column].cast(pl.String).cast(pl.Float64, strict=False)[int(seconds.argmax())]
    unit = _UNITS.get(round(number / seconds.max())) if number and seconds.max() else None
    first, last = (date_text(float(moment) / SECONDS_A_DAY) for moment in (seconds.min(), seconds.max()))
    return f"Took {column} as {f'{unit} since 1970' if unit else 'dates'}: it runs from {first} to {last}."


def _moment(at: str | float) -> Any:
    try:
        return as_seconds(pl.Series([str(at)]))[0]
    except ValueError:
        return None
