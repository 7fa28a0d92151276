"""WooCommerce's export of products, in which a product and each of its variations have a row."""

from dataclasses import replace

import polars as pl

from fairshot.io.id_columns import join_ids
from fairshot.io.tables import Table


def is_products(table: Table) -> bool:
    """By its headers."""
    return all(map(table.spelled, ("ID", "Type", "SKU", "Published")))


def at_one_level(table: Table, id_column: str, sold: pl.Series | None) -> Table:
    """The products or else their variations, whichever orders name. The other level would pass for new items.

    An order has the ID of the product, but the SKU of the variation, unless the ids that were `sold` show otherwise.
    """
    if not table.spelled("Parent"):
        return table
    kinds = table.frame[table.named("Type")].cast(pl.String).fill_null("")
    variations = kinds.str.contains("variation")
    ids = table.frame[id_column].cast(pl.String)
    ordered = pl.Series(join_ids(ids, sold) >= 0) if sold is not None else ids.is_null() & False
    parents = kinds.str.contains("variable")
    by_variation = (variations & ordered).any() or (id_column == table.spelled("SKU") and not (parents & ordered).any())
    if not by_variation:
        return table.without(variations, "for variations of a product")
    return _inheriting(table).without(parents & ~ordered, "for products whose variations are the items")


def _inheriting(table: Table) -> Table:
    """A variation's empty cells are its parent's, which it names by SKU or as `id:41`."""
    frame = table.frame
    own = [table.spelled(header) or "" for header in ("Parent", "ID", "SKU")]
    parents, ids, skus = (frame[column].cast(pl.String) for column in own)
    rows = {key: row for keys in (skus, "id:" + ids) for row, key in enumerate(keys) if key}
    inherited = frame.drop(own)[parents.replace_strict(rows, default=None, return_dtype=pl.UInt32)]
    return replace(table, frame=frame.with_columns(frame[cells.name].fill_null(cells) for cells in inherited))
