"""Tables that are small enough to work by hand. d(1) = 1, d(2) = .63093 and d(3) = .5."""

import polars as pl


def pairs(*rows):
    return pl.DataFrame(rows, ["user_id", "item_id", "rating"][: len(rows[0])], orient="row")


def lists(**by_user):
    rows = [(user, item, rank) for user, items in by_user.items() for rank, item in enumerate(items, 1)]
    return pl.DataFrame(rows, ["user_id", "item_id", "rank"], orient="row")
