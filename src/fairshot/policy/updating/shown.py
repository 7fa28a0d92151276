"""What `update --shown` takes: lists as fairshot wrote them, or a log of impressions."""

import hashlib
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from fairshot.arrays import Flags, Floats, Ints
from fairshot.data.clicks import CLICKED, read_counts
from fairshot.data.interactions import Pairs, read_times
from fairshot.data.lists import ranks_of
from fairshot.data.timeline import date_text
from fairshot.io.headerless import Known
from fairshot.io.headers import RANK
from fairshot.io.reader import Reader, Source

_DAYS_REMEMBERED = 1000


@dataclass(frozen=True)
class Shown:
    """A row for each impression. Where the table says which were `clicked`, those are the pairs' likes."""

    pairs: Pairs
    ranks: Ints
    has_clicks: bool

    def where(self, kept: Flags) -> Shown:
        return replace(self, pairs=self.pairs.where(kept), ranks=self.ranks[kept])

    def digest(self) -> str:
        """It does not depend on the order of the rows."""
        pairs = self.pairs
        entries = np.column_stack([pairs.users.codes, self.ranks, pairs.items.codes]).astype("<i8")
        names = "\n".join([*pairs.users.ids, *pairs.items.ids]).encode()
        return hashlib.sha256(entries[np.lexsort(entries.T[::-1])].tobytes() + names).hexdigest()[:24]


def read_shown(reader: Reader, source: Source, known: Known) -> Shown:
    """A row that is there twice, with the same time or none, counts once."""
    table = reader.read(source, "shown", reader.user, reader.item, third=RANK, known=known, may_be_empty=True)
    users, items = table.coded(reader.user), table.coded(reader.item)
    ranks = ranks_of(table, users.codes, items.codes) if table.frame.height else np.zeros(0, np.int64)
    click_column = table.find(CLICKED)
    clicked = read_counts(table, click_column) > 0 if click_column else np.zeros(len(ranks), bool)
    times: Floats | None = None
    if (column := table.find(reader.time)) and len(ranks):
        times = read_times(table, column, "Correct it")
        table.refuse(np.isnan(times), column, lambda _: "the time is empty")
    rows = None if times is None else table.rows.to_numpy()
    pairs = Pairs(table.name, users, items, np.ones(len(ranks), np.float32), clicked, times, rows, column)
    slots = pl.DataFrame({"user": users.codes, "item": items.codes, "rank": ranks, "clicked": clicked, "time": times})
    slot = pl.struct("user", "item", "rank", "time")
    flags = slots.select(first=slot.is_first_distinct(), clicked=pl.col("clicked").any().over(slot))
    shown = Shown(replace(pairs, liked=flags["clicked"].to_numpy()), ranks, click_column is not None)
    return shown.where(flags["first"].to_numpy())


def uncounted(
    shown: Shown, as_of: float | None, counted: tuple[str, ...], notes: list[str]
) -> tuple[Shown, tuple[str, ...]]:
    """The impressions that have not been counted before, and the digests of all that now have.

    A log is taken a day at a time, so that exports may overlap. Lists with no times are of the day `as_of`.
    """
    times = shown.pairs.times
    if times is None:
        digest = shown.digest() + ("" if as_of is None else f" {date_text(as_of)}")
        if digest not in counted:
            return shown, (*counted, digest)[-_DAYS_REMEMBERED:]
        notes.append(
            f"The lists of {shown.pairs.name} have been counted before, and are not counted again. "
            "If they were shown on another day, give that as --as-of."
        )
        return shown.where(np.zeros(len(shown.ranks), bool)), counted
    days = np.floor(times)
    fresh = np.ones(len(times), bool)
    digests = dict.fromkeys(counted)
    for day in np.unique(days):
        rows = days == day
        # A day that was cut short by an earlier export is counted from where that ended.
        ends = {float(digest.split()[-1]) for digest in counted if digest.split()[1:2] == [f"day{day:.0f}"]}
        for end in sorted(ends | {float(times[rows].max())}):
            part = rows & (times <= end)
            digest = f"{shown.where(part).digest()} day{day:.0f} {end!r}"
            if digest in counted:
                fresh[part] = False
        digests[digest] = None
    if repeats := int((~fresh).sum()):
        notes.append(f"{repeats:,} rows of {shown.pairs.name} have been counted before, and are not counted again.")
    return shown.where(fresh), tuple(digests)[-_DAYS_REMEMBERED:]
