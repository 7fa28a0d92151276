"""Which column is which in a table with no header. A guess stands only if other inputs bear it out."""

from collections.abc import Mapping, Sequence
from itertools import permutations

import polars as pl

from fairshot.errors import FairshotError
from fairshot.io.cells import AmbiguousError, as_numbers
from fairshot.io.headers import Role
from fairshot.io.id_columns import join_ids
from fairshot.io.tables import Table

Known = Mapping[str, pl.Series]  # The ids that other inputs have, by the name of their role.

_LEAST_FOUND = 0.5
_CLEAR_LEAD = 0.2
_LEAST_TIME = 10**7  # Seconds since 1970 and dates such as 20240131 are above this, and ratings below.


def id_columns(table: Table, roles: Sequence[Role], known: Known) -> list[str]:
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
    raise FairshotError(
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


def further_columns(table: Table, taken: Sequence[str]) -> tuple[str | None, str | None]:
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
