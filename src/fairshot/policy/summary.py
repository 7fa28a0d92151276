"""What a fit read, chose, expects and saw."""

from pydantic import BaseModel

from fairshot.fairness.base import Figures


class Change(BaseModel):
    """The same figures for the base scorer and for the policy."""

    before: Figures
    after: Figures


class HoldoutChange(Change):
    """Figures measured on held-out items, under the names of the pool's cutoffs that they stand for."""

    items: int
    slots: int  # k, scaled to the holdout's size.
    in_sample: bool


class Summary(BaseModel):
    """The record of a fit. It holds no user's id or history."""

    model: str
    method: str
    pool: str
    k: int
    max_loss: float
    seed: int
    warm_after: int
    settings: dict[str, bool | int | float | str | None]
    users: int
    interactions: int
    warm_items: int
    pool_items: int
    new_items: int
    columns: dict[str, str]
    notes: list[str]
    expected: Change | None
    holdout: HoldoutChange | None
