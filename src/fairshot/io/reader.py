"""The one reader behind every input: a file or a data frame becomes a `Table`, and what is not used is named."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypedDict, Unpack

import polars as pl
from narwhals.typing import IntoDataFrame
from scipy import sparse

from fairshot.errors import FairshotError, unknown
from fairshot.io.choices import Choice, Entries, Scope
from fairshot.io.formats.files import read_file
from fairshot.io.frames import read_frame
from fairshot.io.headerless import Known, with_headers
from fairshot.io.headers import ITEM, QUANTITY, RANK, SCORE, TIME, USER, VALUE, Role, listed, plain
from fairshot.io.layouts import nested, shopify
from fairshot.io.tables import Table
from fairshot.io.tidying import tidy

type Location = str | os.PathLike[str]
type Source = Location | IntoDataFrame | pl.LazyFrame | sparse.sparray[Any, Any] | sparse.spmatrix[Any]
type Remembered = dict[str, dict[str, list[str]]]  # By a table's label, the values of each option.

_FOOTER = re.compile(r"(grand |sub)?totals?:?|sum:?|```", re.IGNORECASE)
_ROLES = {f"{role.name}_column": role for role in (USER, ITEM, VALUE, TIME, QUANTITY, RANK, SCORE)}
_HEADER_OPTIONS = *_ROLES, "event_column", "ignore_column"
_READ_LIKE = {"items": "items", "interactions": "interactions", "feedback": "interactions", "truth": "interactions"}


class Reading(TypedDict, total=False):
    """The keywords that say how to read tables. Every function that reads takes them.

    All but `min_rating` and `column_kind` take one value, a list, or a dictionary by input, such as
    `{"items": "ID", "orders.csv": "sku"}`.

    Attributes:
        user_column: The header of the users' ids, or with no header the column's number. By default it is recognised.
        item_column: The same for the items' ids.
        rating_column: The same for the ratings, counts or weights.
        time_column: The same for the times.
        quantity_column: The same for the quantities, of which the negative ones are returns.
        rank_column: The same for the ranks of lists.
        score_column: The same for the scores.
        event_column: The same for a column that says what happened, such as a view, a purchase or a refund.
        like: The values of the event column that are likes.
        min_rating: The lowest rating that is a like.
        guest_id: A user id that stands for all guests, whose rows are left out.
        ignore_column: Columns to leave out. A name that the catalogue has means the catalogue's column alone.
        column_kind: A dictionary of the kinds of catalogue columns, such as `{"zip": "category"}`.
        encoding: Of text files. UTF-8 by default.
    """

    user_column: Choice
    item_column: Choice
    rating_column: Choice
    time_column: Choice
    quantity_column: Choice
    rank_column: Choice
    score_column: Choice
    event_column: Choice
    like: Choice
    min_rating: float | None
    guest_id: Choice
    ignore_column: Choice
    column_kind: Choice
    encoding: Choice


@dataclass(frozen=True)
class Usage:
    """A table's columns, and what each has been taken for."""

    name: str
    label: str
    columns: list[str]
    used: dict[str, str]

    @property
    def unused(self) -> list[str]:
        return [column for column in self.columns if column not in self.used]


class Reader:
    """Reads the tables of one job, and keeps `notes` on what it found in them. Call `finish` when all is read.

    One that is not `strict` follows another: an option need fit none of its tables, and the catalogue is accounted for.
    """

    def __init__(self, *headers: str | None, strict: bool = True, **reading: Unpack[Reading]) -> None:
        for name in reading.keys() - Reading.__optional_keys__:
            raise unknown("option", name, Reading.__optional_keys__)
        given: dict[str, Any] = dict.fromkeys(Reading.__annotations__) | dict(zip(_ROLES, headers, strict=False))
        given |= reading
        self.min_rating: float | None = given.pop("min_rating")
        self.choices = {option: Entries(value) for option, value in given.items()}
        self.user, self.item, self.value, self.time = (
            role.named(*filter(None, self.choices[f"{role.name}_column"].entries)) for role in (USER, ITEM, VALUE, TIME)
        )
        self.notes: list[str] = []
        self.usage: list[Usage] = []
        self.remembered: Remembered = {}  # For a policy to keep, and to `recall` for the next export.
        self._objections: dict[str, str | None] = {}  # By option, why it fits no table so far; None once it fits one.
        self._recalled: Remembered = {}
        self._of_catalogue: set[str] = set()
        self._strict = strict

    @classmethod
    def of(cls, options: Mapping[str, Any], *, strict: bool = True) -> Reader:
        """From the keywords of `Reading` among other options."""
        return cls(**{name: options.get(name) for name in Reading.__optional_keys__}, strict=strict)

    def recall(self, remembered: Remembered) -> None:
        """Read catalogues and interactions as a fit did, where no option says otherwise."""
        self._recalled = remembered

    def remember(self, scope: Scope, option: str, values: Sequence[str]) -> None:
        """Keep how the catalogue or the interactions were read."""
        if values and scope.label in _READ_LIKE.values():
            self.remembered.setdefault(scope.label, {})[option] = list(values)

    def values(self, option: str, scope: Scope) -> dict[str, str]:
        """An option's values for one input, by their entries: those given for it, else for all, else the fit's."""
        return self._applying(option, scope) or {value: value for value in self._from_fit(option, scope)}

    def _applying(self, option: str, scope: Scope) -> dict[str, str]:
        choices = self.choices[option]
        if option != "ignore_column":
            return choices.applying(scope)
        elsewhere = set() if scope.label == "items" else self._of_catalogue
        return {entry: entry for entry in choices.entries if entry not in elsewhere} | choices.scoped(scope)

    def _from_fit(self, option: str, scope: Scope) -> list[str]:
        return self._recalled.get(_READ_LIKE.get(scope.label, ""), {}).get(option, [])

    def _headers(self, option: str, scope: Scope) -> list[str]:
        """A name for all inputs may be meant for another one, so those of the fit come after it."""
        given = list(self._applying(option, scope).values())
        return [header for header in given + self._from_fit(option, scope) if header]

    def read(
        self,
        source: Source,
        label: str,
        *roles: Role,
        third: Role | None = None,
        known: Known | None = None,
        may_be_empty: bool = False,
    ) -> Table:
        """The table in a file or a data frame. `roles` mark its header row; `label` names a frame in messages.

        With no header, `known` ids check which column is which, and a column of numbers plays the `third` role.
        """
        scope = Scope(label, Path(source) if isinstance(source, str | os.PathLike) else None)
        chosen = {role.name: tuple(self._headers(option, scope)) for option, role in _ROLES.items()}
        chosen["event"] = tuple(self._headers("event_column", scope))
        own_roles = [role.named(*chosen.get(role.name, ())) for role in roles]
        if isinstance(source, str | os.PathLike):
            table = tidy(os.fspath(source), read_file(Path(source), own_roles, self._encoding(scope)))
        else:
            table = tidy(f"The {label} table", read_frame(source, f"The {label} table"))
        table = replace(table, scope=scope, chosen=chosen)
        written = table.frame.columns
        if table.headerless and roles:
            table = with_headers(self._with_ignored(table), own_roles, third, known or {})
        if len(roles) > 1:
            table = shopify.order_lines(nested.flattened(table, own_roles[0], own_roles[1]))
        elif label == "items":
            table = shopify.product_rows(table)
        self._match_headers(table, written)
        table = self._with_ignored(table)
        for role in roles:
            _refuse_footer(table, table.find(role) or table.column(role))
        if table.frame.is_empty() and not may_be_empty:
            raise FairshotError(f"{table.name} has a header but no rows.")
        self.notes += table.notes
        self.usage.append(Usage(table.name, label, table.frame.columns, table.used))
        return replace(table, notes=self.notes)

    def _encoding(self, scope: Scope) -> str:
        choices = self.choices["encoding"]
        names = {entry: name for entry, name in choices.applying(scope).items() if "=" not in name}
        choices.matched.update(names)
        return next(reversed(names.values()), None) or "utf-8"

    def _with_ignored(self, table: Table) -> Table:
        ignored = map(table.spelled, self._headers("ignore_column", table.scope))
        return replace(table, ignored=frozenset(filter(None, ignored)))

    def _match_headers(self, table: Table, written: Sequence[str]) -> None:
        """Note the headers in the options that this table has. It must have those that are for it alone."""
        columns = [*written, *table.frame.columns]
        present = {plain(name) for column in columns for name in (column, column.rpartition(".")[2])}
        for option in _HEADER_OPTIONS:
            choices = self.choices[option]
            found = {
                entry: name for entry, name in self._applying(option, table.scope).items() if plain(name) in present
            }
            for entry, name in choices.scoped(table.scope).items():
                if entry not in found:
                    table.named(name)
            choices.matched.update(found)
            self.remember(table.scope, option, list(found.values()))
            if option == "ignore_column" and table.scope.label == "items":
                self._of_catalogue.update(found)

    def check(self) -> None:
        """Refuse an option that fitted no table: it is a slip, and another column may have stood in."""
        if not self._strict:
            return
        for option in (*_HEADER_OPTIONS, "encoding"):
            for entry in filter(None, self.choices[option].unmatched()):
                file, equals, _ = entry.partition("=")
                names = listed([usage.name for usage in self.usage])
                if equals:
                    raise FairshotError(f"No input is named {file!r}, as in {entry!r}. The inputs are: {names}.")
                if option != "encoding":
                    columns = [column for usage in self.usage for column in usage.columns]
                    raise FairshotError(f"No input has a column named {entry!r}. They have: {listed(columns)}.")
        if self.choices["column_kind"].entries and not any(usage.label == "items" for usage in self.usage):
            raise FairshotError("--column-kind names a column of the catalogue, so it needs --items.")
        for objection in filter(None, self._objections.values()):
            raise FairshotError(objection)

    def fits(self, option: str, objection: str | None) -> None:
        """Record that an option fits a table or, with an `objection`, why not. `check` needs it to fit one."""
        if self._objections.get(option, "") is not None:
            self._objections[option] = objection

    def finish(self) -> None:
        """Check the options, and name the columns that were not used."""
        self.check()
        for usage in self.usage:
            note = f"Columns of {usage.name} that are not used: {listed(usage.unused, 100)}."
            if usage.unused and note not in self.notes and (self._strict or usage.label != "items"):
                self.notes.append(note)


def _refuse_footer(table: Table, column: str) -> None:
    last = table.frame[-1, column] if table.frame.height and table.typed else None
    if isinstance(last, str) and _FOOTER.fullmatch(last):
        raise table.error(-1, column, f"{last!r} looks like a footer. Remove the row, or move it up if it is data")
