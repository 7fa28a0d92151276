"""Shopify's and WooCommerce's exports, and a catalogue's choice of ids and kinds."""

import polars as pl
import pytest

from fairshot import FairshotError
from fairshot.data.catalogue import read_catalogue
from fairshot.data.ids import Vocabulary
from fairshot.data.inputs import Sources, read_inputs
from fairshot.io.reader import Reader

ORDERS = """\
Name,Email,Financial Status,Fulfillment Status,Accepts Marketing,Created at,Lineitem quantity,Lineitem sku,\
Lineitem taxable,Cancelled at,Refunded Amount
#7,eve@example.org,paid,fulfilled,yes,2025-02-01 09:00:00 +0530,1,1001,true,,0.00
#7,,,,,,2,TEA-L,false,,
#7,,,,,,1,,false,,
#8,fay@example.org,refunded,unfulfilled,no,2025-02-02 09:00:00 +0530,1,1001,true,,8.00
#8,,,,,,1,POT,true,,
#9,gus@example.org,pending,unfulfilled,no,2025-02-03 09:00:00 +0530,1,POT,true,2025-02-04 10:00:00 +0530,0.00
#10,,paid,fulfilled,no,2025-02-05 09:00:00 +0530,1,POT,true,,0.00
#11,gus@example.org,partially_refunded,fulfilled,no,2025-02-06 09:00:00 +0530,1,TEA-L,true,,1.00
"""
PRODUCTS = """\
{},Title,Vendor,Option1 Value,{},Image Src,Status
tea,Green tea,Leafy,Small,'1001,a.png,active
tea,,,Large,TEA-L,b.png,
tea,,,,,c.png,
pot,Iron pot,Forge,Default Title,POT,d.png,active
cup,Cup,Forge,Red,CUP-R,e.png,draft
cup,,,Blue,CUP-B,,
"""
WOO = """\
ID,Type,SKU,Name,Published,In stock?,Categories,Parent
40,variable,TEE,Tee,1,1,Tops,
41,variation,TEE-S,Tee - S,1,1,,id:40
42,variation,TEE-L,Tee - L,1,0,,TEE
43,simple,,Badge,1,1,Pins,
44,simple,BAG,Bag,1,1,Bags,
45,simple,HAT,Hat,-1,1,Hats,
"""


def fit_inputs(reader, *sources):
    return read_inputs(reader, Sources(*sources), provider=None, quality=None)


@pytest.mark.parametrize("headers", [("Handle", "Variant SKU"), ("URL handle", "SKU")])
def test_shopifys_exports_are_read_as_they_are(headers, write):
    reader = Reader()
    inputs = fit_inputs(reader, write(ORDERS, "o.csv"), write(PRODUCTS.format(*headers), "p.csv"))
    data = inputs.data
    assert data.items.ids.to_list() == ["1001", "POT", "TEA-L"]
    assert data.users.ids.to_list() == ["eve@example.org", "fay@example.org", "gus@example.org"]
    assert data.likes.toarray().tolist() == [[1, 0, 1], [0, 0, 0], [0, 0, 1]]
    assert [column.name for column in inputs.columns] == ["Option1 Value", "Title", "Vendor"]
    assert inputs.columns[2].values.to_list() == [["leafy"], ["forge"], ["leafy"]]
    notes = " ".join(reader.notes)
    for part in "1 row with no customer", "1 row with nothing in Lineitem sku", "2 rows that Status says", "Image Src":
        assert part in notes


def test_a_financial_status_that_is_not_known_stops_the_run(write):
    with pytest.raises(FairshotError, match=r"Financial Status has the values .*disputed"):
        fit_inputs(Reader(), write(ORDERS.replace("pending", "disputed")))


def test_a_column_that_is_not_shopifys_own_is_judged_as_any_other(write):
    orders = pl.read_csv(write(ORDERS), infer_schema=False).with_columns(sent_back=pl.int_range(pl.len()) % 2)
    with pytest.raises(FairshotError, match="sent_back has the values 0, 1"):
        fit_inputs(Reader(), orders)


def test_a_draft_that_has_a_vector_is_retired(write):
    users = pl.DataFrame({"user_id": ["eve@example.org"], "x": [1.0]})
    items = pl.DataFrame({"item_id": ["1001", "CUP-R", "POT"], "x": [1.0, 2.0, 3.0]})
    products = write(PRODUCTS.format("Handle", "Variant SKU"), "p.csv")
    data = fit_inputs(Reader(), write(ORDERS), products, users, items).data
    assert data.items.ids.filter(data.facts["retired"]).to_list() == ["CUP-R"]


@pytest.mark.parametrize(
    ("sold", "column", "items", "categories"),
    [
        (["40"], "ID", ["40", "43", "44"], ["Tops", "Pins", "Bags"]),
        (["41"], "ID", ["41", "42", "43", "44"], ["Tops", "Tops", "Pins", "Bags"]),
        (["BAG"], "SKU", ["BAG", "TEE-L", "TEE-S"], ["Bags", "Tops", "Tops"]),
    ],
)
def test_woocommerces_items_are_at_the_level_that_the_orders_name(sold, column, items, categories, write):
    reader = Reader()
    catalogue = read_catalogue(reader, write(WOO), pl.Series(sold))
    assert (catalogue.id_column, catalogue.ids.to_list()) == (column, items)
    assert catalogue.table.frame["Categories"].to_list() == categories
    assert reader.notes[0].startswith(f"Joined {catalogue.name} on {column}")
    later = Reader()
    later.recall(reader.remembered)
    assert read_catalogue(later, write(WOO), pl.Series(["unknown"])).id_column == column


def test_two_id_columns_that_fit_equally_well_are_not_guessed_between(write):
    products = write("id,sku,colour\n1,2,red\n2,1,blue\n", "products.csv")
    orders = write("user_id,sku\na,1\nb,2\n")
    with pytest.raises(FairshotError, match=r"could be in sku or id\. Each has 2 of the 2 .*--item-column items="):
        fit_inputs(Reader(), orders, products)
    for choice in "products.csv=id", f"{products}=id", "items=id", {products: "id"}, {"items": "ID"}:
        colours = fit_inputs(Reader(item_column=choice), orders, products).columns[0]
        assert colours.values.to_list() == [["red"], ["blue"]]
    with pytest.raises(FairshotError, match=r"products\.csv has no column named 'code'"):
        fit_inputs(Reader(item_column="products.csv=code"), orders, products)


def test_the_user_can_set_a_columns_kind():
    items = pl.DataFrame({"item_id": [*"abc"], "zip": ["01067", "01067", "10115"], "tags": ["x;y", "z", "w"]})

    def columns(kinds):
        catalogue = read_catalogue(Reader(column_kind=kinds), items)
        return [catalogue.column(name, Vocabulary(catalogue.ids)) for name in ("zip", "tags")]

    assert [column.kind for column in columns(None)] == ["number", "text"]
    codes, tags = columns({"zip": "category", "Tags": "list"})
    assert (codes.values.to_list()[0], tags.values.to_list()[0]) == (["01067"], ["x", "y"])
    refused = {"tags=number": "row 1, column tags: expected a number", "zip=categry": "category", "zip": "COLUMN=KIND"}
    for kinds, message in refused.items():
        with pytest.raises(FairshotError, match=message):
            columns(kinds)
