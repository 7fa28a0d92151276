from datetime import UTC, date, datetime

import pandas as pd
import polars as pl
import pytest

from fairshot.io.cells import AmbiguousError, as_days, as_numbers, as_seconds
from fairshot.io.reader import Reader

DAY = datetime(2024, 9, 3, tzinfo=UTC).timestamp()
HOUR = 3600


@pytest.mark.parametrize(
    "cells",
    [["1234.5", "-2"], ["1,234.50", "($2.00)"], ["1.234,5", "−2"], ["€1 234,50", "-2"], ["1234,5", "2,0-"]],
)
def test_numbers_are_read_in_either_convention(cells):
    assert as_numbers(pl.Series(cells)).to_list() == [1234.5, -2]


@pytest.mark.parametrize(
    "cells",
    [
        ["2024-02-01", "2024-02-13T10:00:00Z"],
        ["01/02/2024", "13/02/2024"],
        ["2/1/24", "2/13/24 9:30 PM"],
        ["1.2.2024", "13.2.2024"],
        ["1 Feb 2024", "February 13, 2024"],
        ["01-Feb-24", "13-FEB-24"],
        ["01.02.24", "13.02.24"],
        ["2024/2/1", "2024.02.13"],
        ["Thursday, February 1st, 2024", "Tue, 13 Feb 2024 23:00:00 -0500"],
    ],
)
def test_dates_are_read_in_any_spelling(cells):
    assert as_days(pl.Series(cells)).to_list() == [(date(2024, 2, day) - date(1970, 1, 1)).days for day in (1, 13)]


@pytest.mark.parametrize(
    ("parse", "cells"),
    [
        (as_numbers, ["5", "5", "1,234"]),
        (as_days, ["01/01/2024", "01/01/2024", "01/02/2024"]),
        (as_seconds, [None, None, "24-08-14", "24-10-02"]),
    ],
)
def test_an_ambiguous_column_is_never_guessed(parse, cells):
    with pytest.raises(AmbiguousError) as error:
        parse(pl.Series(cells))
    assert error.value.position == 2


def test_moments_keep_their_time_of_day_and_their_zone():
    cells = ["1970-01-02", "1970-01-02 01:30", "1970-01-02T01:30:15+01:00", "2 Jan 1970 12:05 am", "2 Jan 1970 1:00 PM"]
    assert (as_seconds(pl.Series(cells)) - 86400).to_list() == [0, 5400, 1815, 300, 46800]


@pytest.mark.parametrize(
    ("cell", "seconds"),
    [
        ("2024-09-03", 0),
        ("3 Sept 2024", 0),
        (20240903, 0),
        ("20240903130000", 13 * HOUR),
        (int(DAY) + 1, 1),
        (int(DAY) * 10**3 + 500, 0.5),
        (str(int(DAY) * 10**6), 0),
        (int(DAY) * 10**9, 0),
        ("2024-09-03T13:00:00.25Z", 13 * HOUR + 0.25),
        ("2024-09-03 13:00:00.75 UTC", 13 * HOUR + 0.75),
        ("2024-09-03 13:00:00 -0400", 17 * HOUR),
        ("2024-09-03 13:00:00+02", 11 * HOUR),
        ("Sep 3, 2024, 1:00:30 p.m.", 13 * HOUR + 30),
        ("Sep 3, 2024 1:00 PM MST", 13 * HOUR),
        ("Tue Sep 03 2024 13:00:00 GMT+0200 (Central European Summer Time)", 11 * HOUR),
    ],
)
def test_a_moment_is_the_same_in_any_unit_or_spelling(cell, seconds):
    assert as_seconds(pl.Series([None, cell])).to_list() == [None, pytest.approx(DAY + seconds, abs=1e-3)]


@pytest.mark.parametrize("counts", [[0, 3, 365], [-2.5, 45_000.5], [19_999_990, 20_000_000, 20_005_000]])
def test_counts_of_days_or_steps_stay_as_they_are(counts):
    assert as_seconds(pl.Series(counts)).to_list() == counts


@pytest.mark.parametrize(
    "cell", ["Sept 2024", "3 Sept", "Room 101", "2024-13-45", "31/31/31", "2024-09-03 25:61", None]
)
def test_part_of_a_date_or_an_impossible_one_is_no_moment(cell):
    assert as_seconds(pl.Series([cell], dtype=pl.String)).to_list() == [None]


@pytest.mark.parametrize("kind", ["datetime64[s]", "datetime64[ns]", "datetime64[s, UTC]"])
def test_pandas_times_are_read_in_any_unit(kind):
    table = Reader().read(pd.DataFrame({"at": ["2024-09-03"]}).astype(kind), "times")
    assert table.parsed("at", as_seconds).to_list() == [DAY]
