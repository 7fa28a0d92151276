"""What a fit read, chose, expects and saw."""

from typing import Literal

from pydantic import BaseModel, Field, JsonValue

from fairshot.methods.base import Figures
from fairshot.policy.options import Options


class Change(BaseModel):
    """The same figures for the base scorer and for the policy."""

    before: Figures
    after: Figures


class HoldoutChange(Change):
    """Figures measured on held-out likes, under the names of the pool's cutoffs that they stand for."""

    items: int
    slots: int  # k, scaled to the holdout's size.
    in_sample: bool
    since: str | None = None  # The date that the model was trained as of, if the likes are those that followed it.


class FitRecipe(BaseModel):
    """What a fit was asked for, as against what it chose. It names no file."""

    options: dict[str, JsonValue]  # A model or a method that was given as an object has its settings here.
    inputs: list[str]  # The options that were files or frames.


class Summary(Options):
    """The record of a fit and of its last update. It holds no user's id or history."""

    model: str
    method: str
    settings: dict[str, JsonValue]
    users: int
    interactions: int
    warm_items: int
    pool_items: int
    new_items: int
    columns: dict[str, str]
    integer_ids: list[Literal["user", "item"]]
    read: list[str]  # What was found in the inputs.
    notes: list[str]
    repaired: bool  # Whether the lists are other than the base scorer's.
    expected: Change | None
    holdout: HoldoutChange | None
    frontier: list[Figures]  # Each strength tried: expected on the pool if `expected` is, else on the holdout.
    now: str | None = None  # With times: the moment that the policy predicts from, and how far ahead.
    horizon: str | None = None
    reading: dict[str, dict[str, list[str]]] = Field(default_factory=dict)  # For later tables to be read alike.
    updates: int = 0
    shown: tuple[str, ...] = ()  # The digests of the latest lists that were shown, so that none is counted twice.
    salt: str = ""  # With a user's id, it decides their arm in an experiment.
    recipe: FitRecipe | None = None  # None for a policy that did not come from `fit`, or came from 0.1.0.
    absent_retired: tuple[str, ...] = ()  # Items that were retired, and that a later fit's inputs did not have.
