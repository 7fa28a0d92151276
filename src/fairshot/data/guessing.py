"""Which input of a fit each of some files is, by its columns."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from fairshot.data.catalogue_rows import CatalogueRows
from fairshot.data.kinds import kind_of
from fairshot.errors import FairshotError
from fairshot.io.cells import as_numbers
from fairshot.io.formats.workbooks import SUFFIXES
from fairshot.io.headerless import UnsettledError
from fairshot.io.headers import QUANTITY, RANK, SCORE, TIME, VALUE, Role
from fairshot.io.reader import Reader
from fairshot.io.tables import Table

_FEWEST_DIMENSIONS = 2


@dataclass
class Guesses:
    """Files and their columns by the keywords of `fit`, and what is wrong with the files that fill none."""

    reading: Mapping[str, Any]
    inputs: dict[str, str] = field(default_factory=dict)
    columns: dict[str, dict[str, str]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, files: Sequence[str], reading: Mapping[str, Any]) -> Guesses:
        guesses = cls(reading)
        # Arrays have no columns, so their names must say which side they are. Failing that, the users' come first.
        arrays = [file for file in files if Path(file).suffix.lower() == ".npy"]
        for file in files:
            if file not in arrays:
                guesses._add_table(file)
        for file in sorted(arrays, key=lambda file: "user" not in Path(file).stem.lower()):
            for_items = "item" in Path(file).stem.lower()
            guesses._add(file, {}, *(["user_vectors"] * (not for_items)), "item_vectors")
        return guesses

    def _add(self, file: str, columns: dict[str, str], *keywords: str) -> None:
        """Under the first of the keywords that is free."""
        if keyword := next((keyword for keyword in keywords if keyword not in self.inputs), None):
            self.inputs[keyword] = file
            self.columns[keyword] = columns
        else:
            self.problems.append(f"{file} is left out, as a fit takes no more of its kind: {keywords[0]}.")

    def _add_table(self, file: str) -> None:
        try:
            self._add_pairs(file)
        except FairshotError as error:
            if self._add_items(file, unsettled=isinstance(error, UnsettledError)) or self._add_user_vectors(file):
                return
            if isinstance(error, UnsettledError):  # The other files may settle it.
                self._add(file, {}, "interactions", "holdout")
            else:
                self.problems.append(str(error))
        else:
            if Path(file).suffix.lower() in SUFFIXES:  # Another sheet may be the catalogue.
                self._add_items(file, unsettled=False)

    def _reader(self) -> Reader:
        return Reader.of(self.reading, strict=False)

    def _add_pairs(self, file: str) -> None:
        reader = self._reader()
        table = reader.read(file, "interactions", reader.user, reader.item, third=reader.value)
        parts = _parts(table, reader.user, reader.item, VALUE, TIME, QUANTITY, RANK, SCORE)
        # A log of what was shown has ranks too, and more besides.
        if set(parts.values()) <= {"user", "item", "rank", "score"} and SCORE.name in parts.values():
            self._add(file, parts, "scores")
        elif set(parts.values()) == {"user", "item", "rank"}:
            self.notes.append(f"{file} has lists, which fit does not take. Measure them with fairshot audit.")
        else:
            self._add(file, parts, "interactions", "holdout")

    def _add_items(self, file: str, *, unsettled: bool) -> bool:
        """Whether the file is a catalogue, or the items' vectors. With no header, it must have each id once."""
        reader = self._reader()
        with suppress(FairshotError):
            rows = CatalogueRows.read(reader, file)
            table = rows.table
            if table.find(reader.user) or (unsettled and table.frame.to_series().is_duplicated().any()):
                return False
            kinds = {name: kind_of(table, name)[0] for name in table.frame.columns if name not in rows.id_columns}
            parts = dict.fromkeys(rows.id_columns, "item") | kinds
            self._add(file, parts, "item_vectors" if _are_vectors(table, kinds) else "items")
            return True
        return False

    def _add_user_vectors(self, file: str) -> bool:
        reader = self._reader()
        with suppress(FairshotError):
            table = reader.read(file, "user vectors", reader.user)
            kinds = {name: kind_of(table, name)[0] for name in table.frame.columns if name != table.find(reader.user)}
            if _are_vectors(table, kinds):
                self._add(file, dict(kinds), "user_vectors")
                return True
        return False


def _parts(table: Table, *roles: Role) -> dict[str, str]:
    found = {column: role.name for role in roles if (column := table.find(role))}
    return dict.fromkeys(table.frame.columns, "not used") | found


def _are_vectors(table: Table, kinds: Mapping[str, str]) -> bool:
    """Whether the columns are one list of floats, or numbers of which some are negative, as no price or size is."""
    if set(kinds.values()) != {"number"} or len(kinds) < _FEWEST_DIMENSIONS:
        return list(kinds.values()) == ["vector"]
    return any((table.parsed(name, as_numbers) < 0).any() for name in kinds)
