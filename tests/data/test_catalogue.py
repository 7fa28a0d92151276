import numpy as np
import polars as pl
import pytest

from fairshot import FairshotError
from fairshot.data.catalogue import read_catalogue
from fairshot.data.ids import Vocabulary
from fairshot.io.reader import Reader

ROWS = range(40)


def column(name, values):
    catalogue = read_catalogue(Reader(), pl.DataFrame({"id": [f"{row:02}" for row in ROWS], name: values}))
    return catalogue.column(name, Vocabulary.of(catalogue.ids))


@pytest.mark.parametrize(
    ("name", "cell", "kind", "second"),
    [
        (
            "plot",
            lambda row: f"A tale, told {row} ways, of woe {row * 99}",
            "text",
            ["tale", "told", "ways", "of", "woe", "99"],
        ),
        ("title", lambda row: f"東京{chr(0x4E00 + row)}", "text", ["東", "京", "丁"]),
        ("brand", lambda row: ["Acme Inc", "ACME Inc.", "Zed"][row % 3], "category", ["acme inc"]),
        ("genres", lambda row: ["Drama", "Sci-Fi|Drama"][row % 2], "list", ["sci-fi", "drama"]),
        ("cast", lambda row: f"Ann Lee, Bo {row % 5}", "list", ["ann lee", "bo 1"]),
        ("tags", lambda row: f"['a', 'b{row % 2}']", "list", ["a", "b1"]),
        ("tags", lambda row: ["A", f"b{row % 2}"], "list", ["a", "b1"]),
        ("price", lambda row: "n/a" if row == 5 else f"{row},5", "number", 1.5),
        ("added", lambda row: f"{row % 28 + 1}/01/1970", "date", 1),
        ("seller_id", lambda row: row % 4, "category", ["1"]),
        ("workId", lambda row: row, "identifier", 1),
        ("code", lambda row: f"X{row}Z", "identifier", "X1Z"),
        ("image", lambda row: f"https://example.com/{row % 2}.png", "identifier", "https://example.com/1.png"),
        ("notes", lambda row: None, "empty", None),
    ],
)
def test_each_kind_of_column_is_told_apart(name, cell, kind, second):
    read = column(name, [cell(row) for row in ROWS])
    assert (read.kind, read.values.to_list()[1]) == (kind, second)


def test_an_ambiguous_date_names_its_cell(write):
    catalogue = read_catalogue(Reader(), write("item_id,added\nb,01/02/2024\na,03/03/2024\n"))
    with pytest.raises(FairshotError, match=r"row 2, column added: in '01/02/2024', day and month"):
        catalogue.column("added", Vocabulary.of(catalogue.ids))


def test_a_repeated_row_is_merged_but_a_conflict_is_refused(write):
    assert read_catalogue(Reader(), write("item_id,x\nb,1\na,2\nb,1\n")).ids.to_list() == ["a", "b"]
    with pytest.raises(FairshotError, match="row 4, column item_id: 'b' has a different row above"):
        read_catalogue(Reader(), write("item_id,x\nb,1\na,2\nb,3\n"))


def test_a_value_that_looks_like_a_header_is_not_taken_for_one(write):
    with pytest.raises(FairshotError, match="no item column"):
        read_catalogue(Reader(), write("code,kind\nx1,book\nx2,film\n"))


def test_items_outside_the_catalogue_have_no_value():
    catalogue = read_catalogue(Reader(), pl.DataFrame({"id": ["b", "c"], "size": np.array([1, 2])}))
    assert catalogue.column("size", Vocabulary(pl.Series(["a", "c"]))).values.to_list() == [None, 2]
