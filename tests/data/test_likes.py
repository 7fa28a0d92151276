"""What counts as a like in an export, and the rule that no column changes that in silence."""

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fairshot
from fairshot import FairshotError
from fairshot.data.inputs import Sources, read_inputs
from fairshot.data.interactions import read_feedback, read_interactions
from fairshot.data.lists import read_lists
from fairshot.data.timeline import TimeOptions
from fairshot.io.reader import Reader

PAIRS = {"customer": ["ann", "ann", "bo", "cy"], "sku": ["hat", "cap", "hat", "fez"]}
ALL = ["ann cap", "ann hat", "bo hat", "cy fez"]


def read(source, **options):
    """The liked pairs, and the notes."""
    reader = Reader(**options)
    pairs = read_interactions(reader, source, "truth").likes()
    reader.finish()
    users, items = (side.ids.gather(side.codes) for side in (pairs.users, pairs.items))
    return sorted(set(users + " " + items)), " ".join(reader.notes)


def table(**columns):
    return pl.DataFrame(PAIRS | columns)


@pytest.mark.parametrize("header", ["Clicked", "label"])
@pytest.mark.parametrize("cells", [[1, 0, 0, 1], ["1.0", "0.0", "0", "1"], [True, False, False, True], [*"YnNy"]])
def test_a_certain_flag_is_used_and_named(header, cells):
    likes, notes = read(table(**{header: cells}))
    assert likes == ["ann hat", "cy fez"]
    assert f"whose {header} is" in notes


@pytest.mark.parametrize(
    ("header", "cells", "options"),
    [
        ("sent_back", [0, 1, 1, 0], {"like": 0}),
        ("sent_back", [None, "TRUE", "TRUE", None], {"like": "no"}),
        ("clicked", [1, None, 0, 1], {"like": "true"}),
        ("what", ["Buy", "pv", "pv", "Buy"], {"like": "buy"}),
        ("behavior_type", [4, 1, 1, 3], {"like": [3, 4]}),
        ("Order Status", ["wc-completed", "wc-failed", "wc-refunded", "wc-completed"], {"like": "wc-completed"}),
        ("returned_at", [None, "2024-05-01", "2024-05-09", None], {"like": ""}),
        ("refund_amount", [0.0, 9.5, 3.0, None], {"like": 0}),
        ("Menge", [2, -1, -3, 1], {"quantity_column": "Menge"}),
        ("net_total", ["9.50", "(4.00)", "-2.25", "1.00"], {"quantity_column": "net_total"}),
        ("relevance", [3, 0, 0, 2], {"rating_column": "relevance"}),
    ],
)
def test_an_uncertain_column_stops_the_run_until_it_is_used_or_left_out(header, cells, options):
    source = table(**{header: cells})
    option = "--" + next(iter(options)).replace("_", "-")
    with pytest.raises(FairshotError, match=f"(?s){header} has.*{option}.*--ignore-column"):
        read(source)
    assert read(source, **options, **{"event_column": header} if "like" in options else {})[0] == ["ann hat", "cy fez"]
    likes, notes = read(source, ignore_column=header)
    assert likes == ALL
    assert f"not used: {header}." in notes


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("country", ["FR", "FR", "DE", "PL"]),
        ("device_type", ["phone", "desk", "phone", "phone"]),
        ("longitude", [-3.7, -3.7, 13.4, 21.0]),
        ("event_date", [20240901, 20240901, 20240902, 20240903]),
        ("transaction", ["t1", "t1", "t2", "t3"]),
        ("session_id", [-81, -81, 7, 9]),
        ("event", ["purchase"] * 4),
        ("refunded", [0] * 4),
    ],
)
def test_a_column_that_cannot_change_a_like_is_named_and_stops_nothing(header, cells):
    likes, notes = read(table(**{header: cells}))
    assert likes == ALL
    assert f"not used: {header}." in notes


def test_events_in_any_language_show_by_following_one_another_in_a_pair():
    log = pl.DataFrame({"user": [*"aabb"], "item": [*"xxyz"], "krok": ["odslona", "zakup", "odslona", "odslona"]})
    with pytest.raises(FairshotError, match="krok has the values odslona, zakup"):
        read(log)
    assert read(log, like="zakup")[0] == ["a x"]


def test_a_log_of_impressions_alone_is_not_taken_for_likes():
    with pytest.raises(FairshotError, match="event has the values impression"):
        read(table(event=["impression"] * 4))


def test_each_of_several_event_columns_has_its_own_values():
    source = table(bought=[1, 1, 0, 1], refunded=[0, 1, 0, 0])
    with pytest.raises(FairshotError, match=r"(?s)--like bought=VALUE.*--like refunded=VALUE"):
        read(source)
    assert read(source, event_column=["bought", "refunded"], like=["bought=1", "refunded=0"])[0] == [
        "ann hat",
        "cy fez",
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"event_column": "event"}, "Say with --like .* It has: buy, view"),
        ({"event_column": "event", "like": ["buy", "cart"]}, "No row .* 'cart' of --like: event has buy, view"),
        ({"event_column": "event", "like": "bye"}, "No row .* 'bye'"),
        ({"ignore_column": "event", "like": "buy"}, "--like buy fits no one column"),
        ({"ignore_column": "event", "min_rating": 4}, "--min-rating needs ratings"),
        ({"ignore_column": ["event", "evnt"]}, "No input has a column named 'evnt'"),
        ({"ignore_column": "event", "item_column": "other.csv=sku"}, "No input is named 'other.csv'"),
    ],
)
def test_an_option_that_would_do_nothing_is_refused(options, message):
    with pytest.raises(FairshotError, match=message):
        read(table(event=["buy", "view", "view", "buy"]), **options)


def test_naming_another_event_column_does_not_make_likes_of_rows_that_were_not_clicked():
    assert read(table(clicked=[1, 0, 1, 1], refunded=[0, 0, 1, 0]), event_column="refunded", like=0)[0] == [
        "ann hat",
        "cy fez",
    ]


def test_two_files_can_each_have_their_own_events():
    reader = Reader(event_column={"interactions": "step", "holdout": "act"}, like={"interactions": 2, "holdout": "buy"})
    first = read_interactions(reader, table(step=[1, 2, 2, 1]), "interactions")
    second = read_interactions(reader, table(act=["buy", "pv", "pv", "pv"]), "holdout")
    reader.finish()
    assert (first.liked.tolist(), second.liked.tolist()) == ([False, True, True, False], [True, False, False, False])


def test_rows_with_no_item_are_left_out_only_if_they_are_no_likes():
    log = pl.DataFrame({"user_id": ["a", "a"], "item_id": [None, "x"], "event": ["page_view", "purchase"]})
    likes, notes = read(log, like="purchase")
    assert likes == ["a x"]
    assert "1 row with nothing in item_id (row 1)" in notes
    with pytest.raises(FairshotError, match="row 1, column item_id: the item id is empty"):
        read(log, like="page_view")


@given(st.lists(st.tuples(st.sampled_from("ab"), st.sampled_from("xyz"), st.integers(-3, 3)), max_size=12))
def test_a_pair_is_a_like_if_its_quantities_sum_to_more_than_nothing(rows):
    orders = pl.DataFrame([*rows, ("c", "x", 1)], ["user_id", "item_id", "Qty"], orient="row")
    kept = orders.group_by("user_id", "item_id").agg(pl.sum("Qty")).filter(pl.col("Qty") > 0)
    expected = sorted(kept["user_id"] + " " + kept["item_id"])
    assert read(orders)[0] == read(orders, rating_column="Qty")[0] == expected


def test_a_return_after_as_of_has_not_happened_yet():
    rows = [("a", "x", 1, "2024-01-01"), ("b", "y", 1, "2024-01-02"), ("a", "x", -1, "2024-03-01")]
    orders = Sources(pl.DataFrame(rows, ["user_id", "item_id", "quantity", "date"], orient="row"))
    before, after = (
        read_inputs(Reader(), orders, provider=None, quality=None, timing=TimeOptions(as_of=date)).data
        for date in ("2024-02-01", "2024-04-01")
    )
    assert (before.likes.nnz, before.summed.tolist()) == (2, [1, 1])
    assert (after.likes.nnz, after.seen.nnz, after.summed.tolist()) == (1, 2, [0, 1])


def test_a_like_dates_from_the_purchase_and_not_from_an_earlier_view(timed_shop):
    bought = timed_shop.interactions.with_columns(event=pl.lit("buy"))
    viewed = bought.with_columns(event=pl.lit("view"), timestamp=pl.col("timestamp").min())
    plain, with_views = (
        read_inputs(
            Reader(like="buy", event_column="event"), Sources(log), provider=None, quality=None, timing=TimeOptions()
        )
        for log in (bought, pl.concat([viewed, bought]))
    )
    assert (plain.data.timeline.times == with_views.data.timeline.times).all()


def test_guests_are_counted_and_left_out(write):
    likes, notes = read(write("Order,Client ID,SKU\n1,,hat\n2,ann,hat\n3, ,cap\n4,-1,fez\n"), guest_id=-1)
    assert likes == ["ann hat"]
    assert "3 rows with no customer in Client ID, such as guests' orders (the first is row 2)" in notes
    with pytest.raises(FairshotError, match=r"No row .* has a user in user_id"):
        read(write("user_id,item_id\n,hat\n"))


@pytest.mark.parametrize(("shared", "who"), [("Guest", "The user Guest has"), ("till@shop.example", "One user has")])
def test_an_id_that_may_stand_for_all_guests_is_kept_and_pointed_out(shared, who):
    likes, notes = read(pl.DataFrame({"user_id": [shared] * 8 + ["a", "b"], "item_id": range(10)}))
    assert len(likes) == 10
    assert f"{who} 8 of the 10 rows" in notes
    assert "till@" not in notes


def test_the_next_export_is_read_as_the_fit_read_the_first():
    first = Reader(user_column="who", event_column="step", like="zakup", ignore_column="gift", guest_id="0")
    columns = ["who", "sku", "step", "gift"]
    read_interactions(first, pl.DataFrame([("a", "x", "zakup", 1)], columns, orient="row"), "interactions")
    later = Reader()
    later.recall(first.remembered)
    rows = [("a", "y", "odslona", 0), ("b", "y", "odslona", 1), ("0", "x", "zakup", 1)]
    feedback = read_feedback(later, pl.DataFrame(rows, columns, orient="row"), {})
    later.finish()
    assert feedback.liked.tolist() == [False, False]


def test_ignoring_a_catalogues_column_leaves_the_interactions_column_of_that_name():
    items = pl.DataFrame({"sku": ["hat", "cap", "fez"], "rating": [4.5, 3.0, 4.0]})
    reader = Reader(ignore_column="rating")
    inputs = read_inputs(reader, Sources(table(rating=[5, 0, 0, 4]), items), provider=None, quality=None)
    assert (inputs.columns, inputs.data.likes.nnz) == ([], 2)


def test_a_split_keeps_every_column_and_counts_the_rows_that_it_drops():
    rows = [("a", "x", 1, 1), (None, "x", 2, 1), ("a", "x", 8, 0), ("b", "y", 9, 0)]
    split = fairshot.time_split(pl.DataFrame(rows, ["user_id", "item_id", "time", "refunded"], orient="row"), at=5)
    assert (split.interactions.rows(), split.test.rows()) == (rows[:1], rows[3:])
    assert [note for note in split.notes if "Left out" in note and "1 row" in note] == list(split.notes[::2])


CLEAN = {"customer_id": [*"aabbcc"], "sku": [*"xyyzzx"]}
KNOWN_HEADERS = """user_id item_id product_id email rating weight quantity qty clicked label event status refunded
timestamp date rank score id title price Name Handle type items"""
HEADERS = st.sampled_from(KNOWN_HEADERS.split()) | st.from_regex(r"[a-zé][a-z_ .]{0,8}[a-z]", fullmatch=True)
CELLS = [
    st.integers(-2, 5),
    st.integers(0, 1),
    st.booleans(),
    st.floats(-9, 9, width=16),
    st.dates(),
    st.sampled_from(["view", "purchase", "refunded", "red", "blue"]),
    st.sampled_from("abcxyz"),
    st.text(max_size=4),
]
COLUMNS = st.sampled_from(CELLS).flatmap(
    lambda cell: st.lists(cell, min_size=6, max_size=6) | st.lists(cell | st.none(), min_size=6, max_size=6)
)


def as_interactions(reader, source):
    data = read_inputs(reader, Sources(source), provider=None, quality=None, timing=TimeOptions()).data
    return [*data.users.ids, *data.items.ids, *data.seen.toarray().ravel(), *data.likes.toarray().ravel()]


def as_feedback(reader, source):
    pairs = read_feedback(reader, source, {}, timed=False)
    return [*pairs.users.ids, *pairs.items.ids, *pairs.users.codes, *pairs.items.codes, *pairs.values, *pairs.liked]


def as_lists(reader, source):
    lists = read_lists(reader, source)
    return [*lists.users.ids, *lists.items.ids, *lists.user_rows, *lists.item_rows, *lists.ranks]


@pytest.mark.parametrize("job", [as_interactions, as_feedback, as_lists])
@settings(max_examples=120)
@given(header=HEADERS, cells=COLUMNS, in_a_file=st.booleans())
def test_an_added_column_is_named_as_unused_or_named_as_used_or_stops_the_run(
    job, header, cells, in_a_file, tmp_path_factory
):
    clean = pl.DataFrame(CLEAN | ({"position": [1, 2] * 3} if job is as_lists else {}))
    if header in clean.columns:
        header += "2"
    source = clean.with_columns(pl.Series(header, cells))
    if in_a_file:
        source.write_csv(path := tmp_path_factory.getbasetemp() / "added.csv")
        source = path
    reader = Reader()
    try:
        result = job(reader, source)
        reader.finish()
    except FairshotError as error:
        # A new column of ids changes whose rows the others are, so the fault may show in any of them.
        assert header in str(error) or header.endswith("_id")  # noqa: PT017
        return
    if any(note.endswith(f"not used: {header}.") for note in reader.notes):
        assert result == job(Reader(), clean)
    else:
        assert any(f" {header}" in note and not note.startswith("Columns of") for note in reader.notes)
