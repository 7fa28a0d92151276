from dataclasses import replace
from datetime import UTC, date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairshot.arrays import entry_rows, merged, pairs_matrix, spread
from fairshot.data.catalogue import read_catalogue
from fairshot.data.ids import Vocabulary
from fairshot.data.inputs import Sources, read_inputs
from fairshot.data.interactions import read_feedback, read_ids
from fairshot.data.timeline import Timeline, TimeOptions
from fairshot.data.timestamps import advance, merged_timeline
from fairshot.errors import FairshotError
from fairshot.io.reader import Reader

DAY = 86400
START = 19723  # 2024-01-01.
SECOND = 1 / DAY
ABSURD = (0, 47117)  # 1970 and 2099.


def rows(*entries):
    """From (user, item, day since 1970)."""
    timed = [(user, item, None if day is None else round(day * DAY)) for user, item, day in entries]
    return pl.DataFrame(timed, {"user_id": pl.String, "item_id": pl.String, "timestamp": pl.Int64}, orient="row")


# Each of 20 users likes another of 120 items on each of 120 days.
LOG = rows(*((f"u{user}", f"i{(day + user) % 120}", START + day) for day in range(120) for user in range(20)))
ITEMS = pl.DataFrame(
    {
        "item_id": [*(f"i{item}" for item in range(120)), "dead", "launch", "later", "undated"],
        "listed": [*["2023-12-01"] * 120, "2020-01-01", "2024-03-30", "2024-04-15", None],
        "colour": ["red", "blue"] * 62,
    }
)


def read(interactions=LOG, items=None, holdout=None, **options):
    reader = Reader()
    sources = Sources(interactions, items, holdout=holdout)
    inputs = read_inputs(reader, sources, provider=None, quality=None, timing=TimeOptions(**options))
    return inputs, " ".join(reader.notes)


def times_of(data):
    pairs = zip(data.users.ids.gather(entry_rows(data.seen)), data.items.ids.gather(data.seen.indices), strict=True)
    return dict(zip(pairs, data.timeline.times, strict=True))


@pytest.mark.parametrize(("given", "days"), [("30d", 30), ("12h", 0.5), ("2 weeks", 14), (timedelta(hours=6), 0.25)])
def test_durations_are_read_as_days(given, days):
    assert TimeOptions(horizon=given).horizon == days


@pytest.mark.parametrize("given", ["2024-01-01", date(2024, 1, 1), datetime(2024, 1, 1), "2024-01-01T01:00+01:00"])
def test_as_of_is_in_utc_and_survives_saving(given):
    options = TimeOptions(as_of=given, horizon="1w")
    assert options.now == START
    assert TimeOptions.parse(options.model_dump(mode="json")) == options


@pytest.mark.parametrize(
    "options", [{"horizon": "30"}, {"new_for": "0d"}, {"as_of": "soon"}, {"horizon": "1d", "ignore_time": True}]
)
def test_bad_options_are_refused_by_name(options):
    with pytest.raises(FairshotError, match=next(iter(options))):
        TimeOptions.parse(options)


def test_ages_newness_and_dead_stock_by_hand():
    seen = pairs_matrix(np.array([0, 0, 1]), np.array([0, 1, 0]), (2, 5))
    undated = Timeline(np.array([50.0, 95, 40]), now=100, horizon=10)
    assert undated.first_interactions(seen).tolist() == [40, 95, np.inf, np.inf, np.inf]
    assert undated.ages(seen).tolist() == [60, 5, 0, 0, 0]
    assert undated.new_items(seen).tolist() == [False, True, True, True, True]
    assert not undated.dead_stock(seen).any()
    dated = replace(undated, listed=np.array([np.nan, 70, 20, 99, np.nan]))
    assert dated.ages(seen).tolist() == [60, 30, 80, 1, 0]
    assert dated.dead_stock(seen).tolist() == [False, False, True, False, False]
    assert replace(dated, new_for=31).new_items(seen).tolist() == [False, True, False, True, True]


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4), st.integers(0, 9), st.booleans())), st.integers(0, 10))
def test_before_keeps_exactly_the_earlier_pairs(entries, moment):
    pairs = dict(sorted(((user, item), (time, liked)) for user, item, time, liked in entries))

    def matrix(kept):
        chosen = np.array([pair for pair, entry in pairs.items() if kept(*entry)], int).reshape(-1, 2)
        return pairs_matrix(*chosen.T, (5, 5))

    timeline = Timeline(np.array([time for time, _ in pairs.values()], float), 10, 1)
    earlier, seen, likes = timeline.before(moment, matrix(lambda *_: True), matrix(lambda _, liked: liked))
    assert (seen != matrix(lambda time, _: time < moment)).nnz == 0
    assert (likes != matrix(lambda time, liked: liked and time < moment)).nnz == 0
    assert earlier.like_times(seen, likes).tolist() == [
        time for time, liked in pairs.values() if liked and time < moment
    ]


def test_a_pair_keeps_its_first_time_and_now_follows_the_last_row():
    inputs, notes = read(pl.concat([rows(("u0", "i3", START + 119.5)), LOG]))
    assert times_of(inputs.data)["u0", "i3"] == START + 3
    assert inputs.data.timeline.now == pytest.approx(START + 119.5 + SECOND, abs=1e-9)
    assert inputs.data.timeline.horizon == 14
    assert "column timestamp, run from 2024-01-01 to 2024-04-29 12:00" in notes
    assert "the horizon is 14d, chosen" in notes
    assert "chosen" not in read(horizon="10d")[1]


def test_a_spreadsheets_day_numbers_are_dates():
    # A spreadsheet shows 45292 as 2024-01-01.
    log = LOG.with_columns(pl.col("timestamp") / DAY - START + 45292)
    items = ITEMS.with_columns(pl.col("listed").str.to_date().cast(int) - START + 45292)
    ours, clean = (read(*tables, listed_column="listed")[0].data for tables in ((log, items), (LOG, ITEMS)))
    assert times_of(ours) == times_of(clean)
    np.testing.assert_array_equal(ours.timeline.listed, clean.timeline.listed)


def test_nothing_from_as_of_on_is_read():
    later = pl.concat([LOG, rows(("late", "i0", START + 91), ("u0", "later", START + 110))])
    inputs, notes = read(later, ITEMS, as_of="2024-04-01", listed_column="listed")
    cut = read(LOG.filter(pl.col("timestamp") < (START + 91) * DAY), ITEMS, as_of="2024-04-01")[0]
    data = inputs.data
    unmet = [f"i{item}" for item in range(110, 120)]
    assert times_of(data) == times_of(cut.data)
    assert data.timeline.now == START + 91
    assert "late" not in data.users.ids
    assert "later" not in data.items.ids
    assert "Left out 582 rows" in notes
    assert "Left out 1 items" in notes
    assert data.items.ids.filter(data.timeline.dead_stock(data.seen)).to_list() == ["dead", *unmet]
    assert data.items.ids.filter(data.timeline.new_items(data.seen)).to_list() == ["launch", "undated"]
    assert [column.name for column in inputs.columns] == ["colour"]


def test_vectors_stay_with_their_items_when_later_ones_are_left_out():
    items = ITEMS.select("item_id").with_row_index("x")
    users = LOG.select("user_id", x=pl.lit(1)).unique()
    timing = TimeOptions(as_of="2024-04-01", listed_column="listed")
    sources = Sources(LOG, ITEMS, users, items)
    inputs = read_inputs(Reader(), sources, provider=None, quality=None, timing=timing)
    assert items["item_id"].gather(inputs.vectors[1][:, 0].astype(int)).equals(inputs.data.items.ids, check_names=False)


def test_a_few_absurd_or_empty_times_are_named_and_move_nothing(write):
    odd = rows(*(("odd", "i0", day) for day in (*ABSURD, None)))
    inputs, notes = read(write(pl.concat([odd, LOG]).write_csv()))
    clean = read()[0].data
    assert times_of(inputs.data) == times_of(clean)
    assert (inputs.data.timeline.now, inputs.data.timeline.horizon) == (clean.timeline.now, clean.timeline.horizon)
    assert "row 2 (1970-01-01), row 3 (2099-01-01), row 4 (empty)" in notes


@pytest.mark.parametrize("cells", [["soon"], [""] * 100])
def test_unreadable_or_many_empty_times_are_an_error_unless_ignored(write, cells):
    path = write(LOG.write_csv() + "".join(f"odd,i0,{cell}\n" for cell in cells))
    with pytest.raises(FairshotError, match=r"table.csv, row 2402, column timestamp.*--ignore-time"):
        read(path)
    assert read(path, ignore_time=True)[0].data.timeline is None


@pytest.mark.parametrize(
    ("log", "options", "reason"),
    [
        (LOG.with_columns(timestamp=pl.lit(START * DAY, pl.Int64)), {}, "are equal"),
        (LOG.head(150), {}, "too short or thin"),
        (LOG, {"horizon": "90d"}, "too short or thin"),
    ],
)
def test_a_log_that_cannot_be_validated_forwards_keeps_all_its_rows_and_no_times(log, options, reason):
    inputs, notes = read(pl.concat([log, rows(("odd", "i0", 0))]), **options)
    assert inputs.data.timeline is None
    assert inputs.data.seen.nnz == log.height + 1
    assert reason in notes
    assert "Left out" not in notes


def test_a_holdout_needs_times_too():
    inputs, _ = read(LOG.head(2000), holdout=LOG.tail(400))
    assert times_of(inputs.data) == times_of(read()[0].data)
    inputs, notes = read(LOG.head(2000), holdout=LOG.tail(400).drop("timestamp"))
    assert inputs.data.timeline is None
    assert "holdout table has no time column" in notes


def test_an_option_that_needs_times_says_so():
    with pytest.raises(FairshotError, match="--horizon needs times"):
        read(LOG.drop("timestamp"), horizon="7d")
    with pytest.raises(FairshotError, match="no likes before 2020-01-01"):
        read(as_of=datetime(2020, 1, 1, tzinfo=UTC))


def updated(old, feedback, as_of=None, items=None):
    notes = []
    now, pairs = advance(old.timeline, read_feedback(Reader(), feedback, {}), as_of, notes)
    catalogue = None if items is None else read_catalogue(Reader(), items)
    users = Vocabulary.of(old.users.ids, pairs.users.ids)
    items = Vocabulary.of(old.items.ids, pairs.items.ids, *([catalogue.ids] if catalogue else []))
    seen = spread(old.seen, users.rows(old.users.ids), items.rows(old.items.ids), (len(users), len(items)))
    new = replace(old, users=users, items=items, seen=merged(seen, pairs.value_matrix(users, items)))
    return replace(new, timeline=merged_timeline(old, new, pairs, now, catalogue)), " ".join(notes)


def test_feedback_moves_the_clock_and_pairs_keep_their_first_times():
    old = read()[0].data
    feedback = rows(("u0", "i3", START + 125), ("a", "a", START + 121), ("a", "i1", None), ("b", "i1", ABSURD[1]))
    new, notes = updated(old, feedback)
    assert new.timeline.now == pytest.approx(START + 125 + SECOND, abs=1e-9)
    assert times_of(new) == times_of(old) | {("a", "a"): START + 121, ("a", "i1"): np.nextafter(new.timeline.now, 0)}
    assert "row 4 (2099-01-01)" in notes


@pytest.mark.parametrize("feedback", [rows(("a", "i1", day)) for day in (*ABSURD, START, None)] + [rows()])
def test_the_clock_stays_for_old_absurd_or_no_times(feedback):
    old = read()[0].data
    assert updated(old, feedback)[0].timeline.now == old.timeline.now
    assert updated(old, feedback.drop("timestamp"), as_of=START)[0].timeline.now == old.timeline.now


def test_an_update_as_of_a_date_leaves_later_feedback_out_and_reads_new_listing_dates():
    old = read(items=ITEMS, listed_column="listed")[0].data
    items = pl.DataFrame({"item_id": ["a", "b"], "listed": ["2024-05-01", None]})
    new, _ = updated(old, rows(("a", "i1", START + 129), ("b", "i1", START + 130)), START + 130, items)
    assert new.timeline.now == START + 130
    assert new.seen.nnz == old.seen.nnz + 1
    assert new.timeline.ages(new.seen)[new.items.rows(pl.Series(["a", "b", "launch"]))].tolist() == [9, 0, 41]


def test_a_lone_id_is_not_taken_for_a_path(write, monkeypatch):
    monkeypatch.chdir(write("user_id\nu7", "users").parent)
    assert [read_ids(Reader(), one, "user", "users").item() for one in ("u1", 5, "a.b@c.de", "users")] == [
        "u1",
        "5",
        "a.b@c.de",
        "u7",
    ]
    for path in "missing.csv", "lists/users":
        with pytest.raises(FairshotError, match="Cannot read"):
            read_ids(Reader(), path, "user", "users")
