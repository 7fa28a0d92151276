import polars as pl
import pytest

import fairshot
from fairshot import FairshotError


def test_the_cold_split_takes_whole_items_in_the_papers_shares_whatever_the_row_order(shop):
    parts, again = (fairshot.cold_split(table) for table in (shop.interactions, shop.interactions.reverse()))
    items = [set(part["item_id"]) for part in (parts.interactions, parts.holdout, parts.test)]
    total = shop.interactions["item_id"].n_unique()
    assert [len(part) / total for part in items] == pytest.approx([0.6, 0.1, 0.3], abs=0.002)
    assert len(set.union(*items)) == total
    assert set(again.test["item_id"]) == items[2]


def test_a_repeated_pair_stays_on_one_side_of_a_random_split(shop):
    parts = fairshot.random_split(pl.concat([shop.interactions] * 2))
    assert parts.test.join(parts.interactions, on=["user_id", "item_id"]).is_empty()
    assert parts.test.height == pytest.approx(0.4 * shop.interactions.height, abs=1)


def test_the_time_split_cuts_at_one_moment(command, write, tmp_path):
    path = write(
        "user;item;date\nu;a;13/01/2024 09:00\nv;b;01/02/2024 09:00\nu;c;01/02/2024 11:00\nu;a;02/02/2024 08:00"
    )
    assert command("split", path, "--by", "time", "--at", "2024-02-01 10:00", "--out", "parts")[0] == 0
    assert [pl.read_csv(f"parts/{part}.csv")["item"].to_list() for part in ("interactions", "test")] == [
        ["a", "b"],
        ["c"],
    ]
    assert fairshot.time_split(path, test=0.4).test["item"].to_list() == ["c"]
    with pytest.raises(FairshotError, match="nothing to test on"):
        fairshot.time_split(path, at="2030-01-01")
    write("mine", "test.csv")
    assert "not from an earlier split" in command("split", path, "--out", tmp_path)[0]


@pytest.mark.parametrize("split", [fairshot.cold_split, fairshot.random_split])
def test_a_split_that_ignores_order_keeps_its_times_where_fit_does_not_look(split):
    log = pl.DataFrame({"user_id": range(20), "item_id": range(20), "timestamp": range(20), "Date": "2024-01-01"})
    parts = split(log)
    assert parts.test.columns == ["user_id", "item_id", "unordered_timestamp", "unordered_Date"]
    assert parts.test["unordered_timestamp"].to_list() == parts.test["user_id"].to_list()
    assert "unordered_when" in split(log.rename({"timestamp": "when"}), time_column="when").interactions.columns
    assert "timestamp" in fairshot.time_split(log).interactions.columns


def test_the_time_split_says_which_unit_it_took():
    log = pl.DataFrame({"user_id": [1, 2], "item_id": [1, 2], "timestamp": [1704067200000, 1704153600000]})
    assert fairshot.time_split(log, at="2024-01-02").notes == (
        "Took timestamp as milliseconds since 1970: it runs from 2024-01-01 to 2024-01-02.",
    )
