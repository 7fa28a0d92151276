"""Columns that could change what counts as a like, and whose meaning is not certain."""

import re
import shlex
from dataclasses import dataclass, replace

from fairshot.data.likes.profiles import Cell, Profile
from fairshot.errors import FairshotError
from fairshot.io.cells import YES
from fairshot.io.headers import QUANTITY, VALUE, listed, plain

_EVENT = "event|action|behaviou?r|interaction|activity|feedback|reaction|engagement|outcome|verb"
_EVENT_HEADER = re.compile(
    rf"({_EVENT}|transaction|order|record)(type|name|kind|code|state)$|({_EVENT}|status)$(?<!transaction)(?<!fraction)"
    r"|^(type|kind|label|clicked|result)$"
)
_UNDOING_HEADER = re.compile(r"refund|return(?!ing|able)|cancel|void|chargeback|dislike|deleted")
_RATING_HEADER = re.compile(r"score|grade|vote|relevance|rating|target|(click|view|play|like|purchase)s?(count)?$")
_MONEY_HEADER = re.compile(r"amount|total|price|revenue|sales|value")
_ID_HEADER = re.compile(r"(?:^|[\W_])(?i:id|key|hash)$|[a-z]I[dD]$")
# Words for events, as logs write them: for those that are likes, and for those that are not, or are weak ones.
_GOOD = r"click|purchase|buy|bought|order|transaction|checkout|cart|addtocart|like|fav|favou?rite|wishlist|paid|sale"
_BAD = r"view|pageview|pv|impression|shown|seen|skipp?|dislike|remove|refund|return|cancell?|void|fail"
_GOOD_VALUE, _BAD_VALUE = (re.compile(rf"(^|[\W_])({words})(s|e?d)?($|[\W_])") for words in (_GOOD, _BAD))
_LONGEST_EVENT = 30
_MOST_STEPS = 10
VALUES_SHOWN = 12


@dataclass(frozen=True)
class Doubt:
    """A column, what it holds, and the options that would put it to use."""

    column: str
    holds: str
    options: tuple[str, ...]


class UncertainError(FairshotError):
    """The user must say what some columns mean."""

    def __init__(self, message: str, doubts: tuple[Doubt, ...] = ()) -> None:
        super().__init__(message)
        self.doubts = doubts


def doubt_about(column: str, profile: Profile, *, has_returns: bool) -> Doubt | None:
    """Why a column that nothing uses may matter. Where quantities show the returns, other negative numbers do not."""
    header = plain(column)
    if _may_be_events(header, profile):
        values = listed([value or "(empty)" for value in profile.values], VALUES_SHOWN)
        return Doubt(column, f"has the values {values}", ("--event-column", column, "--like", "VALUE"))
    if _RATING_HEADER.search(header) and (profile.has(Cell.ZERO) or profile.has(Cell.NEGATIVE)):
        if profile.has(Cell.POSITIVE):
            return Doubt(column, "has numbers both above 0 and not", (VALUE.option or "", column))
    elif (
        not has_returns
        and not _ID_HEADER.search(column)
        and profile.has(Cell.NEGATIVE)
        and profile.has(Cell.POSITIVE)
        and (_MONEY_HEADER.search(header) or not profile.has(Cell.FRACTION))
    ):
        return Doubt(column, "has negative numbers, which may be returns", (QUANTITY.option or "", column))
    return None


def _may_be_events(header: str, profile: Profile) -> bool:
    values = [value for value in profile.values if value]
    if not values:
        return False
    if _UNDOING_HEADER.search(header):  # A flag, a date or an amount.
        return bool(YES.intersection(values)) if profile.is_flag else values != ["0"]
    if profile.is_flag:
        return len(profile.values) > 1 and bool(YES.intersection(values))
    short = [value for value in values if len(value) <= _LONGEST_EVENT and value.count(" ") < 3]
    bad = sum(bool(_BAD_VALUE.search(value)) for value in short)
    if len(profile.values) == 1:
        return bool(bad) and bool(_EVENT_HEADER.search(header) or _BAD_VALUE.fullmatch(values[0]))
    if _EVENT_HEADER.search(header):
        return True
    if profile.many:
        return False
    known = sum(bool(_GOOD_VALUE.search(value) or _BAD_VALUE.search(value)) for value in short)
    if 2 * known >= len(values) or any(map(_BAD_VALUE.fullmatch, values)):
        return True
    steps = len(values) <= _MOST_STEPS and not any(re.search(r"\d", value) for value in values)
    return steps and profile.varies_within_pairs()


def uncertain(name: str, doubts: list[Doubt], ignoring: list[str]) -> UncertainError:
    """The error that names each such column and its options. `ignoring` are their names for `--ignore-column`."""
    if sum("--like" in doubt.options for doubt in doubts) > 1:  # Each has values of its own.
        doubts = [
            replace(
                doubt, options=tuple(f"{doubt.column}={word}" if word == "VALUE" else word for word in doubt.options)
            )
            for doubt in doubts
        ]
    lines = [f"{name} has {'columns' if len(doubts) > 1 else 'a column'} that could change what counts as a like."]
    for doubt, header in zip(doubts, ignoring, strict=True):
        lines.append(
            f"{doubt.column} {doubt.holds}. Use it with {shlex.join(doubt.options)}, "
            f"or leave it out with --ignore-column {shlex.quote(header)}."
        )
    if any("--like" in doubt.options for doubt in doubts):
        lines.append("Give --like once for each value that is a like, and '' for an empty cell.")
    return UncertainError("\n".join(lines), tuple(doubts))
