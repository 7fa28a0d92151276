"""Which rows of a catalogue are items, and which of its columns has their ids."""

import re
import shlex
from dataclasses import dataclass, replace

import polars as pl

from fairshot.data.ids import unjoined
from fairshot.errors import FairshotError
from fairshot.io.cells import NO, as_labels
from fairshot.io.headers import ITEM, plain
from fairshot.io.id_columns import join_ids
from fairshot.io.layouts import shopify, woocommerce
from fairshot.io.reader import Reader, Source
from fairshot.io.tables import Table

_NOT_ON_SALE = NO | {"-1", "draft", "archived", "unlisted", "private"}
# The columns of Shopify's and WooCommerce's exports that run the shop, and say nothing of who would like a product.
_ADMINISTRATIVE = re.compile(
    r"image|inventory|stock|fulfil|shipping|tax|barcode|published|status|^seo|handle|weight|grams|^cost|^included"
    r"|visib|featured|backorder|individually|reviews|purchasenote|download|parent|position|sells$|datesale|global$"
    r"|button|url$|^(option|attribute)\dname$|linkedto$"
)


@dataclass(frozen=True)
class CatalogueRows:
    """A catalogue as it was read, and the columns that could be its ids, such as `ID` and `SKU`."""

    table: Table
    id_columns: list[str]

    @classmethod
    def read(cls, reader: Reader, source: Source) -> CatalogueRows:
        role = reader.item.or_bare_id()
        table = reader.read(source, "items", role)
        first = table.find(role)
        assert first
        if plain(first) in map(plain, (ITEM.header, *table.chosen[ITEM.name])):
            return cls(table, [first])
        spellings = {spelling for tier in role.spellings if ITEM.name not in tier for spelling in tier}
        others = [column for column in table.frame.columns if plain(column) in spellings and column != first]
        rivals = [
            column
            for column in others
            if column not in table.ignored and table.frame[column].count() and not table.frame[column].dtype.is_nested()
        ]
        rivals = [column for column in rivals if not table.frame[column].equals(table.frame[first])]
        return cls(table, rivals if rivals and not table.frame[first].count() else [first, *rivals])

    @property
    def ids(self) -> pl.Series:
        """All that could be ids, to check a table with no header by."""
        return pl.concat(map(self._ids, self.id_columns))

    def _ids(self, column: str) -> pl.Series:
        cells = self.table.frame[column]
        return pl.Series(dtype=pl.String) if cells.dtype.is_nested() else cells.cast(pl.String).drop_nulls().unique()

    @property
    def of_a_shop(self) -> bool:
        return bool(shopify.product_key(self.table)) or woocommerce.is_products(self.table)

    def administrative(self) -> frozenset[str]:
        """The columns that are no content."""
        columns = self.table.frame.columns if self.of_a_shop else []
        return frozenset(column for column in columns if _ADMINISTRATIVE.search(plain(column)))

    def items(self, reader: Reader, known: pl.Series | None) -> tuple[Table, pl.Series]:
        """The rows that are items, and the ids of those not on sale. Ids that are `known` choose the id column."""
        known = None if known is None else known.unique()
        column = self.id_columns[0] if len(self.id_columns) == 1 else self._best_column(known)
        if len(self.id_columns) > 1:
            reader.remember(self.table.scope, "item_column", [column])
        table = replace(self.table, chosen={**self.table.chosen, ITEM.name: (column,)})
        if len(self.id_columns) == 1:
            table.note_ids(reader.item.or_bare_id())
        if not self.of_a_shop:
            return table, pl.Series(dtype=pl.String)
        if woocommerce.is_products(table):
            table = woocommerce.at_one_level(table, column, known)
        table = table.without(table.empty(ITEM), f"with no {column}, such as those of further images")
        everything = table.ids(ITEM)
        for header in "Status", "Published", "Published on online store":
            if (status := table.spelled(header)) and status not in table.ignored:
                hidden = as_labels(table.frame[table.use(status, "whether it is on sale")]).is_in(_NOT_ON_SALE)
                table = table.without(hidden, f"that {status} says are not on sale")
        table = table.without(~table.frame[column].is_first_distinct(), f"with the {column} of an earlier row")
        if table.frame.is_empty():
            raise FairshotError(
                f"{table.name} has no product that is on sale and has a {column}. Name another id with --item-column, "
                "or keep drafts with --ignore-column Status or --ignore-column Published."
            )
        return table, unjoined(everything.unique(), table.ids(ITEM))

    def _best_column(self, known: pl.Series | None) -> str:
        name = self.table.name
        found = {
            column: 0 if known is None else int((join_ids(known, self._ids(column)) >= 0).sum())
            for column in self.id_columns
        }
        best, *others = sorted(found, key=lambda column: -found[column])
        if tied := [column for column in others if found[column] == found[best]]:
            evidence = "" if known is None else f" Each has {found[best]:,} of the {len(known):,} item ids in use."
            raise FairshotError(
                f"The item ids of {name} could be in {' or '.join([best, *tied])}.{evidence} "
                f"Choose, as in --item-column items={shlex.quote(best)}."
            )
        assert known is not None
        rest = ", ".join(f"{column} has {found[column]:,}" for column in others)
        self.table.notes.append(
            f"Joined {name} on {best}, which has {found[best]:,} of the {len(known):,} item ids in use; {rest}."
        )
        return best
