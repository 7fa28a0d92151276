import gzip

import numpy as np
import pandas as pd
import polars as pl
import pytest

from fairshot import FairshotError
from fairshot.data.interactions import read_interactions
from fairshot.io.reader import Reader

ROWS = [("u1", "007"), ("u2", "NA")]


def rows(source, **options):
    pairs = read_interactions(Reader(**options), source, "interactions").likes()
    return list(zip(*(side.ids.gather(side.codes) for side in (pairs.users, pairs.items)), strict=True))


@pytest.mark.parametrize(
    "text",
    [
        "user_id,item_id\nu1,007\nu2,NA",
        "userId\tmovieId\r\nu1\t007\r\nu2\tNA\r\n",
        "user_id,item_id\ru1,007\ru2,NA\r",
        "\ufeffOrders, March;\n;\nCustomer ID;SKU\nu1;007\n;\nu2;NA\n\n",
        "Orders, March\nuser_id,item_id\nu1,007\nu2,NA\n",
        "sep=|\nITEM|USER\n007|u1\nNA|u2\n",
        "user_id   item_id\nu1   007\nu2   NA\n",
        'user_id, item_id\n"u1", "007"\n u2 , NA\n',
        ",user_id,item_id\n0,u1,007,\n1,u2,NA,\n",
        'user_id,item_id,note\nu1,007,a 5" disk\nu2,NA,"two\nlines"\n',
        'user_id\titem_id\tname\nu1\t007\t"Weird Al" Y\nu2\tNA\tx\n',
        "user_id;item_id;rating\nu1;007;4,5\nu2;NA;1\nu3;x;0\nu4;x;-1\n",
        "user_id::item_id\nu1::007\nu2::NA\n",
        '{"userId": "u1", "sku": "007", "more": {"a": 7}}\r\n\n{"sku": "NA", "userId": "u2"}',
        gzip.compress(b"user_id,item_id\nu1,007\nu2,NA\n"),
        "user_id\titem_id\nu1\t007\nu2\tNA\n".encode("utf-16"),
        f"user_id,item_id,note\nu1,007,{'x' * 200_000}\nu2,NA,\n",
    ],
    ids=range(17),
)
def test_a_file_as_people_save_it_reads_as_the_clean_one(text, write):
    assert rows(write(text)) == ROWS


def test_frames_and_parquet_read_as_text_does(tmp_path):
    frame = pl.DataFrame(ROWS, ["user_id", "item_id"], orient="row")
    frame.write_parquet(tmp_path / "a.parquet")
    in_pandas = pd.DataFrame(ROWS, columns=frame.columns)
    for source in (frame, frame.cast(pl.Categorical), in_pandas, in_pandas.astype("category"), tmp_path / "a.parquet"):
        assert rows(source) == ROWS


def test_long_whole_ids_keep_every_digit():
    assert rows(pd.DataFrame({"user_id": np.array([2**63 + 1], np.uint64), "item_id": [2**70]})) == [
        (str(2**63 + 1), str(2**70))
    ]


def test_options_name_other_columns_and_say_what_a_like_is(write):
    path = write("who,what,grade\nu1,007,4\nu2,NA,5\nu3,x,3\n")
    assert rows(path, user_column="Who", item_column="what", rating_column="grade", min_rating=4) == ROWS


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("user_id,item_id\n", "no rows"),
        (
            "customer,sku_code\na,b\n",
            "no item column. Its columns are: customer, sku_code.\nName it with --item-column",
        ),
        ("user_id,book_id,movie_id\na,b,c\n", "more than one item column: book_id, movie_id"),
        ("user_id,item_id,item_id\na,b,c\n", "2 columns named 'item_id'"),
        ("Title\n\nuser_id,item_id\na,b\n\nc,\n", "row 6, column item_id: the item id is empty"),
        ("user_id,item_id\na,b\nc,d,e\nf,g\n", "row 3, has 3 cells"),
        ('user_id,item_id\na,b\nc,"d\ne,f\n', "row 3, cannot be read"),
        ("user_id,item_id,rating\na,b,good\n", "row 2, column rating: expected a finite number, but found 'good'"),
        ("user_id,item_id,rating\na,b,0\n", "no likes"),
        ("user_id,item_id\na,1.23457E+18\n", "row 2, column item_id: a spreadsheet has rounded"),
        ('{"user_id": "a", "item_id": "b"}\n\n{"user_id": \n', "row 3, is not JSON"),
        (b"\x1f\x8b\x08", ""),
        ("user_id,item_id\na,b\nTotal,1\n", "row 3, column user_id: 'Total' looks like a footer"),
        (b"user_id,item_id\na,caf\xe9\n", "row 2, is not UTF-8"),
        ('[{"user_id": "a", "item_id": "b"}]', "one JSON array"),
        (b"PK\x03\x04", "workbook"),
    ],
)
def test_bad_files_are_refused_with_the_place_and_the_cause(content, message, write):
    with pytest.raises(FairshotError, match=f"table.csv.*{message}"):
        rows(write(content))


def test_other_bad_sources_are_refused(write, tmp_path):
    rounded = pl.DataFrame({"user_id": [2.0**60], "item_id": [1]})
    sources = {
        "No such file": tmp_path / "absent.csv",
        "Parquet": write(b"PAR1\x15", "a.parquet"),
        "not int": 3,
        "lost digits": rounded,
    }
    for message, source in sources.items():
        with pytest.raises(FairshotError, match=message):
            rows(source)
