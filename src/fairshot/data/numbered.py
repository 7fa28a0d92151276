"""Vectors whose row numbers are their ids, checked against the ids that other inputs use."""

from dataclasses import replace

import polars as pl

from fairshot.data.vectors import Vectors
from fairshot.errors import FairshotError
from fairshot.io.id_columns import whole

_WITH_IDS = "give the vectors as a table with their ids"


def _numbers(ids: pl.Series) -> pl.Series:
    return whole(ids).cast(pl.Int64, strict=False).drop_nulls()


def _needed_rows(ids: pl.Series) -> int:
    return int(_numbers(ids).to_numpy().max(initial=-1)) + 1


def refuse_swapped(users: Vectors, items: Vectors, user_ids: pl.Series, item_ids: pl.Series) -> None:
    """Refuse two arrays that lack rows for some ids, and would lack none the other way round."""
    if not (users.numbered and items.numbered):
        return
    for_users = _needed_rows(user_ids)
    for_items = _needed_rows(item_ids)
    fit = for_users <= len(users.ids) and for_items <= len(items.ids)
    if not fit and 0 < for_users <= len(items.ids) and 0 < for_items <= len(users.ids):
        raise FairshotError(
            f"The user and the item vectors look swapped. The ids need {for_users:,} rows of users and {for_items:,} "
            f"of items, but {users.name} has {len(users.ids):,} and {items.name} has {len(items.ids):,}. "
            f"Swap --user-vectors and --item-vectors, or {_WITH_IDS}."
        )


def lined_up(vectors: Vectors, side: str, ids: pl.Series, notes: list[str]) -> Vectors:
    """The vectors less a row 0 of padding. Ids that count from 1, over rows that count from 0, are refused."""
    numbers = _numbers(ids)
    if not vectors.numbered or numbers.is_empty() or (numbers == 0).any():
        return vectors
    rows = len(vectors.ids)
    if rows > 1 and not vectors.values[0].any():
        notes.append(f"Left out row 0 of {vectors.name} as padding: it is all zeros, and no input has {side} 0.")
        return replace(vectors, ids=vectors.ids[1:], values=vectors.values[1:])
    if numbers.max() == rows:
        raise FairshotError(
            f"The {side} ids run from {numbers.to_numpy().min()} to {rows}, but the {rows:,} rows of {vectors.name} "
            f"count from 0, so each would get the next one's vector. Put a row of zeros first, or {_WITH_IDS}."
        )
    if numbers.min() == 1:
        notes.append(
            f"No input has {side} 0, so row 0 of {vectors.name} is taken for a new one. "
            f"If it is padding, set it to zeros. If it is {side} 1, put a row of zeros before it."
        )
    return vectors
