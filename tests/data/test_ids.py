import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairshot.data.ids import Vocabulary
from fairshot.data.lists import read_lists
from fairshot.io.id_columns import Coded
from fairshot.io.output import write_table
from fairshot.io.reader import Reader

TEXT = st.text(min_size=1, max_size=6) | st.text("='+-@(|1.0,\"\n:", min_size=1, max_size=6)
IDS = TEXT.filter(lambda id_: id_ == id_.strip())


@pytest.mark.parametrize(
    ("known", "asked", "rows"),
    [
        (["4100", "4101"], ["4101.0", "9.0"], [1, -1]),
        (["4100.0", "4101.0"], ["4101", "x"], [1, -1]),
        (["007", "07", "7"], ["7", "007", "0007"], [2, 0, -1]),
        (["1", "1.0", "1.1"], ["1.0", "1.10", "1"], [1, -1, 0]),
        (["1", "2"], ["1.0", "1"], [-1, 0]),
        (["1.0", "2"], ["2.0", "1"], [1, 0]),
    ],
)
def test_ids_join_as_text_but_for_whole_numbers_saved_as_floats(known, asked, rows):
    assert Vocabulary.of(pl.Series(known)).rows(pl.Series(asked)).tolist() == rows


def test_the_first_column_decides_the_spelling():
    assert Vocabulary.of(pl.Series(["2.0", "1.0"]), pl.Series(["3", "2"])).ids.to_list() == ["1.0", "2.0", "3"]


@pytest.mark.parametrize("suffix", ["csv", "tsv", "csv.gz", "jsonl", "parquet", "xlsx"])
@given(ids=st.lists(IDS, min_size=1, unique=True))
def test_any_ids_survive_a_round_trip(suffix, ids, tmp_path_factory):
    path = tmp_path_factory.getbasetemp() / f"lists.{suffix}"
    lists = pl.DataFrame({"user_id": ids, "item_id": ids[::-1], "rank": 1})
    write_table([lists[:1], lists[1:]], path)
    read = read_lists(Reader(), path)
    assert read.users.ids.gather(read.user_rows).to_list() == ids
    assert read.items.ids.gather(read.item_rows).to_list() == ids[::-1]


@given(
    st.lists(st.lists(IDS, min_size=1), min_size=1) | st.lists(st.lists(st.integers(-9, 99), min_size=1), min_size=1)
)
def test_a_column_in_any_chunks_is_coded_by_its_sorted_ids(chunks):
    cells = pl.concat([pl.Series(chunk) for chunk in chunks], rechunk=False)
    coded = Coded.of(cells)
    assert coded.ids.to_list() == cells.cast(pl.String).unique().sort().to_list()
    assert coded.ids.gather(coded.codes).to_list() == cells.cast(pl.String).to_list()
