"""Who met what, and what is known of the items, on one vocabulary of users and one of items."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from fairshot.arrays import Flags, Floats, Ints, Sparse, column_sizes
from fairshot.data.ids import Vocabulary
from fairshot.data.providers import Providers
from fairshot.data.timeline import Timeline

LABELS = "labels of "  # Before the name of a catalogue column, among the facts.


def summed_values(seen: Sparse) -> Floats:
    """Each item's quality as TWIX has it (Eq. 1): the sum of its interactions' values. Those below 0 count as 0."""
    return np.bincount(seen.indices, np.maximum(seen.data, 0), seen.shape[1]).astype(np.float64)


@dataclass(frozen=True)
class Dataset:
    """The items are all that can be scored."""

    users: Vocabulary
    items: Vocabulary
    seen: Sparse  # The value of every pair in the interactions and the holdout. An entry may be 0.
    likes: Sparse
    facts: pl.DataFrame  # A row an item: `retired`, and any `launched`, `providers`, `quality` and labels.
    timeline: Timeline | None = None

    @cached_property
    def counts(self) -> Ints:
        """How many users have met each item."""
        return column_sizes(self.seen) + self._elsewhere("other_users").astype(np.int64)

    @property
    def launched(self) -> Flags:
        """The items whose first interactions came, or will come, by an update."""
        return self.facts["launched"].to_numpy() if "launched" in self.facts else np.zeros(len(self.items), bool)

    @cached_property
    def summed(self) -> Floats:
        """The sum of each item's values."""
        return summed_values(self.seen) + self._elsewhere("other_values")

    def _elsewhere(self, fact: str) -> Floats:
        """What users outside the data add, where it is a sample."""
        return self.facts[fact].fill_null(0).to_numpy() if fact in self.facts else np.zeros(len(self.items))

    def label_rows(self, column: str) -> dict[str, Ints]:
        """The items that have each value of a catalogue column, by its case-folded spelling."""
        if column not in self._label_rows:
            labels = (
                self.facts.select(label=pl.col(LABELS + column)).with_row_index("row").explode("label").drop_nulls()
            )
            rows: dict[str, list[int]] = {}
            for label, items in labels.group_by("label").agg("row").iter_rows():
                rows.setdefault(label.casefold(), []).extend(items)
            self._label_rows[column] = {label: np.array(items) for label, items in sorted(rows.items())}
        return self._label_rows[column]

    @cached_property
    def _label_rows(self) -> dict[str, dict[str, Ints]]:
        return {}

    @cached_property
    def providers(self) -> Providers | None:
        """The providers, if the catalogue names any."""
        return Providers.of(self.facts["providers"], self.items) if "providers" in self.facts else None

    @property
    def stated_quality(self) -> Floats | None:
        """Each item's quality by the catalogue, if it has a column for that."""
        return self.facts["quality"].fill_null(0).to_numpy() if "quality" in self.facts else None
