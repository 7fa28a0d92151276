"""Rows with no customer, and an id that may stand for all of them."""

import numpy as np
import polars as pl

from fairshot.errors import FairshotError
from fairshot.io.cells import as_labels
from fairshot.io.id_columns import Coded
from fairshot.io.reader import Reader
from fairshot.io.tables import Table

NO_CUSTOMER = "with no customer in {}, such as guests' orders"
_PLACEHOLDERS = "0", "-1", "guest", "anonymous", "unknown", "null", "none", "nan", "na", "n/a", "(not set)", "\\n"
_LEAD = 3  # Times the rows of the next user.
_LEAST_SHARE = 0.05
_FEWEST_ROWS = 5


def guest_labels(reader: Reader, table: Table) -> list[str]:
    """The ids of `--guest-id`, as `as_labels` writes them."""
    given = list(reader.values("guest_id", table.scope).values())
    reader.remember(table.scope, "guest_id", given)
    return as_labels(pl.Series(given, dtype=pl.String)).to_list()


def guest_rows(reader: Reader, table: Table) -> pl.Series:
    """Which rows have no user, or one of `--guest-id`."""
    guests = table.empty(reader.user)
    column = table.column(reader.user)
    if labels := guest_labels(reader, table):
        guests |= as_labels(table.frame[column]).is_in(labels)
    return guests


def without_guests(reader: Reader, table: Table) -> Table:
    """The table less the rows that no list could be made for. A note counts them."""
    guests = guest_rows(reader, table)
    column = table.column(reader.user)
    if len(guests) and guests.all() and table.scope.label != "feedback":
        raise FairshotError(f"No row of {table.name} has a user in {column}. Name another column with --user-column.")
    return table.without(guests, NO_CUSTOMER.format(column))


def shared_id_note(name: str, user_id: str, rows: int, next_rows: int, all_rows: int) -> str | None:
    """On the user with the most rows, if that is too many for one person. A policy keeps it, so it has no real id."""
    placeholder = user_id.lower().removesuffix(".0") in _PLACEHOLDERS
    if rows < _FEWEST_ROWS or not next_rows or rows < (1.5 if placeholder else _LEAD) * next_rows:
        return None
    if not placeholder and rows < _LEAST_SHARE * all_rows:
        return None
    who = f"The user {user_id}" if placeholder else "One user"
    return (
        f"{who} has {rows:,} of the {all_rows:,} rows of {name}, and may stand for all guests. "
        f"If so, leave them out with --guest-id {user_id if placeholder else 'ID'}."
    )


def note_shared_id(table: Table, users: Coded) -> None:
    """Add the `shared_id_note` of a table."""
    if len(users.ids) > 1:
        counts = np.bincount(users.codes)
        second, first = map(int, np.argpartition(counts, -2)[-2:])
        note = shared_id_note(table.name, users.ids[first], int(counts[first]), int(counts[second]), len(users.codes))
        table.notes.extend(filter(None, [note]))
