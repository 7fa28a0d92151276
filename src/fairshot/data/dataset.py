"""Everything that a fit reads, joined on one vocabulary of users and one of items."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fairshot.arrays import Flags, Floats, Sparse, column_sizes
from fairshot.data.catalogue import Column, read_catalogue
from fairshot.data.ids import Vocabulary, require_shared
from fairshot.data.interactions import Pairs, read_interactions
from fairshot.data.tables import Reader, Source
from fairshot.data.vectors import VectorSource, read_vectors
from fairshot.errors import FairshotError


@dataclass(frozen=True)
class Dataset:
    """The items are those that can be scored: the vectors' where there are any, and else the catalogue's."""

    users: Vocabulary
    items: Vocabulary
    met: Sparse  # Every pair in the interactions and the holdout.
    likes: Sparse
    held_out: Flags  # By item.
    columns: list[Column]
    vectors: tuple[Floats, Floats] | None
    notes: list[str]


def read_dataset(
    reader: Reader,
    interactions: Source,
    *,
    items: Source | None,
    user_vectors: VectorSource | None,
    item_vectors: VectorSource | None,
    holdout: Source | None,
    ignore_columns: Sequence[str],
) -> Dataset:
    """Read and join the inputs. Ids are spelled as in the catalogue, else as in the interactions."""
    if (user_vectors is None) != (item_vectors is None):
        raise FairshotError("Give --user-vectors and --item-vectors together.")
    if items is None and ignore_columns:
        raise FairshotError("--ignore-column names a column of the catalogue, so it needs --items.")
    tables = [read_interactions(reader, interactions, "interactions")]
    if holdout is not None:
        tables.append(read_interactions(reader, holdout, "holdout"))
    catalogue = None if items is None else read_catalogue(reader, items)
    sides = None if user_vectors is None or item_vectors is None else read_vectors(reader, user_vectors, item_vectors)
    reader.finish()

    source = sides[1] if sides else catalogue
    if source is None:
        raise FairshotError(
            "Nothing describes the new items. Give a catalogue with --items, "
            "or your model's vectors with --user-vectors and --item-vectors."
        )
    name, notes = source.name, []
    item_vocabulary = Vocabulary.of(source.ids)
    user_ids = [table.user_ids.unique() for table in tables]
    for table, table_users in zip(tables, user_ids, strict=True):
        item_ids = table.item_ids.unique()
        require_shared("item", table.name, item_ids, name, source.ids)
        require_shared(
            "user",
            table.name,
            table_users,
            *((sides[0].name, sides[0].ids) if sides else (tables[0].name, user_ids[0])),
        )
        if unknown := int((item_vocabulary.rows(item_ids) < 0).sum()):
            notes.append(f"{unknown:,} of the {len(item_ids):,} items in {table.name} are not in {name}: left out.")
        if sides:
            item_vocabulary = item_vocabulary.respelled(item_ids)
    if sides and catalogue:
        require_shared("item", catalogue.name, catalogue.ids, name, source.ids)
        item_vocabulary = item_vocabulary.respelled(catalogue.ids)
        if unknown := int((item_vocabulary.rows(catalogue.ids) < 0).sum()):
            notes.append(f"{unknown:,} items in {catalogue.name} have no vector in {name}: left out.")
    users = Vocabulary.of(*user_ids, *([sides[0].ids] if sides else []))

    columns = []
    if catalogue:
        ignored = {catalogue.table.named(header) for header in ignore_columns}
        columns = [
            catalogue.column(header, item_vocabulary) for header in catalogue.content_columns() if header not in ignored
        ]
    vectors = (sides[0].aligned(users), sides[1].aligned(item_vocabulary)) if sides else None
    met, likes, held_out = _matrices(tables, users, item_vocabulary)
    return Dataset(users, item_vocabulary, met, likes, held_out, columns, vectors, notes)


def _matrices(tables: list[Pairs], users: Vocabulary, items: Vocabulary) -> tuple[Sparse, Sparse, Flags]:
    met = [table.matrix(users, items) for table in tables]
    likes = [
        pairs if table.liked.all() else table.likes().matrix(users, items)
        for table, pairs in zip(tables, met, strict=True)
    ]
    if len(tables) == 1:
        return met[0], likes[0], np.zeros(len(items), bool)
    held_out = column_sizes(met[1]) > 0
    if len(both := np.flatnonzero(held_out & (column_sizes(met[0]) > 0))):
        raise FairshotError(
            f"{len(both):,} items of {tables[1].name} are also in {tables[0].name}, such as "
            f"{items.ids[int(both[0])]!r}. A holdout has only items that the scorer never trained on. "
            "Remove them, or leave out --holdout."
        )
    return met[0] + met[1], likes[0] + likes[1], held_out
