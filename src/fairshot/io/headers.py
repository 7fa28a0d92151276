"""Which column plays which part, under the spellings that people use."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace


def plain(header: str) -> str:
    """A header without its case, spaces and punctuation, or the type that RecBole writes after it."""
    return re.sub(r":(token|float)(_seq)?\s*$|[\W_]", "", header).casefold()


def listed(names: Sequence[str], most: int = 30) -> str:
    """Headers or values for a message, cut short if they are many or long."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(name[:40] for name in names[:most]) + more


@dataclass(frozen=True)
class Role:
    """A part that a column plays. `spellings` come in tiers: a match in one hides those in later tiers."""

    name: str
    spellings: tuple[tuple[str, ...], ...]
    option: str | None = None
    position: str | None = None  # The column's number, for a table with no header.

    @property
    def header(self) -> str:
        """A header that plays this role."""
        return self.spellings[0][0]

    def named(self, *headers: str) -> Role:
        """This role, with the user's own headers ahead of the common spellings."""
        own = tuple((plain(header),) for header in headers if not header.isdigit())
        position = next(filter(str.isdigit, headers), self.position)
        return replace(self, spellings=(*own, *self.spellings), position=position)

    def or_bare_id(self) -> Role:
        """This role in a table with one kind of id, where `id` can mean nothing else. It ranks above a bare noun."""
        nouns = max(at for at, tier in enumerate(self.spellings) if self.name in tier)
        return replace(self, spellings=(*self.spellings[:nouns], ("id",), *self.spellings[nouns:]))

    def matches(self, headers: Sequence[str]) -> list[str]:
        """The headers in the best tier that has any."""
        for tier in self.spellings:
            if found := [header for header in headers if plain(header) in tier]:
                return found
        return []


def _in_order(spellings: str) -> tuple[tuple[str, ...], ...]:
    """A tier for each, as one export may have several of them."""
    return tuple((spelling,) for spelling in spellings.split())


def _id_role(name: str, nouns: str, codes: str, in_exports: str) -> Role:
    others = nouns.split()
    tiers = (f"{name}id",), tuple(f"{noun}id" for noun in others), tuple(codes.split()), (name, *others)
    return Role(name, tiers + _in_order(in_exports), f"--{name}-column")


USER = _id_role(
    "user",
    "customer client member reviewer visitor account reader",
    "uid username",
    "userpseudoid email customeremail billingemail emailbilling",
)
ITEM = _id_role(
    "item",
    "product movie film book article artist track song video job",
    "iid sku asin",
    "lineitemsku variantsku productsku itemsku stockcode",
)
VALUE = Role("rating", (("rating", "weight"), ("stars", "overall", "plays", "playcount")), "--rating-column")
TIME = Role(
    "time",
    (
        ("timestamp",),
        ("time", "date", "datetime", "createdat", "unixreviewtime"),
        *_in_order("eventtimestamp eventtime eventdate orderdate invoicedate datecreated"),
    ),
    "--time-column",
)
QUANTITY = Role(
    "quantity", _in_order("quantity qty lineitemquantity itemquantity productquantity productqty"), "--quantity-column"
)
RANK = Role("rank", (("rank",), ("position", "ranking")), "--rank-column")
SCORE = Role("score", (("score",), ("prediction",)), "--score-column")
TITLE = Role("title", (("title",), ("name", "productname", "itemname", "movietitle", "booktitle")))
