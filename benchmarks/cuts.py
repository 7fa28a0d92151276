"""Six cuts in time of real logs, and how lists are measured on them: python benchmarks/cuts.py DATA

DATA holds online-retail, steam and amazon-games-2018. Run alone, it prints the trending list's figures.
It does not import fairshot, so that a peer in an older Python can use it too.
"""

import sys
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

K = 20
DAY = 86400
PAIR = ["user_id", "item_id"]
TRENDING_HALF_LIVES = (3, 7, 14, 30, 60, 90, 180, 365)  # Days.


@dataclass(frozen=True)
class Cut:
    """Fit on the rows before `day` (midnight, UTC), and measure on the `window` days from then on."""

    data_set: str
    day: date
    window: int

    @property
    def name(self) -> str:
        return f"{self.data_set}-{self.day}"

    @property
    def moment(self) -> int:
        """In seconds since 1970, as the logs have it."""
        return (self.day - date(1970, 1, 1)).days * DAY

    def earlier(self) -> "Cut":  # noqa: UP037
        """The cut whose window ends where this one's begins."""
        return replace(self, day=self.day - timedelta(self.window))


CUTS = (
    Cut("online-retail", date(2011, 6, 1), 30),
    Cut("online-retail", date(2011, 9, 15), 30),
    Cut("steam", date(2016, 11, 1), 90),
    Cut("steam", date(2017, 5, 14), 90),
    Cut("amazon-games-2018", date(2014, 10, 1), 180),
    Cut("amazon-games-2018", date(2016, 5, 14), 180),
)


@dataclass(frozen=True)
class Frames:
    """A cut's tables. Ids are text, and lists have `user_id`, `item_id` and `rank`, from 1."""

    cut: Cut
    interactions: pl.DataFrame  # The rows before the date.
    items: pl.DataFrame  # The items with any row before the window's end.
    truth: pl.DataFrame  # The window's pairs that were not seen before.

    @cached_property
    def firsts(self) -> pl.DataFrame:
        """Each pair's first interaction, with its `age` in days."""
        firsts = self.interactions.group_by(PAIR).agg(pl.col("timestamp").min()).sort("timestamp", *PAIR)
        return firsts.with_columns(age=(self.cut.moment - pl.col("timestamp")) / DAY)

    @cached_property
    def returning(self) -> pl.DataFrame:
        """The truth of the users with a history."""
        return self.truth.join(self.interactions, on="user_id", how="semi")

    @cached_property
    def newcomers(self) -> pl.DataFrame:
        """The truth of the users with none."""
        return self.truth.join(self.interactions, on="user_id", how="anti")

    @cached_property
    def new_items(self) -> pl.DataFrame:
        """The `item_id` of each item with no row before the date."""
        return self.items.select("item_id").join(self.interactions, on="item_id", how="anti")

    def unreached(self, lists: pl.DataFrame) -> float:
        """Of the new items that returning users chose, the share that was shown to none of those who did."""
        chosen = self.returning.join(self.new_items, on="item_id")
        return 1 - _hits(lists, chosen)["item_id"].n_unique() / chosen["item_id"].n_unique()

    def trending(self, truth: pl.DataFrame, half_life: float) -> pl.DataFrame:
        """Lists for the users of `truth` by decayed counts of first purchases, less what each has seen."""
        counts = self.firsts.group_by("item_id").agg(count=(0.5 ** (pl.col("age") / half_life)).sum())
        users = truth.select("user_id").unique()
        seen = self.firsts.join(users, on="user_id").select(PAIR)
        longest = seen["user_id"].value_counts()["count"].max() or 0
        order = counts.sort("count", "item_id", descending=[True, False]).head(K + longest).with_row_index("place")
        unseen = users.join(order, how="cross").join(seen, on=PAIR, how="anti")
        lists = unseen.select(*PAIR, rank=pl.col("place").rank("ordinal").over("user_id"))
        return lists.filter(pl.col("rank") <= K)

    def best_trending(self, truth: pl.DataFrame) -> float:
        """Trending's NDCG at the half-life that suits the truth best, which no real list could know."""
        return max(ndcg(self.trending(truth, half_life), truth) for half_life in TRENDING_HALF_LIVES)


def load(data: Path, cut: Cut) -> Frames:
    """Read a cut from the folder of data sets."""
    rows = pl.read_parquet(data / cut.data_set / "interactions.parquet")
    rows = rows.filter(pl.col("timestamp") < cut.moment + cut.window * DAY)
    before = rows.filter(pl.col("timestamp") < cut.moment)
    items = pl.read_csv(data / cut.data_set / "items.csv", schema_overrides={"item_id": pl.String})
    truth = rows.select(PAIR).unique().join(before, on=PAIR, how="anti").sort(PAIR)
    return Frames(cut, before, items.join(rows, on="item_id", how="semi").sort("item_id"), truth)


def _hits(lists: pl.DataFrame, truth: pl.DataFrame) -> pl.DataFrame:
    return lists.filter(pl.col("rank") <= K).join(truth, on=PAIR, how="semi")


def user_ndcg(lists: pl.DataFrame, truth: pl.DataFrame) -> np.ndarray:
    """NDCG@20 of each user of the truth, in the order of their ids. With no list it is 0."""
    gains = _hits(lists, truth).group_by("user_id").agg(gain=(1 / (pl.col("rank") + 1).log(2)).sum())
    users = truth.group_by("user_id").len().join(gains, on="user_id", how="left").sort("user_id")
    ideal = np.cumsum(1 / np.log2(np.arange(2, K + 2)))
    return users["gain"].fill_null(0).to_numpy() / ideal[np.minimum(users["len"].to_numpy(), K) - 1]


def ndcg(lists: pl.DataFrame, truth: pl.DataFrame) -> float:
    """Mean NDCG@20 over the users of the truth."""
    return float(user_ndcg(lists, truth).mean())


if __name__ == "__main__":
    print(f"{'Trending':30} returning newcomers")
    for one in CUTS:
        frames = load(Path(sys.argv[1]), one)
        print(
            f"{one.name:30} {frames.best_trending(frames.returning):9.4f} {frames.best_trending(frames.newcomers):9.4f}"
        )
