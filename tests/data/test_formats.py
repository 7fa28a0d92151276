"""Workbooks, folders, files with no header, encodings and limits."""

import gzip
import zipfile

import numpy as np
import polars as pl
import pytest
import xlsxwriter

import fairshot
from fairshot import FairshotError
from fairshot.data.catalogue import read_catalogue
from fairshot.data.interactions import read_interactions
from fairshot.io.reader import Reader


def rows(source, known=None, **options):
    reader = Reader(**options)
    pairs = read_interactions(reader, source, "interactions", known and {"item": pl.Series(known).cast(str)})
    reader.finish()
    return list(zip(*(side.ids.gather(side.codes) for side in (pairs.users, pairs.items)), pairs.values, strict=True))


def workbook(path, **sheets):
    with xlsxwriter.Workbook(path) as book:
        for name, cells in sheets.items():
            sheet = book.add_worksheet(name)
            for at, row in enumerate(cells):
                sheet.write_row(at, 0, row)
    return path


def test_one_workbook_can_hold_both_tables(tmp_path):
    orders = [["Orders, March"], [], ["Customer ID", "SKU", "Stars"], [41, "007", 4.5], [], [123456789012345, 7, 1]]
    path = workbook(tmp_path / "shop.xlsx", notes=[["Read me"]], orders=orders, stock=[["SKU", "Name"], ["007", "Hat"]])
    assert rows(path) == [("41", "007", 4.5), ("123456789012345", "7", 1)]
    assert read_catalogue(Reader(), path).table.frame.rows() == [("007", "Hat")]
    with pytest.raises(FairshotError, match="row 6, column Stars"):
        rows(workbook(tmp_path / "bad.xlsx", orders=[*orders[:-1], [1, 2, "many"]]))
    with pytest.raises(FairshotError, match=r"several sheets.*march, april"):
        rows(workbook(tmp_path / "two.xlsx", march=orders, april=orders))


def test_a_partitioned_folder_reads_as_one_table(tmp_path):
    for folder, user in (("item_id=007", "u"), ("item_id=a%2Fb", "v"), ("_temporary", "w")):
        (tmp_path / folder).mkdir()
        pl.DataFrame({"user_id": [user]}).write_parquet(tmp_path / folder / "part-0.parquet")
    (tmp_path / "_SUCCESS").touch()
    assert rows(tmp_path) == [("u", "007", 1), ("v", "a/b", 1)]


def test_numbers_in_json_keep_every_digit(write):
    assert rows(write(f'{{"user_id": {2**70 + 1}, "item_id": 1.10}}')) == [(str(2**70 + 1), "1.10", 1)]


@pytest.mark.parametrize(
    "text",
    ["u1\tb1\t4\t881250949\nu2\tb2\t2\t881250950", "b1::u1::4\nb2::u2::2", "b1,u1,978300760,4\nb2,u2,978300761,2"],
)
def test_with_no_header_the_catalogue_says_which_column_is_the_item(text, write):
    assert rows(write(text), ["b1", "b2", "b3"]) == [("u1", "b1", 4), ("u2", "b2", 2)]


def test_with_no_header_and_nothing_to_settle_it_the_user_is_asked(write):
    path = write("1,2,5\n2,1,3\n")
    for known in (None, [1, 2], ["x"]):
        with pytest.raises(FairshotError, match=r"no header.*1, 2, 5.\n.*--user-column 1 --item-column 2"):
            rows(path, known)
    assert rows(path, item_column="1") == rows(path, user_column=2, item_column=1) == [("2", "1", 5), ("1", "2", 3)]
    read = fairshot.fit(path, user_column=1).summary.read
    assert read[0].endswith("has no header. Took column 1 as the user, column 2 as the item, column 3 as the rating.")


@pytest.mark.parametrize("text", ["who,what\nann,hat\nbo,cap", "a,b\n1,2\n3,4", "name,0,1\nann,.5,.2\nbo,.1,.3"])
def test_an_unknown_header_is_not_taken_for_data(text, write):
    with pytest.raises(FairshotError, match="has no user column"):
        rows(write(text))


def test_another_encoding_is_named_and_never_guessed(write):
    path = write("user_id,item_id\nu,café\n".encode("cp1252"))
    with pytest.raises(FairshotError, match="--encoding windows-1252"):
        rows(path)
    assert rows(path, encoding="windows-1252") == [("u", "café", 1)]


def zipped(path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/worksheets/sheet1.xml", bytes(2**27 + 1))
    return path


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (
            lambda write: write(f"user_id,item_id,note\nu,a,{'x' * (2**20 + 1)}\n"),
            "row 2, column note: a cell may have",
        ),
        (lambda write: write(f"user_id,item_id\nu,a\nv,{'x' * 2**25}"), "row 3, is longer than the limit"),
        (
            lambda write: write("user_id,item_id," + ",".join(f"c{at}" for at in range(2**14))),
            "more than 16,384 columns",
        ),
        (lambda write: write(gzip.compress(b"u,a\n" * 2**21) * 20), "unpacks to over 200 times"),
        (lambda write: zipped(write("", "a.xlsx")), "unpacks to over 200 times"),
    ],
)
def test_input_past_a_limit_is_refused(source, message, write):
    with pytest.raises(FairshotError, match=message):
        rows(source(write))


def test_vectors_past_the_limit_are_refused():
    with pytest.raises(FairshotError, match="8,193 wide"):
        fairshot.top_k(np.ones((1, 8193)), np.ones((1, 8193)))
