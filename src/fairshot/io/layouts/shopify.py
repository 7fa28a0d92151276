"""Shopify's exports. An order or a product has several rows, and only the first has all its cells."""

import re
from dataclasses import replace

import polars as pl

from fairshot.io.headers import plain
from fairshot.io.tables import Table

# An order's financial status. A partial refund does not say which line it was for.
KEPT = frozenset(("paid", "partially_paid", "partially_refunded", "authorized", "pending", ""))
UNDONE = frozenset(("refunded", "voided", "expired"))
# Its own columns that have flags, statuses or amounts, and yet do not say whether a line was bought and kept.
OTHER_COLUMNS = re.compile(
    r"lineitem|fulfil|accepts|billing|shipping|payment|discount|tax|duties|refundedamount|amountrefunded|outstanding"
    r"|total|subtotal|currency|notes?|tags|source|risk|employee|location|device|vendor"
)


def order_key(table: Table) -> str | None:
    """The column that names each line's order, if this is an export of orders."""
    return table.spelled("Name", "Order ID") if table.spelled("Lineitem sku") else None


def product_key(table: Table) -> str | None:
    """The column that names each row's product, if this is an export of products."""
    has_variants = table.spelled("Variant SKU") or (table.spelled("SKU") and table.spelled("Option1 value"))
    return table.spelled("Handle", "URL handle") if has_variants else None


def order_lines(table: Table) -> Table:
    """Each line of an export of orders with the cells of its order. Any other table as it is."""
    if not (key := order_key(table)) or not (sku := table.spelled("Lineitem sku")):
        return table
    table.notes.append(f"Read {table.name} as Shopify's orders: a line's empty cells are those of its order ({key}).")
    shared = [column for column in table.frame.columns if not plain(column).startswith("lineitem")]
    return _filled(table, table.use(key, "order"), shared, sku)


def product_rows(table: Table) -> Table:
    """Each row of an export of products with the cells of its product. Any other table as it is."""
    if not (key := product_key(table)):
        return table
    table.notes.append(
        f"Read {table.name} as Shopify's products: a row's empty cells are those of its product ({key})."
    )
    sku = table.spelled("Variant SKU", "SKU")
    assert sku
    return _filled(table, table.use(key, "product"), [column for column in table.frame.columns if column != sku], sku)


def _filled(table: Table, key: str, shared: list[str], sku: str) -> Table:
    first = pl.when(pl.col(key).is_not_null()).then
    frame = table.frame.with_columns(
        pl.col(column).fill_null(first(pl.col(column).first().over(key))) for column in shared
    )
    if frame[sku].dtype == pl.String:  # Shopify keeps spreadsheets from taking a SKU for a number by an apostrophe.
        frame = frame.with_columns(pl.col(sku).str.replace(r"^'(\d)", "${1}"))
    return replace(table, frame=frame)
