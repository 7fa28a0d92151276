"""A user's own vectors: `.npy`, an array, or a table with an id."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fairshot.arrays import Floats, placed
from fairshot.data.ids import Vocabulary
from fairshot.errors import FairshotError
from fairshot.io.cells import as_numbers, as_vectors
from fairshot.io.headers import Role, listed, plain
from fairshot.io.limits import WIDEST_VECTOR
from fairshot.io.reader import Reader, Source
from fairshot.io.tables import Table

type VectorSource = Source | NDArray[Any]

# Two such values multiply, and 10^8 of those products add, without overflowing a float32.
LARGEST = 1e15


@dataclass(frozen=True)
class Vectors:
    """A float32 row for each id. `headers` is empty unless each dimension was a column."""

    name: str
    ids: pl.Series
    values: Floats
    headers: tuple[str, ...] = ()
    numbered: bool = False  # Whether the ids are only the numbers of the rows.

    def aligned(self, vocabulary: Vocabulary) -> Floats:
        """A row for each id of a vocabulary that has all of these; zeros for its others."""
        return placed(self.values, vocabulary.rows(self.ids), len(vocabulary))


def checked(array: Any, name: str, ids: pl.Series | None = None) -> Floats:
    """The array as C-ordered float32, if it is a matrix of usable numbers."""
    values = np.asarray(array)
    if values.ndim != 2 or values.dtype.kind not in "fiub" or not values.shape[1]:
        raise FairshotError(
            f"{name} must be a matrix of numbers, but has shape {values.shape} and type {values.dtype}."
        )
    _check_width(name, values.shape[1])
    # One quick pass clears nearly every matrix of floats.
    small = values.dtype.char in "fd" and values.flags.c_contiguous and np.vdot(values, values) < LARGEST**2 / 2
    if values.size and not small and not -LARGEST <= float(values.min()) <= float(values.max()) <= LARGEST:
        row, column = map(int, np.argwhere(~(np.abs(values.astype(float)) <= LARGEST))[0])
        owner = f"row {row}" if ids is None else f"the vector of {ids[row]!r}"
        raise FairshotError(
            f"{name}, {owner}, column {column}: expected a number within ±{LARGEST:g}, but found {values[row, column]}."
        )
    return np.ascontiguousarray(values, np.float32)


def _check_width(name: str, width: int) -> None:
    if width > WIDEST_VECTOR:
        raise FairshotError(f"{name} has vectors {width:,} wide. The limit is {WIDEST_VECTOR:,}.")


def read_vectors(reader: Reader, users: VectorSource, items: VectorSource) -> tuple[Vectors, Vectors]:
    """Read both sides, and check that they belong together."""
    user = read_side(reader, users, reader.user)
    item = read_side(reader, items, reader.item)
    if user.values.shape[1] != item.values.shape[1]:
        raise FairshotError(
            f"{user.name} has vectors {user.values.shape[1]} wide, but {item.name} has vectors "
            f"{item.values.shape[1]} wide. Both must come from one model."
        )
    if user.headers != item.headers and sorted(user.headers) == sorted(item.headers):
        item = Vectors(item.name, item.ids, item.values[:, [item.headers.index(header) for header in user.headers]])
    return user, item


def read_side(reader: Reader, source: VectorSource, role: Role) -> Vectors:
    """Read the users' vectors or the items'."""
    if isinstance(source, np.ndarray):
        return _numbered(source, f"The {role.name} vectors")
    if isinstance(source, str | os.PathLike) and Path(source).suffix.lower() == ".npy":
        try:
            array = np.load(source, mmap_mode="r", allow_pickle=False)
        except (OSError, ValueError, EOFError) as error:
            reason = getattr(error, "strerror", None) or "it is not a whole .npy file of numbers"
            raise FairshotError(f"Cannot read {source}: {reason}.") from None
        return _numbered(array, os.fspath(source))
    role = role.or_bare_id()
    table = reader.read(source, f"{role.name} vectors", role)
    ids = table.ids(role)
    id_column = table.column(role)
    table.refuse(~ids.is_first_distinct(), id_column, lambda at: f"{ids[at]!r} already has a vector")
    columns = [column for column in table.frame.columns if column != id_column and column not in table.ignored]
    if not columns:
        raise FairshotError(f"{table.name} has ids but no vectors.")
    _check_width(table.name, len(columns))
    if "1" not in columns and "2" in columns and ids.str.contains(r"^-?\d*\.\d*[1-9]").any():
        raise FairshotError(f"{table.name} has no header, and its first column holds fractions. Put the ids first.")
    packed = [column for column in columns if _is_packed(table.frame[column])]
    if len(packed) == 1:
        return Vectors(table.name, ids, checked(_unpack(table, packed[0], ids), table.name, ids))
    scalars = [column for column in columns if not table.frame[column].dtype.is_nested()]
    if not scalars or len(packed) > 1:
        raise FairshotError(
            f"{table.name} must have columns of numbers or one column of lists, not {listed(packed or columns)}. "
            "Leave the others out with --ignore-column."
        )
    unread = replace(table, used={})
    parsed = {column: unread.parsed(column, as_numbers) for column in scalars}
    # A column with no number in it, such as a title, is no dimension.
    columns = [table.use(column, "dimension") for column in scalars if parsed[column].count()] or scalars
    table.notes.append(f"Took {len(columns):,} columns of {table.name} as the vectors: {listed(columns, 5)}.")
    values = np.column_stack([table.finite(column, parsed[column], ids) for column in columns])
    return Vectors(table.name, ids, checked(values, table.name, ids), tuple(map(plain, columns)))


def _numbered(array: NDArray[Any], name: str) -> Vectors:
    values = checked(array, name)
    if not len(values):
        raise FairshotError(f"{name} has no rows.")
    return Vectors(name, pl.int_range(len(values), eager=True).cast(pl.String), values.copy(), numbered=True)


def _is_packed(cells: pl.Series) -> bool:
    if cells.dtype == pl.String:
        return bool(cells.str.contains(r"^\[[\s\d.+-]").any())
    return cells.dtype in (pl.List, pl.Array)


def _unpack(table: Table, column: str, ids: pl.Series) -> Floats:
    cells = as_vectors(table.frame[table.use(column, "vector")])
    widths = cells.list.len().fill_null(0)
    problem = "the vector of {!r} is {} wide, but the first is {} wide"
    table.refuse(widths != widths[0], column, lambda at: problem.format(ids[at], widths[at], widths[0]))
    return cells.list.to_array(widths[0]).to_numpy()
