"""`fit --previous`: what a fit records of its options, and what the next one takes over."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import Any, cast

import numpy as np
import polars as pl
from pydantic_core import to_jsonable_python

from fairshot.errors import FairshotError
from fairshot.methods import METHODS
from fairshot.models import MODELS
from fairshot.policy.fitting.preparation import Setup
from fairshot.policy.options import FitOptions, Options, Working
from fairshot.policy.state import PolicyState
from fairshot.policy.summary import FitRecipe
from fairshot.settings import Estimator

_SCORER_TABLES = "user_vectors", "item_vectors", "scores"
_TABLES = "items", "holdout", *_SCORER_TABLES
_OF_ONE_RUN = "as_of", *Working.__annotations__
_NEED_TIMES = "horizon", "new_for", "listed_column"
_MOST_ABSENT = 100_000  # They are kept in the manifest, which has a limit.


def carry_over(previous: PolicyState, setup: Setup) -> Setup:
    """Give a new fit the state that its inputs cannot tell it: the retired items, the trials and the arms' salt.

    This comes before training, so that the prices and the budget are those of the pool that will be served.
    """
    setup = _with_trials(previous, setup)
    data = setup.job.data
    ids = pl.Series(retired_ids(previous), dtype=pl.String)
    rows = data.items.rows(ids)
    retired = np.isin(np.arange(len(data.items)), rows)
    data = replace(data, facts=data.facts.with_columns(pl.col("retired") | pl.Series(retired)))
    notes = [f"Items that stay retired: {retired.sum():,}."] if retired.any() else []
    setup = replace(setup, job=replace(setup.job, data=data), notes=setup.notes + notes)
    return recording(setup, salt=previous.summary.salt, absent_retired=tuple(ids.filter(rows < 0).tail(_MOST_ABSENT)))


def _with_trials(previous: PolicyState, setup: Setup) -> Setup:
    """An item that is not yet judged stays new, even if it has sold."""
    if previous.record is None:
        return setup
    old = previous.data
    data = setup.job.data
    item_rows = data.items.rows(old.items.ids)
    record = previous.record.moved(data.users.rows(old.users.ids), item_rows, data.seen.shape)
    if old.timeline and data.timeline:
        record = record.aged(max(data.timeline.now - old.timeline.now, 0) / data.timeline.horizon)
    if not setup.model.weighs_first_likes:
        on_trial = np.isin(np.arange(len(data.items)), item_rows[previous.job.new & ~previous.record.judged])
        data = replace(data, facts=data.facts.with_columns(launched=data.launched | on_trial))
    notes = [*setup.notes, f"Kept the record of {record.impressions.sum():,} impressions, and the trials."]
    setup = replace(setup, job=replace(setup.job, data=data, record=record), notes=notes)
    return recording(setup, shown=previous.summary.shown)


def retired_ids(policy: PolicyState) -> list[str]:
    """The policy's retired items, after those that its fit's inputs no longer had."""
    items = policy.data.items
    absent = pl.Series(policy.summary.absent_retired, dtype=pl.String)
    return [*absent.filter(items.rows(absent) < 0), *items.ids.filter(policy.data.facts["retired"])]


def recording(setup: Setup, **fields: object) -> Setup:
    """The same, with further fields for the summary."""
    return replace(setup, record={**setup.record, **fields})


def recipe_of(options: Mapping[str, Any]) -> FitRecipe:
    """What the next fit needs to know of these options."""
    given = {name: value for name, value in options.items() if value is not None and name not in _OF_ONE_RUN}
    inputs = [name for name in given if name in _TABLES or (name == "semantic" and Path(given[name]).exists())]
    kept = {name: _as_json(value) for name, value in given.items() if name not in inputs}
    return FitRecipe(options=dict(sorted(kept.items())), inputs=sorted(inputs))


def _as_json(value: object) -> Any:
    if isinstance(value, Estimator):
        return value.model_dump(mode="json", exclude_unset=True)
    if isinstance(value, timedelta):
        return value / timedelta(days=1)
    return to_jsonable_python(
        value, fallback=lambda other: other.item() if isinstance(other, np.generic) else str(other)
    )


def inherited_options(previous: PolicyState, given: FitOptions, notes: list[str]) -> FitOptions:
    """The previous fit's options, under those that are given now."""
    now: dict[str, Any] = dict(given)
    recipe = previous.summary.recipe or _inferred_recipe(previous, notes)
    brings_scorer = any(now.get(name) is not None for name in ("model", *_SCORER_TABLES))
    replaced = {"model", *_SCORER_TABLES} if brings_scorer else set()
    for name in recipe.inputs:
        if name == "holdout" and name not in now:
            notes.append("The previous fit had a --holdout, and this one has none.")
        elif name not in now.keys() | replaced:
            raise FairshotError(
                f"The previous policy was fitted with {_flag(name)}. A policy names no file, so give it again."
            )
    replaced |= now.keys() - {"set"} | set(_NEED_TIMES if now.get("ignore_time") else ())
    kept: dict[str, Any] = {name: value for name, value in recipe.options.items() if name not in replaced}
    settings = _inherited_settings(previous, kept.pop("set", {}), now, brings_scorer)
    notes.append(f"Options kept from the previous policy: {_spelled(kept, settings, now.get('set') or {})}.")
    for name, fitted in ("model", previous.model.settings), ("method", previous.method.settings):
        if isinstance(kept.get(name), dict):
            kept[name] = _kind_of(fitted)(**kept[name])
    return cast(FitOptions, kept | now | {"set": settings | dict(now.get("set") or {})})


def _inherited_settings(
    previous: PolicyState, settings: dict[str, Any], now: Mapping[str, Any], brings_scorer: bool
) -> dict[str, Any]:
    """Less those of a model or a method that this fit replaces with another."""
    model, method = (getattr(now.get(name), "label", now.get(name)) for name in ("model", "method"))
    staying = [
        (previous.model.settings, not brings_scorer or model == previous.summary.model),
        (previous.method.settings, method in (None, previous.summary.method)),
    ]
    names = {name for fitted, stays in staying if stays for name in fitted.model_dump()}
    return (
        settings if all(stays for _, stays in staying) else {name: settings[name] for name in settings.keys() & names}
    )


def _kind_of(fitted: Estimator) -> type[Estimator]:
    if not isinstance(fitted, Estimator):
        raise FairshotError(f"The previous policy was fitted with your class {fitted.label}. Import it first.")
    return type(fitted)


def _inferred_recipe(policy: PolicyState, notes: list[str]) -> FitRecipe:
    """From the summary, which does not tell what was asked for from what was chosen."""
    summary = policy.summary
    notes.append(
        "The previous policy has no record of its options, so they come from its summary. "
        "Give any column names, --ignore-column and --semantic again."
    )
    options = {name: getattr(summary, name) for name in Options.model_fields}
    options |= {"ignore_time": policy.data.timeline is None, "horizon": summary.horizon}
    options["set"] = {name: value for name, value in summary.settings.items() if value is not None}
    for name, label, known in ("model", summary.model, MODELS), ("method", summary.method, METHODS):
        options[name] = label if label in known else None
    tables = {"vectors": ["user_vectors", "item_vectors"], "scores": ["scores"]}.get(summary.model, [])
    tables += ["items"] * bool(summary.columns or summary.provider)
    return recipe_of(options | dict.fromkeys(tables, True))


def _flag(name: str) -> str:
    return "-k" if name == "k" else f"--{name.replace('_', '-')}"


def _spelled(options: Mapping[str, Any], settings: Mapping[str, Any], overridden: Mapping[str, Any]) -> str:
    """Those that are not the defaults."""
    defaults = dict(Options()) | {"ignore_time": False, "ignore_column": []}
    words = []
    for name, value in options.items():
        if value != defaults.get(name):
            values = value if isinstance(value, list) else [value]
            words += [_flag(name) if one is True else f"{_flag(name)} {one}" for one in values]
    words += [f"--set {name}={value}" for name, value in settings.items() if name not in overridden]
    return " ".join(words) or "the defaults"
