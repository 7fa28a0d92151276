"""Part of the catalogue, such as a category page or what is in stock. Prices do not carry over to it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from fairshot.arrays import Flags, Ints, placed
from fairshot.data.dataset import LABELS
from fairshot.errors import FairshotError, unknown
from fairshot.io.headers import plain
from fairshot.methods.base import Carried
from fairshot.methods.priced import FittedPrices
from fairshot.policy.fitting.applying import apply, summary_fields
from fairshot.policy.fitting.base import Base
from fairshot.policy.state import PolicyState

# A catalogue column, and the value or the values of which an item must have one.
type Filter = Mapping[str, str | Sequence[str]]

_MOST_BYTES = 2**29  # Of the users' vectors of all the parts that are kept.
_MOST_PARTS = 256


def parse_filter(entries: Sequence[str]) -> dict[str, list[str]]:
    """From entries such as `genres=Comedy`."""
    wanted: dict[str, list[str]] = {}
    for entry in entries:
        name, equals, value = entry.partition("=")
        if not equals:
            raise FairshotError(f"A filter is COLUMN=VALUE, such as genres=Comedy, not {entry[:50]!r}.")
        wanted.setdefault(name.strip(), []).append(value)
    return wanted


def narrowed(policy: PolicyState, candidates: Ints | None, wanted: Filter | None) -> Ints | None:
    """The sorted columns of the pool that are candidates and pass the filter. None stands for all."""
    columns = None if candidates is None else np.setdiff1d(candidates, [-1])
    for name, values in (wanted or {}).items():
        passing = np.flatnonzero(_passing(policy, name, values)[policy.job.pool.rows])
        columns = passing if columns is None else np.intersect1d(columns, passing)
    return None if columns is None or len(columns) == len(policy.pool) else columns


def _passing(policy: PolicyState, name: str, values: str | Sequence[str]) -> Flags:
    names = [fact.removeprefix(LABELS) for fact in policy.data.facts.columns if fact.startswith(LABELS)]
    if not names:
        raise FairshotError(
            f"The policy has no catalogue column to filter by, such as {name[:50]!r}. Fit with --items."
        )
    if (column := next((one for one in names if plain(one) == plain(name)), None)) is None:
        raise unknown("filter", name[:50], names)
    rows = policy.data.label_rows(column)
    flags = np.zeros(len(policy.data.items), bool)
    for value in values if isinstance(values, Sequence) and not isinstance(values, str) else [values]:
        if (label := str(value).strip().casefold()) not in rows:
            raise unknown(f"value of {column}", label[:50], rows)
        flags[rows[label]] = True
    return flags


def has_prices(policy: PolicyState) -> bool:
    """Whether its lists for a part differ from its whole ranking, filtered."""
    return isinstance(policy.method, FittedPrices) and policy.method.terms is not None


def is_priced(policy: PolicyState, columns: Ints) -> bool:
    """Whether `priced_part` has its answer ready."""
    return columns.astype(np.int64).tobytes() in policy.parts


def priced_part(policy: PolicyState, columns: Ints) -> PolicyState:
    """The policy whose pool is these columns alone, priced within the same budget. The latest few are kept."""
    key = columns.astype(np.int64).tobytes()
    part = policy.parts.get(key) or _priced(policy, columns)
    most = int(np.clip(_MOST_BYTES // (policy.method.scorer.users.nbytes + policy.data.seen.nnz), 1, _MOST_PARTS))
    policy.parts.pop(key, None)
    policy.parts[key] = part
    for oldest in list(policy.parts)[:-most]:
        policy.parts.pop(oldest, None)
    return part


def _priced(policy: PolicyState, columns: Ints) -> PolicyState:
    data = policy.data
    summary = policy.summary
    listed = placed(np.ones(len(columns), bool), policy.job.pool.rows[columns], len(data.items))
    job = replace(policy.job, data=replace(data, facts=data.facts.with_columns(retired=pl.Series(~listed))))
    base = Base(job, policy.model, policy.scored_rows, policy.newcomer, policy.calibrator)
    nothing = Carried(np.zeros(len(columns)), np.zeros(len(job.owner_ids)))
    method, changed = apply(
        base, partial(policy.method.update, budget=summary.budget, carried=nothing), summary.budget, True
    )
    summary = summary.changed(**summary_fields(base, method, changed))
    return replace(PolicyState.of(summary, base, policy.features, method, nothing.owed), part_of=(policy, columns))
