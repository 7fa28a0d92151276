"""Lists in and out: `user_id, item_id, rank, score`."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from fairshot.arrays import Ints
from fairshot.data.files import PARTIAL, replacing
from fairshot.data.headers import RANK, SCORE
from fairshot.data.ids import Vocabulary
from fairshot.data.tables import Reader, Source, Table
from fairshot.errors import FairshotError

_SEPARATORS = {".csv": ",", ".tsv": "\t"}
_LAST_RANK = 2**31 - 1


@dataclass(frozen=True)
class Lists:
    """A row for each listed item, with its rank from 1."""

    name: str
    users: Vocabulary
    items: Vocabulary
    user_rows: Ints
    item_rows: Ints
    ranks: Ints


def check_format(path: Path) -> None:
    """Refuse a name whose extension names no format for lists."""
    if path.suffix.lower() not in (*_SEPARATORS, ".parquet"):
        raise FairshotError(f"Cannot tell a format from the name {path}. End it in .csv, .tsv or .parquet.")


def write_lists(blocks: Iterable[pl.DataFrame], path: Path) -> None:
    """Write one block or more in the format that the extension names, holding one block at a time."""
    check_format(path)
    with replacing(path) as file:
        if separator := _SEPARATORS.get(path.suffix.lower()):
            for number, block in enumerate(blocks):
                block.write_csv(file, separator=separator, include_header=number == 0)
            return
        # Polars cannot append to Parquet, but it can stream several files into one.
        with TemporaryDirectory(PARTIAL, ".", path.parent) as folder:
            parts = []
            for number, block in enumerate(blocks):
                parts.append(Path(folder, f"{number}.parquet"))
                block.write_parquet(parts[-1], compression="lz4")
            pl.scan_parquet(parts, glob=False).sink_parquet(file)


def read_lists(reader: Reader, source: Source) -> Lists:
    """Read lists from any system. The order comes from the rank column or, with none, from the scores."""
    table = reader.read(source, "lists", reader.user, reader.item)
    user_ids, item_ids = table.ids(reader.user), table.ids(reader.item)
    users, items = Vocabulary.of(user_ids), Vocabulary.of(item_ids)
    user_rows, item_rows = users.rows(user_ids), items.rows(item_ids)
    ranks = _ranks(table, user_rows, item_rows)
    for values, role, what in ((ranks, RANK, "this rank"), (item_rows, reader.item, "this item")):
        keys = user_rows.astype(np.int64) << 32 | values
        if not np.diff(np.sort(keys)).all():
            # A row that is simply there twice is harmless.
            distinct = pl.DataFrame({"key": keys, "item": item_rows, "rank": ranks}).select(pl.struct(pl.all()))
            if (clashes := distinct.to_series().is_first_distinct() & ~pl.Series(keys).is_first_distinct()).any():
                position = clashes.arg_true()[0]
                problem = f"the list of {user_ids[position]!r} already has {what}"
                raise table.error(position, table.find(role) or table.column(SCORE), problem)
    return Lists(table.name, users, items, user_rows, item_rows, ranks)


def _ranks(table: Table, user_rows: Ints, item_rows: Ints) -> Ints:
    if table.find(RANK) is None and (column := table.find(SCORE)):
        # Equal scores fall in the order of their ids, so that the order of the rows does not matter.
        rows = pl.DataFrame({"user": user_rows, "score": -table.numbers(column), "item": item_rows})
        return rows.select(pl.struct("score", "item").rank("dense").over("user")).to_series().cast(pl.Int64).to_numpy()
    column = table.column(RANK)
    values = table.numbers(column)
    if len(bad := np.flatnonzero((values < 0) | (values > _LAST_RANK) | (values != np.floor(values)))):
        raise table.error(int(bad[0]), column, f"a rank must be a whole number from 1, not {values[bad[0]]:g}")
    starts_at_zero = np.bincount(user_rows, values == 0) > 0
    if starts_at_zero.any() and not starts_at_zero.all():
        raise table.error(int(np.argmin(values)), column, "this list starts at rank 0, but others start later")
    return values.astype(np.int64) + int(starts_at_zero.all())
