"""Text with a line for each user, who is followed by any number of items, as LightGCN and its kin write it."""

import polars as pl

from fairshot.io.formats.grid import HEAD_ROWS, Grid, shape_of

_SEPARATORS = " \t,;"
_HEAD_CHARACTERS = 2**20
_HIGHEST_RATING = 10


def looks_like_ratings(cells: pl.Series) -> bool:
    """Whether the cells are numbers as small as ratings, which would also pass for the first items' ids."""
    return (cells.drop_nulls().cast(pl.Float64, strict=False).abs() <= _HIGHEST_RATING).fill_null(False).all()


def read_user_lines(text: str) -> Grid | None:
    """A column of users and one of lists of items, if the first lines differ in length and have ids alone."""
    head = [line.strip(" ") for line in text[:_HEAD_CHARACTERS].splitlines()[:HEAD_ROWS] if line.strip()]
    separators = [separator for separator in _SEPARATORS if any(separator in line for line in head)]
    # A table with empty cells has as many separators in each line.
    if len(separators) != 1 or len({line.count(separators[0]) for line in head}) < 2:
        return None
    if not _are_user_lines([list(filter(None, line.split(separators[0]))) for line in head]):
        return None
    cells = pl.Series(text.splitlines()).str.extract_all(r"[^\s,;]+")
    if cells.list.first().drop_nulls().is_duplicated().any():
        return None
    return Grid(None, pl.DataFrame({"user": cells.list.first(), "items": cells.list.slice(1)}), delimited=True)


def _are_user_lines(rows: list[list[str]]) -> bool:
    widths = set(map(len, rows))
    if len(widths) < 2 or min(widths) < 1 or max(widths) < 3:
        return False
    users = [row[0] for row in rows]
    items = [cell for row in rows for cell in row[1:]]
    if len(set(users)) < len(users) or any('"' in cell for cell in users + items):
        return False
    # A header, a rating or a time would have another shape than the ids around it.
    if len(set(map(shape_of, users))) > 1 or len({(shape_of(cell), "." in cell) for cell in items}) > 1:
        return False
    third = pl.Series([row[2] for row in rows if len(row) > 2])
    return max(widths) > 4 or not looks_like_ratings(third) or looks_like_ratings(pl.Series(items))
