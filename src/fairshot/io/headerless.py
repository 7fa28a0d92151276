"""Which column is which in a table with no header. A guess stands only if other inputs bear it out."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import permutations

import polars as pl

from fairshot.errors import FairshotError
from fairshot.io.cells import AmbiguousError, as_numbers
from fairshot.io.formats.user_lines import looks_like_ratings
from fairshot.io.headers import RANK, SCORE, TIME, Role
from fairshot.io.id_columns import join_ids
from fairshot.io.tables import Table

Known = Mapping[str, pl.Series]  # The ids that other inputs have, by the name of their role.

_LEAST_FOUND = 0.5
_CLEAR_LEAD = 0.2
_LEAST_TIME = 10**7  # Seconds since 1970 and dates such as 20240131 are above this, and ratings below.


class UnsettledError(FairshotError):
    """A table with no header that the ids of a further input might settle."""


def with_headers(table: Table, roles: Sequence[Role], third: Role | None, known: Known) -> Table:
    """The table with its columns named for their roles. A column of numbers plays the `third`, and one of times."""
    further = [role.named(*table.chosen.get(role.name, ())) for role in (third, TIME) if third and role]
    if len(roles) > 1 and _is_user_lines(table, known, numbered=any(role.position for role in further)):
        user, *items = table.frame.columns
        entries = pl.concat_list(items).list.drop_nulls()
        table.notes.append(f"{table.name} has no header. Took each line as a user and then that user's items.")
        return replace(
            table, frame=table.frame.select(pl.col(user).alias(roles[0].header), entries.alias(roles[1].header))
        )
    parts = dict(zip(_id_columns(table, roles, known), roles, strict=True))
    numbered = {name for names in table.chosen.values() for name in names} | table.ignored
    for role, guess in zip(further, _further_columns(table, [*parts, *numbered]) if further else (), strict=True):
        column = role.position or guess
        if column and column in table.frame.columns and column not in parts:
            guessed_rank = role.name == RANK.name and not role.position
            parts[column] = _rank_or_score(table, next(iter(parts)), column) if guessed_rank else role
    taken = ", ".join(f"column {column} as the {role.name}" for column, role in sorted(parts.items()))
    table.notes.append(f"{table.name} has no header. Took {taken}.")
    names = {column: role.header for column, role in parts.items()}
    rounded = {names.get(column, column): row for column, row in table.rounded.items()}
    return replace(table, frame=table.frame.rename(names), rounded=rounded)


def _rank_or_score(table: Table, user: str, column: str) -> Role:
    """Ranks are whole, start at 0 or 1, and do not count down. Whole scores may do the first two."""
    numbers = table.numbers(column)
    if (numbers % 1).any():
        return SCORE
    number = pl.col("number")
    lists = pl.DataFrame({"user": table.frame[user], "number": numbers}).group_by("user")
    shapes = lists.agg(starts=number.min().is_between(0, 1), falls=(number.diff() <= 0).all(), long=pl.len() > 1)
    falling = shapes["long"].any() and shapes["falls"].all()
    if 2 * shapes["starts"].sum() > shapes.height and not falling:
        return RANK
    raise FairshotError(
        f"{table.name} has no header, and column {column} could be a rank, with the lowest first, or a score, with "
        f"the highest first. Say which, with {RANK.option} {column} or {SCORE.option} {column}."
    )


def _id_columns(table: Table, roles: Sequence[Role], known: Known) -> list[str]:
    """The column of each role. A table with one kind of id has it first."""
    columns = table.frame.columns
    if len(roles) == 1:
        return columns[:1]
    given = [role.position for role in roles]
    orders = [
        list(order)
        for order in permutations([name for name in columns if name in (*columns[:2], *given)], 2)
        if all(wanted in (None, column) for wanted, column in zip(given, order, strict=True))
    ]
    if any(given) and len(orders) == 1:
        return orders[0]
    if not any(given) and orders and known:
        (found, overlap), (found_swapped, overlap_swapped) = (
            _agreement(table, roles, order, known) for order in orders
        )
        if found_swapped >= max(_LEAST_FOUND, found + _CLEAR_LEAD):
            return orders[1]
        # Users and items that are both numbered from 1 fit either way round, but one way fits more exactly.
        if found >= _LEAST_FOUND and (found >= found_swapped + _CLEAR_LEAD or overlap >= overlap_swapped + _CLEAR_LEAD):
            return orders[0]
    first = ", ".join(str(cell)[:40] for cell in table.frame.row(0)[:6])
    raise UnsettledError(
        f"{table.name} has no header, and no other input settles which column is which. Its first row is: {first}.\n"
        "Add a header row, or give the columns' numbers, as in --user-column 1 --item-column 2."
    )


def _agreement(table: Table, roles: Sequence[Role], order: list[str], known: Known) -> tuple[float, float]:
    """The share of the columns' ids that are known, and the share of all ids that both sides have."""
    shares = []
    for role, column in zip(roles, order, strict=True):
        if role.name in known:
            ids = table.frame[column].drop_nulls().unique()
            others = known[role.name].unique()
            shared = int((join_ids(ids, others) >= 0).sum())
            shares.append((shared / max(len(ids), 1), shared / max(len(ids) + len(others) - shared, 1)))
    found, overlap = zip(*shares, strict=True)
    return min(found), sum(overlap) / len(overlap)


def _is_user_lines(table: Table, known: Known, *, numbered: bool) -> bool:
    """Whether each row is a user and then items. Rows of one length must show it by ids that are known."""
    frame = table.frame
    if frame.dtypes[-1] == pl.List:
        return True
    if "item" not in known or frame.width < 3 or frame.height < 2 or frame.to_series().is_duplicated().any():
        return False
    if numbered or looks_like_ratings(frame.to_series(2)):
        return False
    items = known["item"].unique()
    second, *further = ((join_ids(cells.drop_nulls(), items) >= 0).sum() for cells in frame.get_columns()[1:])
    return bool(second) and all(found >= second / 2 for found in further)


def _further_columns(table: Table, taken: Sequence[str]) -> tuple[str | None, str | None]:
    """The first other column of small numbers, and the first of large ones: a rating or rank, and a time."""
    small = list[str]()
    large = list[str]()
    for column in table.frame.columns[:6]:
        try:
            numbers = None if column in taken else as_numbers(table.frame[column])
        except AmbiguousError:
            small.append(column)  # Reading it then gives the message.
            continue
        if numbers is not None and 2 * numbers.count() > len(numbers):
            (large if 2 * (numbers >= _LEAST_TIME).sum() > len(numbers) else small).append(column)
    return next(iter(small), None), next(iter(large), None)
