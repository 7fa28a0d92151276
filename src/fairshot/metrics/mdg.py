"""Fairness, as items see it: mean discounted gain (Zhu et al., SIGIR 2021, Eq. 1)."""

import numpy as np

from fairshot.arrays import Floats
from fairshot.metrics.hits import Hits

CUTOFF = 100


def mdg(hits: Hits, cutoff: int = CUTOFF, gain: str = "log") -> Floats:
    """MDG of each item with a match: the mean of d(rank) over its matched users, 0 past the cutoff or absent."""
    matched = hits.item_matches > 0
    return hits.gains(hits.item_rows, len(matched), cutoff, gain)[matched] / hits.item_matches[matched]


def family(ascending: Floats) -> dict[str, Floats]:
    """The summaries of items' MDG, sorted along the last axis. A tenth is floor(0.1 × items), and at least one."""
    tenth, fifth = (max(1, ascending.shape[-1] // parts) for parts in (10, 5))
    return {
        "mdg_all": ascending.mean(axis=-1),
        "mdg_min10": ascending[..., :tenth].mean(axis=-1),
        "mdg_min20": ascending[..., :fifth].mean(axis=-1),
        "mdg_max10": ascending[..., -tenth:].mean(axis=-1),
        "mdg_zero_share": np.mean(ascending == 0, axis=-1),
    }


def summary(values: Floats) -> dict[str, float]:
    """The family's figures for one set of items."""
    return {name: float(figure) for name, figure in family(np.sort(values)).items()}
