"""A reading option's values: each is for every input or, written `FILE=VALUE`, for one."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fairshot.io.headers import plain

type Values = str | int | Iterable[str | int]
type Choice = Values | Mapping[Any, Values] | None


@dataclass(frozen=True)
class Scope:
    """One input, as an option may name it: by its path, its file name, or its label, such as `truth`."""

    label: str
    path: Path | None = None

    def value_of(self, entry: str) -> str | None:
        """The value, if the entry is `FILE=VALUE` for this input. Paths and headers may have an `=` of their own."""
        for at in (at for at, character in enumerate(entry) if character == "="):
            if self._is_named(entry[:at]):
                return entry[at + 1 :]
        return None

    def _is_named(self, text: str) -> bool:
        if self.path and (text == self.path.name or Path(text).absolute() == self.path.absolute()):
            return True
        return plain(text) == plain(self.label)


def entries_of(given: Choice) -> list[str]:
    """A keyword's value as the command would have it."""
    if isinstance(given, Mapping):
        return [f"{key}={entry}" for key, values in given.items() for entry in entries_of(values)]
    if given is None:
        return []
    return list(map(str, given)) if isinstance(given, Iterable) and not isinstance(given, str) else [str(given)]


class Entries:
    """The entries of one option, and which of them an input has borne out."""

    def __init__(self, given: Choice) -> None:
        self.entries = entries_of(given)
        self.matched: set[str] = set()

    def scoped(self, scope: Scope) -> dict[str, str]:
        """The values that name this input, by their entries."""
        return {entry: value for entry in self.entries if (value := scope.value_of(entry)) is not None}

    def applying(self, scope: Scope) -> dict[str, str]:
        """The values for this input, by their entries: its own, else those for all."""
        return self.scoped(scope) or {entry: entry for entry in self.entries}

    def unmatched(self) -> list[str]:
        return [entry for entry in self.entries if entry not in self.matched]
