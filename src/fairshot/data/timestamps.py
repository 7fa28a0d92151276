"""From the times in tables to a timeline: which times to believe, when now is, and how far ahead to look."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from fairshot.arrays import Flags, Floats, Ints, Sparse, entry_rows, within
from fairshot.data.catalogue import Catalogue
from fairshot.data.dataset import Dataset
from fairshot.data.ids import Vocabulary
from fairshot.data.interactions import Pairs, few, read_times
from fairshot.data.timeline import SECONDS_A_DAY, Timeline, TimeOptions, date_text, duration_text
from fairshot.errors import FairshotError

_ROUND_HORIZONS = (1 / 24, 3 / 24, 6 / 24, 12 / 24, 1, 2, 3, 7, 14, 30, 60, 90, 180)
_SHARE_IN_A_HORIZON = 0.125
_FEWEST_IN_A_WINDOW = 100
_YEAR = 365
_MONTH = 30
_ROWS_NAMED = 3


def _past_gap(times: Floats, start: float, gap: float) -> Flags:
    """The times beyond the first silence after `start` that is longer than `gap`."""
    steps = np.r_[start, np.sort(times[times > start])]
    last = steps[np.argmax(np.diff(steps, append=np.inf) > gap)]
    past: Flags = times > last
    return past


def _absurd(times: Floats, *, late: bool) -> Flags:
    """The few times that a long silence parts from the rest. A late one would move now, so it takes less of one."""
    known = times[~np.isnan(times)]
    outer = few(len(known))
    if len(known) <= 2 * outer:
        return np.zeros(len(times), bool)
    first, last = np.partition(known, (outer, -outer - 1))[[outer, -outer - 1]]
    span = last - first
    return _past_gap(-times, -first, max(span, _YEAR)) | (late & _past_gap(times, last, max(span / 4, _MONTH)))


def _without(table: Pairs, unsound: Flags, notes: list[str]) -> Pairs:
    assert table.times is not None
    assert table.rows is not None
    if count := int(unsound.sum()):
        shown = np.flatnonzero(unsound)[:_ROWS_NAMED]
        named = ", ".join(f"row {table.rows[at]} ({_time_text(table.times[at])})" for at in shown)
        more = f" and {count - len(shown):,} more" if count > len(shown) else ""
        notes.append(f"Left out of {table.name}, as their times are empty or far from the rest: {named}{more}.")
    return table.where(~unsound)


def _time_text(moment: float) -> str:
    return "empty" if np.isnan(moment) else date_text(moment)


def _before(table: Pairs, now: float, notes: list[str]) -> Pairs:
    assert table.times is not None
    if (later := table.times >= now).any():
        notes.append(f"Left out {later.sum():,} rows of {table.name} from {date_text(now)} on.")
    return table.where(~later).less_returns()


def _just_after(moment: float) -> float:
    return moment + 1 / SECONDS_A_DAY


def have_times(tables: Sequence[Pairs], options: TimeOptions, notes: list[str]) -> bool:
    """Whether the interactions and any holdout all have times."""
    untimed = [table for table in tables if table.times is None]
    if untimed and options.given:
        raise FairshotError(
            f"{options.given[0]} needs times, but {untimed[0].name} has no time column. Name it with --time-column."
        )
    if untimed and tables[0].times is not None:
        notes.append(f"{untimed[0].name} has no time column, so the times of {tables[0].name} are not used.")
    return not untimed


def as_of(tables: Sequence[Pairs], options: TimeOptions, notes: list[str]) -> list[Pairs]:
    """The tables without their rows from `as_of` on. A holdout with no row left is dropped."""
    if options.now is None:
        return list(tables)
    tables = [_before(table, options.now, notes) for table in tables]
    if not tables[0].liked.any():
        raise FairshotError(f"{tables[0].name} has no likes before {date_text(options.now)}. Give a later --as-of.")
    return [table for table in tables if len(table)]


def sound_rows(tables: Sequence[Pairs], options: TimeOptions, notes: list[str]) -> list[Pairs]:
    """The tables without their rows of empty or absurd times."""
    times = np.concatenate([table.times for table in tables if table.times is not None])
    unsound = np.isnan(times) | _absurd(times, late=options.now is None)
    parts = np.split(unsound, np.cumsum([len(table) for table in tables])[:-1])
    sound = [_without(table, part, notes) for table, part in zip(tables, parts, strict=True)]
    return [table for table in sound if len(table)]


def listing_dates(catalogue: Catalogue, column: str, items: Vocabulary) -> Floats:
    """When each of `items` was listed, or NaN where the catalogue does not say."""
    dates = read_times(catalogue.table, catalogue.table.named(column), "Correct it, or leave it empty")
    listed: Floats = np.r_[dates, np.nan][Vocabulary(catalogue.ids).rows(items.ids)]
    return listed


def listed_by(
    now: float, items: Vocabulary, listed: Floats, tables: Sequence[Pairs], notes: list[str]
) -> tuple[Vocabulary, Floats]:
    """The items and their dates, less those listed after `now`. One that had sold by then was there, and stays."""
    sold = Vocabulary.of(*(table.items.ids for table in tables)).rows(items.ids) >= 0
    if (later := (listed > now) & ~sold).any():
        notes.append(f"Left out {later.sum():,} items that were listed after {date_text(now)}.")
    return Vocabulary(items.ids.filter(pl.Series(~later))), listed[~later]


def _lower(times: Floats, seen: Sparse, user_rows: Ints, item_rows: Ints, moments: Floats) -> None:
    """Bring the times of these entries of `seen` down to these moments."""
    keys = entry_rows(seen).astype(np.int64) * seen.shape[1] + seen.indices
    known = (user_rows >= 0) & (item_rows >= 0)
    entries = np.searchsorted(keys, user_rows[known].astype(np.int64) * seen.shape[1] + item_rows[known])
    np.minimum.at(times, entries, moments[known])


def _lower_by(times: Floats, data: Dataset, table: Pairs, moments: Floats) -> None:
    """As `_lower`, by a table's rows. A like dates from when it became one, and not from an earlier view."""
    user_rows = data.users.rows_of(table.users)
    item_rows = data.items.rows_of(table.items)
    if not table.liked.all():
        known = np.flatnonzero((user_rows >= 0) & (item_rows >= 0) & ~table.liked)
        if len(known):
            user_rows[known[data.likes[user_rows[known], item_rows[known]] != 0]] = -1
    _lower(times, data.seen, user_rows, item_rows, moments)


def timeline_of(
    data: Dataset, tables: Sequence[Pairs], listed: Floats | None, options: TimeOptions, notes: list[str]
) -> Timeline | None:
    """The timeline of a data set that was made from these tables, unless they are too short or thin for one."""
    times = np.full(data.seen.nnz, np.inf)
    last = -np.inf
    for table in tables:
        assert table.times is not None
        _lower_by(times, data, table, table.times)
        last = max(last, float(table.times.max()))
    source = f"{tables[0].name}, column {tables[0].time_column},"
    if not len(times) or times.min() == last:
        notes.append(f"All times in {source} are equal, so time is not used.")
        return None
    now = _just_after(last) if options.now is None else options.now
    timeline = Timeline(times, now, 0, listed, options.new_for, options.listed_column)
    like_times = timeline.like_times(data.seen, data.likes)
    horizons = [options.horizon] if options.horizon else _horizons(like_times, now)
    horizon = next((one for one in horizons if _fills_two_windows(data.likes, like_times, now, one)), None)
    span = f"Times in {source} run from {date_text(times.min())} to {date_text(last)}."
    if horizon is None:
        length = f" of {duration_text(options.horizon)}" if options.horizon else ""
        notes.append(
            f"{span} That is too short or thin, so time is not used: each of the last two horizons{length} before "
            f"{date_text(now)} needs {_FEWEST_IN_A_WINDOW} likes from users who had liked something before it."
        )
        return None
    chosen = "" if options.horizon else ", chosen from the log's span and pace (--horizon sets it)"
    notes.append(f"{span} Now is {date_text(now)}, and the horizon is {duration_text(horizon)}{chosen}.")
    if listed is None:
        notes.append("Without --listed-column, dead stock cannot be told from a launch: every unsold item is new.")
    return replace(timeline, horizon=horizon)


def _horizons(like_times: Floats, now: float) -> list[float]:
    """Round horizons, from the nearest to the time that the latest share of the likes took."""
    if not len(like_times):
        return []
    ideal = now - float(np.quantile(like_times, 1 - _SHARE_IN_A_HORIZON))
    return sorted(_ROUND_HORIZONS, key=lambda horizon: abs(np.log(horizon / ideal)))


def _fills_two_windows(likes: Sparse, times: Floats, now: float, horizon: float) -> bool:
    """Whether there is a window to validate on, and one before it to train on."""
    user_rows = entry_rows(likes)
    arrivals = np.full(likes.shape[0], np.inf)
    np.minimum.at(arrivals, user_rows, times)
    returning = (
        (times >= start) & (times < start + horizon) & (arrivals[user_rows] < start)
        for start in (now - horizon, now - 2 * horizon)
    )
    return all(window.sum() >= _FEWEST_IN_A_WINDOW for window in returning)


def advance(
    timeline: Timeline, feedback: Pairs | None, as_of: float | None, notes: list[str]
) -> tuple[float, Pairs | None]:
    """An update's now, and the feedback that came before it. The clock never goes back, nor follows an absurd time."""
    now = timeline.now if as_of is None else max(timeline.now, as_of)
    if as_of is not None and as_of < timeline.now:
        notes.append(f"The clock does not go back to {date_text(as_of)}: it stays at {date_text(now)}.")
    if feedback is None or feedback.times is None:
        return now, feedback
    first = float(timeline.times.min(initial=now))
    gap = max(timeline.now - first, _YEAR)
    unsound = _past_gap(-feedback.times, -first, gap)
    if as_of is not None:
        return now, _before(_without(feedback, unsound, notes), now, notes)
    # The silence is counted from the clock too, as a short file may hold nothing but absurd times.
    unsound |= _past_gap(feedback.times, now, gap) | (_absurd(feedback.times, late=True) & (feedback.times > now))
    latest = float(np.nanmax(feedback.times[~unsound], initial=-np.inf))
    return max(now, _just_after(latest)), _without(feedback, unsound, notes)


def merged_timeline(
    old: Dataset, new: Dataset, feedback: Pairs | None, now: float, catalogue: Catalogue | None = None
) -> Timeline:
    """The timeline of `new`, which is `old` with the feedback that `advance` gave and any more of the catalogue.

    A pair keeps its first time unless it has become a like. A row with no time happens just before `now`.
    """
    timeline = old.timeline
    assert timeline is not None
    times = np.full(new.seen.nnz, np.nextafter(now, -np.inf))
    item_rows = new.items.rows(old.items.ids)
    user_rows = new.users.rows(old.users.ids)
    user_rows = user_rows[entry_rows(old.seen)]
    entry_items = item_rows[old.seen.indices]
    if feedback is not None and len(unliked := np.flatnonzero(~within(old.seen, old.likes))):
        user_rows[unliked[new.likes[user_rows[unliked], entry_items[unliked]] != 0]] = -1
    _lower(times, new.seen, user_rows, entry_items, timeline.times)
    if feedback is not None and feedback.times is not None:
        moments = np.nan_to_num(feedback.times, nan=now)
        _lower_by(times, new, feedback, moments)
    if timeline.listed is None:
        return replace(timeline, times=times, now=now)
    # An item that arrives with no date is listed now, so that it can age even if it never sells.
    listed = np.full(len(new.items), now, np.float64)
    listed[item_rows] = timeline.listed
    if catalogue and timeline.listed_column:
        stated = listing_dates(catalogue, timeline.listed_column, new.items)
        listed = np.where(np.isnan(stated), listed, stated)
    return replace(timeline, times=times, now=now, listed=listed)
