"""Which column plays which part, under the spellings that people use."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace


def plain(header: str) -> str:
    """A header without its case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", header).casefold()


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

    def named(self, header: str | None) -> Role:
        """This role, with the user's own header ahead of the common spellings."""
        if header and header.isdigit():
            return replace(self, position=header)
        return replace(self, spellings=((plain(header),), *self.spellings)) if header else self

    def or_bare_id(self) -> Role:
        """This role in a table with one kind of id, where `id` can mean nothing else."""
        return replace(self, spellings=(*self.spellings[:-1], ("id",), self.spellings[-1]))

    def matches(self, headers: Sequence[str]) -> list[str]:
        """The headers in the best tier that has any."""
        for tier in self.spellings:
            if found := [header for header in headers if plain(header) in tier]:
                return found
        return []


def _id_role(name: str, nouns: str, codes: str) -> Role:
    others = nouns.split()
    tiers = (f"{name}id",), tuple(f"{noun}id" for noun in others), tuple(codes.split()), (name, *others)
    return Role(name, tiers, f"--{name}-column")


USER = _id_role("user", "customer client member reviewer visitor account reader", "uid username")
ITEM = _id_role("item", "product movie film book article artist track song video job", "iid sku asin")
VALUE = Role("rating", (("rating", "weight"), ("stars", "overall", "plays", "playcount")), "--rating-column")
TIME = Role("time", (("timestamp",), ("time", "date", "datetime", "createdat", "unixreviewtime")), "--time-column")
RANK = Role("rank", (("rank",), ("position", "ranking")))
SCORE = Role("score", (("score",), ("prediction",)))
TITLE = Role("title", (("title",), ("name", "productname", "itemname", "movietitle", "booktitle")))
