import re
import zipfile

import polars as pl
import pytest

from fairshot import FairshotError
from fairshot.data.lists import read_lists
from fairshot.io.output import write_table
from fairshot.io.reader import Reader


@pytest.mark.parametrize(
    "text", ["rank\nu,a,2\nu,b,1\nv,a,1", "rank\nu,a,1\nu,b,0\nv,a,0", "score\nu,a,.1\nu,b,.9\nv,a,-5"]
)
def test_ranks_come_from_a_column_and_start_at_one(text, write):
    assert read_lists(Reader(), write(f"user_id,item_id,{text}")).ranks.tolist() == [2, 1, 1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("u,a,1\nu,b,1", "row 3, column rank: the list of 'u' already has this rank"),
        ("u,a,1\nu,a,2", "row 3, column item_id: the list of 'u' already has this item"),
        ("u,a,1.5", "row 2, column rank: a rank must be a whole number"),
        ("u,a,1\nv,a,0", "row 3, column rank: this list starts at rank 0"),
    ],
)
def test_lists_that_would_inflate_a_figure_are_refused(text, message, write):
    with pytest.raises(FairshotError, match=message):
        read_lists(Reader(), write(f"user_id,item_id,rank\n{text}"))


@pytest.mark.parametrize("name", ["lists.csv", "lists.parquet", "lists.xlsx", "lists.jsonl.gz"])
def test_a_failed_write_leaves_the_old_file_and_nothing_else(name, write):
    def blocks():
        yield pl.DataFrame({"user_id": ["u"]})
        raise OSError(28, "No space left on device")

    path = write("old", name)
    with pytest.raises(FairshotError, match=f"Cannot write .*{name}: No space left"):
        write_table(blocks(), path)
    assert path.read_text() == "old"
    assert list(path.parent.iterdir()) == [path]


def test_no_spreadsheet_runs_an_id(tmp_path):
    ids = ["=1+1", "@SUM(A1)", "-2+3|cmd", "{=1}", "-5", "@ann", "+4412", "http://a.example"]
    lists = pl.DataFrame({"user_id": ids, "item_id": 2**60 + 1, "rank": 1})
    assert "apostrophe" in write_table([lists], tmp_path / "a.csv")[0]
    assert pl.read_csv(tmp_path / "a.csv")["user_id"].to_list() == ["'" + id_ for id_ in ids[:3]] + ids[3:]
    assert write_table([lists], tmp_path / "a.xlsx") == []
    sheet = zipfile.ZipFile(tmp_path / "a.xlsx").read("xl/worksheets/sheet1.xml").decode()
    assert "<t>=1+1</t>" in sheet
    assert f"<t>{2**60 + 1}</t>" in sheet
    assert not re.search("<f[ >]|hyperlink", sheet)
