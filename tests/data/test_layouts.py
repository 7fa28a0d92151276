"""Other tools' layouts and column types."""

import json
import pickle
import uuid
import zipfile
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

import fairshot
from fairshot import FairshotError
from fairshot.data.catalogue import read_catalogue
from fairshot.data.ids import Vocabulary, require_shared
from fairshot.data.inputs import Sources, read_inputs
from fairshot.data.interactions import read_interactions
from fairshot.data.lists import read_lists
from fairshot.data.vectors import read_side
from fairshot.io.output import write_table
from fairshot.io.reader import Reader

RANKED = [("ann", "hat", 1), ("ann", "cap", 2), ("bo", "fez", 1)]
LISTS = {"ann": ["hat", "cap"], "bo": ["fez"], "cy": []}


def ranked(source, known=None, **options):
    lists = read_lists(Reader(**options), source, known)
    return list(
        zip(lists.users.ids.gather(lists.user_rows), lists.items.ids.gather(lists.item_rows), lists.ranks, strict=True)
    )


def pairs(source, known=None, **options):
    reader = Reader(**options)
    read = read_interactions(reader, source, "truth", known, timed=True)
    reader.finish()
    ids = (side.ids.gather(side.codes) for side in (read.users, read.items))
    return list(zip(*ids, strict=True)), read, " ".join(reader.notes)


@pytest.mark.parametrize(
    "record",
    [
        lambda user, items: {"customerId": user, "picks": items},
        lambda user, items: {"user": {"id": user}, "scores": [0.1] * len(items), "skus": items},
        lambda user, items: {"request": {"userId": user}, "itemList": [{"itemId": one, "score": 0.1} for one in items]},
        lambda user, items: {"uid": user, "top": [{"id": one, "rank": at} for at, one in enumerate(items)]},
    ],
)
def test_a_list_a_row_reads_as_a_row_an_item(record, write, tmp_path):
    records = [record(user, items) for user, items in LISTS.items()]
    pl.DataFrame(records).write_parquet(tmp_path / "lists")
    sources = write("\n".join(map(json.dumps, records))), tmp_path / "lists", pd.DataFrame(records)
    assert [ranked(source) for source in sources] == [RANKED] * 3


def test_a_list_that_pandas_wrote_into_a_cell_is_read(tmp_path):
    pd.DataFrame({"user_id": list(LISTS), "recs": list(LISTS.values())}).to_csv(tmp_path / "a.csv")
    assert ranked(tmp_path / "a.csv") == RANKED


def test_arrays_that_could_each_be_the_items_must_be_told_apart():
    source = pl.DataFrame({"user_id": ["ann"], "old": [["x"]], "new": [["y"]]})
    with pytest.raises(FairshotError, match=r"several arrays: old, new\. .*--item-column"):
        ranked(source)
    assert ranked(source, item_column="new") == [("ann", "y", 1)]


def test_an_orders_array_of_lines_brings_its_quantities(write):
    order = {"customer_id": "ann", "lines": [{"sku": "hat", "quantity": 1}, {"sku": "cap", "quantity": -1}]}
    assert pairs(write(json.dumps(order)))[1].liked.tolist() == [True, False]


@pytest.mark.parametrize("separator", [" ", "\t", ","])
def test_a_line_a_user_is_read_whatever_the_lines_lengths(separator, write):
    text = "7 301\n8 302 303 304 305 306\n9 303 301\n".replace(" ", separator)
    read, _, notes = pairs(write(text))
    assert (len(read), read[0], read[-1]) == (8, ("7", "301"), ("9", "301"))
    assert "each line as a user" in notes


def test_lines_of_one_length_are_a_users_items_only_if_the_ids_are_known(write):
    known = {"item": pl.Series(["1", "2", "3", "301", "302", "303"]), "user": pl.Series(["7", "8"])}
    assert len(pairs(write("7 301 302\n8 303 301\n"), known)[0]) == 4
    assert pairs(write("7 301 2\n8 303 1\n"), known)[1].values.tolist() == [2, 1]
    assert len(pairs(write("7,301,881250949\n8,303,\n"), known)[0]) == 2


@pytest.mark.parametrize(
    ("numbers", "asks"), [((1, 2, 1), False), ((0.9, 0.4, 2), False), ((2, 1, 1), True), ((9, 4, 7), True)]
)
def test_with_no_header_whole_scores_are_never_taken_for_ranks(numbers, asks, write):
    path = write(
        "".join(f"{user}\t{item}\t{number}\n" for (user, item, _), number in zip(RANKED, numbers, strict=True))
    )
    if asks:
        with pytest.raises(FairshotError, match="--rank-column 3 or --score-column 3"):
            ranked(path, user_column=1)
    assert ranked(path, user_column=1, score_column=3 if asks else None) == RANKED


def test_a_type_after_a_header_is_no_part_of_it(write):
    assert pairs(write("uid:token\tsku:token\tstars:float\na\tx\t2\nb\tx\t5\n"), min_rating=3)[1].liked.tolist() == [
        0,
        1,
    ]


@pytest.mark.parametrize("name", ["latin_1", "cp1252", "mac-roman", "x-mac-roman", "cp850", "utf_16_le"])
def test_an_encoding_has_pythons_names_and_the_webs(name, write):
    path = write("user_id,item_id\nu,Müsli\n".encode(name.removeprefix("x-")))
    assert pairs(path, encoding=name)[0] == pairs(path, encoding=["ascii", f"table.csv={name}"])[0] == [("u", "Müsli")]


def test_a_codec_that_is_not_for_text_is_no_encoding(write):
    with pytest.raises(FairshotError, match="no encoding named 'zlib'"):
        pairs(write("user_id,item_id\nu,a\n"), encoding="zlib")


@pytest.mark.parametrize(
    ("ours", "theirs", "hint"),
    [("0042", "42", "leading zeros"), ("P007", "P7", "leading zeros"), ("e\u0301", "\xe9", "Unicode form")],
)
def test_ids_that_only_just_fail_to_join_get_a_hint(ours, theirs, hint):
    source = pl.DataFrame({"user_id": "u", "item_id": [ours, "a"]})
    assert f"1 differ only in {hint}, such as {ours!a}" in pairs(source, {"item": pl.Series([theirs, "a"])})[2]
    assert "differ" not in pairs(source, {"item": pl.Series([ours, theirs, "b"])})[2]
    with pytest.raises(FairshotError, match=hint):
        require_shared("item", "one", pl.Series([ours]), "other", pl.Series([theirs]))


@settings(max_examples=25)
@given(st.lists(st.integers(-(2**63), 2**63 - 1) | st.integers(2**53 - 2, 2**53 + 2), min_size=2, max_size=4))
def test_ids_in_json_lines_survive_a_reader_that_has_only_floats(tmp_path_factory, ids):
    path = tmp_path_factory.getbasetemp() / "exact.jsonl"
    lists = pl.DataFrame({"user_id": ids, "item_id": 7})
    write_table([lists[:1], lists[1:]], path)
    records = [json.loads(line, parse_int=float) for line in path.read_text().splitlines()]
    assert [int(record["user_id"]) for record in records] == ids
    assert len({type(record["user_id"]) for record in records}) == 1
    assert {record["item_id"] for record in records} == {7}


def test_parquet_is_known_by_its_bytes(tmp_path, write):
    (tmp_path / "parts").mkdir()
    for name in "export.bin", "parts/000000_0":
        pl.DataFrame({"user_id": ["u"], "item_id": ["a"]}).write_parquet(tmp_path / name)
    (tmp_path / "parts" / "more.csv").write_text("user_id,item_id\nv,b\n")
    for source in tmp_path / "export.bin", write("user_id,item_id\nu,a\n", "text.parquet"), tmp_path / "parts":
        read, _, notes = pairs(source)
        assert read == [("u", "a")]
    assert "not Parquet: more.csv" in notes
    with pytest.raises(FairshotError, match="not a readable Parquet file"):
        pairs(write((tmp_path / "export.bin").read_bytes()[:-20]))


def test_a_warehouses_column_types_are_read(tmp_path):
    users = [uuid.UUID(int=2**127 + 5), uuid.UUID(int=3)]
    prices = [Decimal("1.50"), Decimal("20.00")]
    table = pa.table(
        {
            "user_id": pa.array([user.bytes for user in users], pa.uuid()),
            "item_id": pa.array([Decimal(10**18 + 1), Decimal(4)], pa.decimal128(38, 9)),
            "timestamp": pa.array([86_400_000, 129_600_000], pa.timestamp("ms", "+05:30")),
            "price": pa.array(prices, pa.decimal256(76, 38)),
            "tax": pa.array(prices, pa.decimal128(10, 2)),
        }
    )
    pq.write_table(table, tmp_path / "a.parquet")
    for source in table, tmp_path / "a.parquet":
        read, found, _ = pairs(source)
        assert read == [(str(users[0]), str(10**18 + 1)), (str(users[1]), "4")]
        assert (found.times.tolist(), found.items.integer) == ([1, 1.5], True)
        catalogue = read_catalogue(Reader(), source)
        for name in "price", "tax":
            assert catalogue.column(name, Vocabulary(catalogue.ids)).values.to_list() == [1.5, 20]
        fairshot.time_split(source, test=0.5).save(tmp_path / "split")


def test_spark_mls_vectors_are_read_dense_or_sparse(tmp_path):
    vectors = [
        {"type": 1, "size": None, "indices": None, "values": [1.0, 2.0, 3.0]},
        {"type": 0, "size": 3, "indices": [2], "values": [5.0]},
        {"type": 0, "size": 3, "indices": [], "values": []},
    ]
    pq.write_table(pa.table({"id": [*"abc"], "features": vectors}), tmp_path / "a.parquet")
    reader = Reader()
    assert read_side(reader, tmp_path / "a.parquet", reader.item).values.tolist() == [[1, 2, 3], [0, 0, 5], [0, 0, 0]]


@pytest.mark.parametrize(
    ("log", "kind"),
    [("_delta_log/0.json", "Delta Lake"), ("metadata/v1.metadata.json", "Iceberg"), (".hoodie/a", "Hudi")],
)
def test_a_table_with_a_log_of_removed_files_is_refused_by_name(log, kind, tmp_path):
    for path in tmp_path / log, tmp_path / "day=1" / "part.parquet":
        path.parent.mkdir()
        pl.DataFrame({"user_id": ["u"], "item_id": ["a"]}).write_parquet(path)
    for folder in tmp_path, tmp_path / "day=1":
        with pytest.raises(FairshotError, match=kind):
            pairs(folder)


def workbook(path, *rows):
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        for at, row in enumerate(rows):
            sheet.write_row(at, 0, row)
        sheet.write_formula(1, 2, "=A1:A9", None, "#N/A")
    return path


def test_a_long_id_in_a_number_cell_is_refused_and_one_in_a_text_cell_is_kept(tmp_path):
    rows = ["user_id", "item_id", "note", "barcode"], [str(10**17 + 1), "a", None, 10**17]
    assert pairs(workbook(tmp_path / "a.xlsx", *rows))[0] == [(str(10**17 + 1), "a")]
    with pytest.raises(FairshotError, match="row 3, column user_id: a number cell keeps 15 digits"):
        pairs(workbook(tmp_path / "a.xlsx", *rows, [10**17 + 2, "b"]))


def test_a_spill_error_is_an_empty_cell_and_is_named(tmp_path):
    source = zipfile.ZipFile(workbook(tmp_path / "a.xlsx", ["user_id", "item_id", "note"], ["u", "a"]))
    with zipfile.ZipFile(tmp_path / "spilled.xlsx", "w") as spilled:
        for member in source.namelist():
            spilled.writestr(member, source.read(member).replace(b"#N/A", b"#SPILL!"))
    read, _, notes = pairs(tmp_path / "spilled.xlsx")
    assert read == [("u", "a")]
    assert "formulas that give #SPILL!" in notes


def test_archives_of_vectors_are_refused_by_name_and_never_unpickled(tmp_path, write):
    class Trap:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    np.savez(tmp_path / "a.npz", factors=np.eye(2))
    with zipfile.ZipFile(tmp_path / "a.pth", "w") as archive:
        archive.writestr("model/data.pkl", pickle.dumps(Trap()))
    write(pickle.dumps(Trap()), "a.pkl")
    reader = Reader()
    for name, message in {
        "a.npz": r"\.npz.*\.npy.*factors",
        "a.pth": r"PyTorch.*\.npy",
        "a.pkl": r"pickle.*\.npy",
    }.items():
        with pytest.raises(FairshotError, match=message):
            read_side(reader, tmp_path / name, reader.item)
    assert not (tmp_path / "ran").exists()


def with_arrays(user_ids, item_ids, users, items):
    reader = Reader()
    sources = Sources(pl.DataFrame({"user_id": user_ids, "item_id": item_ids}), None, users, items)
    return read_inputs(reader, sources, provider=None, quality=None), " ".join(reader.notes)


def test_a_row_of_padding_is_no_item_and_moves_no_vector():
    padded = np.arange(4.0)[:, None]
    inputs, notes = with_arrays([0, 1], [1, 2], np.ones((2, 1)), padded)
    assert (inputs.data.items.ids.to_list(), inputs.vectors[1].ravel().tolist()) == (["1", "2", "3"], [1, 2, 3])
    assert "row 0 of The item vectors as padding" in notes
    assert len(with_arrays([0, 1], [0, 2], np.ones((2, 1)), padded)[0].data.items) == 4


@pytest.mark.parametrize(
    ("user_ids", "item_ids", "message"),
    [([1, 2], [0, 5], "user ids run from 1 to 2, but the 2 rows"), ([0, 5], [0, 1], "look swapped")],
)
def test_rows_that_do_not_line_up_with_the_ids_are_refused(user_ids, item_ids, message):
    with pytest.raises(FairshotError, match=message):
        with_arrays(user_ids, item_ids, np.ones((2, 1)), np.ones((6, 1)))
