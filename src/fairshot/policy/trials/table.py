"""Where each new item's trial stands."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from fairshot.arrays import column_sizes
from fairshot.data.ids import as_given
from fairshot.methods.priced import FittedPrices
from fairshot.policy.state import PolicyState
from fairshot.policy.trials.record import Record


@dataclass(frozen=True)
class Trial:
    """One row of `Policy.trials`, without the item's id."""

    state: Literal["waiting", "on trial", "judged"]
    impressions: int
    clicks: int
    likes: int
    progress: float
    estimate: float
    price: float

    def __str__(self) -> str:
        done = "" if self.state == "judged" else f", {self.progress:.0%} of the way through its trial"
        estimate = f" It draws an estimated {self.estimate:.2g} times the clicks that the model expects."
        return (
            f"It is {self.state}{done}, with {self.impressions:,} impressions and {self.clicks:,} clicks."
            + estimate * bool(self.impressions)
        )


def trials(policy: PolicyState) -> pl.DataFrame:
    """A row for each new item of the pool.

    One that is not judged is on trial if today's lists are expected to show it. A method that makes no forecast has
    those on trial that have been shown.
    """
    job = policy.job
    record = policy.record or Record.empty(*policy.data.seen.shape)
    rows = job.pool.rows
    method = policy.method
    looks = method.exposure if isinstance(method, FittedPrices) and method.exposure is not None else record.looks[rows]
    table = pl.DataFrame(
        {
            "item_id": as_given(policy.pool.ids, "item" in policy.summary.integer_ids),
            "state": np.select([record.judged[rows], looks > 0], ["judged", "on trial"], "waiting"),
            "impressions": record.impressions[rows],
            "clicks": job.clicks[rows],
            "likes": column_sizes(policy.data.likes)[rows],
            "progress": 1 - job.progress.looks_due[rows] / max(job.progress.length, 1),
            "estimate": np.exp(record.log_multipliers[rows]),
            "price": policy.prices[rows],
        }
    )
    return table.filter(job.pool.new)


def trial_of(policy: PolicyState, column: int) -> Trial | None:
    """That of an item of the pool, if it is new."""
    new = policy.job.pool.new
    if column < 0 or not new[column]:
        return None
    return Trial(**trials(policy).drop("item_id").row(int(new[:column].sum()), named=True))


def tally(table: pl.DataFrame) -> str:
    """The table in a sentence."""
    waiting, on_trial, judged = (table.filter(state=state).height for state in ("waiting", "on trial", "judged"))
    return (
        f"Of {table.height:,} new items, {waiting:,} are waiting, {on_trial:,} on trial and {judged:,} judged. "
        f"{(table['clicks'] > 0).sum():,} have had a click."
    )
