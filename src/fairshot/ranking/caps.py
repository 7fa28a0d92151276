"""A limit on the items of one provider in a list."""

from dataclasses import dataclass, replace

import numpy as np

from fairshot.arrays import Ints, Sparse
from fairshot.ranking.kernels.caps import keep_within_cap
from fairshot.state import State


@dataclass(frozen=True)
class Cap(State):
    """Going down a list, an item is passed over if any of its providers has `most` items above it."""

    providers: Sparse  # Items × providers.
    most: int

    def for_items(self, rows: Ints) -> Cap:
        return replace(self, providers=self.providers[rows])

    def places(self, items: Ints, k: int) -> Ints:
        """For each ranked list, the places of the first k items that stay; then -1."""
        places = np.full((len(items), k), -1, np.int32)
        structure = self.providers.indptr.astype(np.int64), np.require(self.providers.indices, np.int32, "W")
        counts = np.zeros(self.providers.shape[1], np.int32)
        keep_within_cap(np.ascontiguousarray(items, np.int32), *structure, self.most, counts, places)
        return places
