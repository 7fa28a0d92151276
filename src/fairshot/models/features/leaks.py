"""Catalogue columns that give the future away. A model that leans on one has nothing to go by for a new item."""

import numpy as np
import polars as pl

from fairshot.arrays import Flags, Ints
from fairshot.data.catalogue import Column

# A number this close to the order of the items' interaction counts is such a count, or follows from one.
_LEAK = 0.7
_FEWEST_WARM, _FEWEST_NEW = 30, 5
_MOSTLY = 0.9


def leaking_columns(columns: list[Column], warm: Flags, counts: Ints) -> dict[str, str]:
    """The name of each such column, and the reason."""
    numbers = {column.name: column.values for column in columns if column.kind == "number"}
    measures = [pl.Series(counts)]
    leaks = dict[str, str]()
    for _ in range(2):  # A count of bad ratings may follow the count of all ratings more closely than it does sales.
        found = [
            name
            for name, values in numbers.items()
            if name not in leaks and any(_follows(values.filter(warm), measure.filter(warm)) for measure in measures)
        ]
        leaks |= dict.fromkeys(found, " that counts popularity, which new items lack")
        measures = [numbers[name] for name in found]
    if (~warm).sum() >= _FEWEST_NEW:
        for name, values in numbers.items():
            blank = (values.fill_null(0) == 0).to_numpy()
            if name not in leaks and blank[~warm].mean() >= _MOSTLY and blank[warm].sum() <= (1 - _MOSTLY) * warm.sum():
                leaks[name] = " that only warm items have"
    return leaks


def _follows(values: pl.Series, measure: pl.Series) -> bool:
    """Whether the rank correlation is strong, either way: a sales rank falls as sales rise."""
    known = values.is_not_null() & measure.is_not_null()
    sides = [side.filter(known) for side in (values, measure)]
    if known.sum() < _FEWEST_WARM or min(side.n_unique() for side in sides) < 2:
        return False
    return bool(abs(np.corrcoef([side.rank().to_numpy() for side in sides])[0, 1]) > _LEAK)
