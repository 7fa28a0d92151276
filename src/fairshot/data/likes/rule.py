"""Which columns of a table say what a like is."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

import polars as pl

from fairshot.data.likes.doubts import VALUES_SHOWN, Doubt, doubt_about, uncertain
from fairshot.data.likes.profiles import Cell, Profile
from fairshot.errors import FairshotError
from fairshot.io.cells import NO, YES, as_labels
from fairshot.io.headers import QUANTITY, listed, plain
from fairshot.io.layouts import shopify
from fairshot.io.reader import Reader
from fairshot.io.tables import Table

type Profiles = Callable[[str], Profile]

_CERTAIN = "clicked", "label"


@dataclass(frozen=True)
class LikeRule:
    """A like has one of these labels in each column of `events`, passes any rating, and has not been returned."""

    events: Mapping[str, frozenset[str]]
    other_events: Sequence[str]  # The labels that are no likes, to be shown.
    rating: str | None
    quantity: str | None
    min_rating: float | None

    def notes(self, name: str, passing: int, rows: int) -> list[str]:
        """On the events, which `passing` of a table's rows pass, and on the ratings."""
        notes = []
        if self.events:
            events = " and ".join(f"{column} is {_either(labels)}" for column, labels in self.events.items())
            others = f" The others have: {_values(self.other_events)}." if self.other_events else ""
            notes.append(f"In {name}, a like is a row whose {events}: {passing:,} of {rows:,} rows.{others}")
        if self.rating:
            enough = "above 0" if self.min_rating is None else f"{self.min_rating:g} or more"
            notes.append(f"In {name}, a like is a row whose {self.rating} is {enough}.")
        return notes

    def returns_note(self, name: str, returns: int, of_guests: int) -> str:
        """On the quantities."""
        if not returns:
            return f"{name} has no returns: no {self.quantity} is below 0."
        guests = f", {of_guests:,} of them guests'" if of_guests else ""
        return (
            f"{name} has {returns:,} returns{guests}: rows with a negative {self.quantity}. "
            "A pair is a like if its quantities sum to more than 0."
        )


def _either(labels: frozenset[str]) -> str:
    return " or ".join(label or "empty" for label in sorted(labels)) or "a value of --like"


def like_rule(reader: Reader, table: Table, profile_of: Profiles) -> LikeRule:
    """The rule that the options and the certain columns give. Any other column that could change it is refused."""
    profiles = cache(profile_of)
    rating, quantity = (table.find(role) and table.column(role) for role in (reader.value, QUANTITY))
    spoken_for = {*table.used, *table.ignored, table.find(reader.time)}
    free = [column for column in table.frame.columns if column not in spoken_for]
    events = _named_events(reader, table, free, profiles)
    if shopify.order_key(table):
        events = _shopify_events(table, free, profiles) | events
        free = [column for column in free if not shopify.OTHER_COLUMNS.match(plain(column))]
    events |= _certain_events([column for column in free if column not in events], profiles)
    if doubts := _doubts([column for column in free if column not in events], profiles, quantity):
        taken = {plain(header) for header in reader.choices["ignore_column"].entries}
        names = [f"{table.scope.label}=" * (plain(doubt.column) in taken) + doubt.column for doubt in doubts]
        raise uncertain(table.name, doubts, names)
    for column in events:
        table.use(column, "event")
    _check_min_rating(reader, table, rating)
    worded = [column for column, labels in events.items() if not profiles(column).is_flag and labels != {""}]
    others = [label for column in worded for label in profiles(column).values if label not in events[column]]
    return LikeRule(events, others, rating, quantity, reader.min_rating)


def _doubts(columns: list[str], profiles: Profiles, quantity: str | None) -> list[Doubt]:
    has_returns = quantity is not None and profiles(quantity).has(Cell.NEGATIVE)
    return [doubt for column in columns if (doubt := doubt_about(column, profiles(column), has_returns=has_returns))]


def _named_events(reader: Reader, table: Table, free: list[str], profiles: Profiles) -> dict[str, frozenset[str]]:
    """By `--event-column` and `--like`. With the second alone, the columns are those in doubt that have its values."""
    headers = reader.values("event_column", table.scope).values()
    likes = reader.values("like", table.scope)
    columns = [column for column in map(table.spelled, headers) if column]
    if likes and not headers:
        doubted = [doubt.column for doubt in _doubts(free, profiles, None)]
        columns = [column for column in doubted if any(_labels(like, column, profiles) for like in likes.values())]
        columns = columns if len(columns) == 1 else []
    found = {entry: {column: _labels(like, column, profiles) for column in columns} for entry, like in likes.items()}
    quiet_day = bool(columns) and table.scope.label == "feedback"  # It may lack a value, as a whole log would not.
    for entry in (entry for entry in reader.choices["like"].entries if entry in found):
        fitting = quiet_day or any(found[entry].values())
        reader.fits(f"like {entry}", None if fitting else _no_such(table, likes[entry], columns, profiles))
    if not columns:
        return {}
    if not likes:
        raise FairshotError(
            f"Say with --like which values of {columns[0]} in {table.name} are likes. "
            f"It has: {_values(profiles(columns[0]).values)}."
        )
    reader.remember(table.scope, "event_column", columns)
    reader.remember(table.scope, "like", list(likes.values()))
    return {column: frozenset[str]().union(*(labels[column] for labels in found.values())) for column in columns}


def _labels(like: str, column: str, profiles: Profiles) -> frozenset[str]:
    """The labels of a column that a value of `--like` means. `COLUMN=VALUE` is for that column alone.

    Yes has several spellings, and so has no, of which an empty cell is one.
    """
    profile = profiles(column)
    header, equals, value = like.partition("=")
    label = as_labels(pl.Series([(value if equals and plain(header) == plain(column) else like).strip()]))[0]
    wanted = {label}
    for spellings in YES, NO | {""}:
        if label in spellings and (profile.is_flag or label in ("0", "")):
            wanted |= spellings
    # Of a column with many values, the profile has only some.
    return frozenset(wanted if profile.many and "=" not in label else wanted.intersection(profile.values))


def _values(labels: Sequence[str]) -> str:
    return listed([label or "(empty)" for label in labels], VALUES_SHOWN)


def _no_such(table: Table, like: str, columns: list[str], profiles: Profiles) -> str:
    if not columns:
        return f"--like {like} fits no one column. Name the column of that value with --event-column."
    found = "; ".join(f"{column} has {_values(profiles(column).values)}" for column in columns)
    return f"No row of {table.name} has the value {like!r} of --like: {found}."


def _certain_events(free: list[str], profiles: Profiles) -> dict[str, frozenset[str]]:
    certain = [column for column in free if plain(column) in _CERTAIN and profiles(column).is_flag]
    # An empty cell could be a no, or a row that is not known yet.
    if len(certain) != 1 or "" in profiles(certain[0]).values:
        return {}
    return {certain[0]: YES.intersection(profiles(certain[0]).values) or frozenset("1")}


def _shopify_events(table: Table, free: list[str], profiles: Profiles) -> dict[str, frozenset[str]]:
    events = {}
    if (status := table.spelled("Financial Status")) in free and status:
        values = frozenset(profiles(status).values)
        if values <= shopify.KEPT | shopify.UNDONE:
            events[status] = values & shopify.KEPT or frozenset(["paid"])
    if (cancelled := table.spelled("Cancelled at")) in free and cancelled:
        events[cancelled] = frozenset([""])
    return events


def _check_min_rating(reader: Reader, table: Table, rating: str | None) -> None:
    if reader.min_rating is None:
        return
    problem = f"--min-rating needs ratings, but {table.name} has none. Name them with --rating-column."
    if rating is None and table.scope.label == "interactions":
        raise FairshotError(problem)
    if rating is None:
        table.notes.append(f"{table.name} has no ratings, so --min-rating does not apply to it.")
    if rating or table.scope.label != "feedback":  # An update has the option from its fit.
        reader.fits("min_rating", None if rating else problem)
