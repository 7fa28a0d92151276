"""Item features from the catalogue's columns."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy import sparse

from fairshot.arrays import Floats, Ints, Sparse, column_sizes, scaled_rows
from fairshot.data.catalogue import Column

_MOST_TOKENS = 2**15
_BUMPS = 8
# A number this close to the order of the items' interaction counts is such a count, or follows from one.
_LEAK = 0.7
_FEWEST_FOR_LEAK = 30


@dataclass(frozen=True)
class Features:
    """A row of about unit length for each item, in which every column has an equal say, and each column's fate."""

    matrix: Sparse | None
    kinds: dict[str, str]


def item_features(columns: list[Column], warm_rows: Ints, warm_counts: Ints) -> Features:
    """Encode each column by its kind. `warm_counts` are the warm items' numbers of interactions."""
    blocks, kinds = [], dict[str, str]()
    for column in columns:
        kinds[column.name] = column.kind
        if column.kind in ("identifier", "empty"):
            kinds[column.name] += ", left out"
        elif column.kind == "number" and _leaks(column.values.gather(warm_rows), warm_counts):
            kinds[column.name] = "number that counts popularity, which new items lack, left out"
        elif (block := _bumps(column.values) if column.values.dtype.is_float() else _tf_idf(column.values)).nnz:
            blocks.append(scaled_rows(block, 1 / np.sqrt(np.maximum(block.power(2).sum(axis=1), 1e-12))))
        else:
            kinds[column.name] += " that tells no items apart or together, left out"
    if not blocks:
        return Features(None, kinds)
    return Features(sparse.csr_array(sparse.hstack(blocks, format="csr") * np.float32(len(blocks) ** -0.5)), kinds)


def _quantiles(values: pl.Series) -> Floats:
    return ((values.rank() - 0.5) / values.count()).to_numpy()


def _leaks(values: pl.Series, counts: Ints) -> bool:
    known = values.is_not_null()
    values, popularity = values.filter(known), pl.Series(counts).filter(known)
    if len(values) < _FEWEST_FOR_LEAK or values.n_unique() < 2 or popularity.n_unique() < 2:
        return False
    return bool(np.corrcoef(_quantiles(values), _quantiles(popularity))[0, 1] > _LEAK)


def _bumps(values: pl.Series) -> Sparse:
    """Overlapping bumps along the values' order, so that near values look alike whatever their unit or skew."""
    if values.drop_nulls().n_unique() < 2:
        return sparse.csr_array(np.zeros((len(values), 0), np.float32))
    distances = np.abs(_quantiles(values)[:, None] * (_BUMPS - 1) - np.arange(_BUMPS))
    heights: Floats = np.where(distances < 3, np.exp(-(distances**2) / 2), 0).astype(np.float32)
    return sparse.csr_array(heights)


def _tf_idf(tokens: pl.Series) -> Sparse:
    """(1 + log count) × (1 + log(items / items with the token)), for the commonest tokens that two items share."""
    pairs = tokens.to_frame("token").with_row_index("row").explode("token").drop_nulls()
    vocabulary = pairs.select(pl.col("token").unique().sort()).with_row_index("column")
    pairs = pairs.join(vocabulary, on="token")
    entries = np.ones(pairs.height, np.float32), (pairs["row"].to_numpy(), pairs["column"].to_numpy())
    counts = sparse.csr_array(entries, shape=(len(tokens), vocabulary.height))
    holders = column_sizes(counts)
    kept = np.flatnonzero((holders > 1) & (holders < len(tokens)))
    kept = np.sort(kept[np.argsort(-holders[kept], kind="stable")[:_MOST_TOKENS]])
    weights = counts[:, kept]
    rarity = 1 + np.log(len(tokens) / holders[kept]).astype(np.float32)
    weights.data = (1 + np.log(weights.data)) * rarity[weights.indices]
    return weights
