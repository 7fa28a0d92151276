"""Who answers for each item: sellers, authors or brands."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy import sparse

from fairshot.arrays import Sparse
from fairshot.data.ids import Vocabulary


def with_blanks_as_null(names: pl.Series) -> pl.Series:
    """A blank cell is read as an empty list, which would leave its item with no row once the lists are exploded."""
    filled = names.list.filter(pl.element().str.strip_chars() != "")
    return pl.select(pl.when(filled.list.len() > 0).then(filled)).to_series()


@dataclass(frozen=True)
class Providers:
    """`shares` is providers × items. An item divides equally among its providers, and with none it stands alone."""

    keys: pl.Series
    names: pl.Series
    shares: Sparse

    @classmethod
    def of(cls, labels: pl.Series, items: Vocabulary) -> Providers:
        """From a list of names for each item. Names that differ in case or spacing alone are one provider's."""
        name = pl.col("name")
        members = (
            pl.DataFrame({"name": with_blanks_as_null(labels), "id": items.ids})
            .with_row_index("item")
            .explode("name")
            .with_columns(
                key=name.str.normalize("NFKC")
                .str.to_lowercase()
                .str.replace_all(r"\s+", " ")
                .fill_null("\n" + pl.col("id")),
                name=name.fill_null("(item " + pl.col("id") + ")"),
            )
            .sort("key", "name", "item")
            .unique(["key", "item"], keep="first", maintain_order=True)
        )
        provider_rows = members["key"].rle_id().to_numpy()
        item_rows = members["item"].to_numpy()
        keys, names = members.unique("key", keep="first", maintain_order=True).select("key", "name")
        parts = 1 / np.bincount(item_rows)[item_rows]
        return cls(keys, names, sparse.csr_array((parts, (provider_rows, item_rows)), shape=(len(names), len(items))))
