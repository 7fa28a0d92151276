"""A fit in order: read, hold likes out, fit the model, and then fit any number of methods on it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Unpack

import numpy as np

from fairshot import progress as bars
from fairshot.data.inputs import Inputs, Sources, read_inputs
from fairshot.data.timeline import TimeOptions, date_text
from fairshot.errors import FairshotError
from fairshot.io.reader import Reader
from fairshot.methods import Exposure, Method, Validation
from fairshot.models import FittedModel, Model, Temporal, TrainingSet
from fairshot.models.features.encoders import Features, item_features
from fairshot.models.supplied import Supplied
from fairshot.policy.fitting.applying import apply, summary_fields
from fairshot.policy.fitting.base import Base
from fairshot.policy.fitting.job import Job
from fairshot.policy.fitting.splitting import HeldOut, hold_out, last_horizon
from fairshot.policy.fitting.supplying import supplied, with_later_clicks
from fairshot.policy.fitting.validating import scoring, validation_of
from fairshot.policy.options import FitOptions, Options, check_names, choose_method, choose_model, possible_methods
from fairshot.policy.state import PolicyState
from fairshot.policy.summary import HoldoutChange, Summary
from fairshot.pricing.calibration import calibrate

_DEFAULT_MODELS = "temporal", "content", "als"


@dataclass(frozen=True)
class Prepared:
    """A fitted model, and its validation."""

    base: Base
    features: Features
    validation: Validation | None
    validated_since: str | None
    record: Mapping[str, object]  # What the summary says of the inputs.

    def fair(
        self, method: str | Method | None, settings: Mapping[str, object] | None = None, max_loss: float | None = None
    ) -> PolicyState:
        """Fit a method, under the budget of the options or under another."""
        base = self.base
        options = base.job.options if max_loss is None else base.job.options.changed(max_loss=max_loss)
        chosen = _method(method, base.job, base.model.settings, settings or {}, base.model.scorer.offers is not None)
        fit = partial(chosen.fit, budget=options.budget, validation=self.validation)
        fitted, changed = apply(base, fit, options.budget, chosen.works_on_a_sample)
        seen = None
        if (validation := self.validation) and (fitted.diagnostics.validated or not changed):
            before = validation.figures(validation.base_lists)
            seen = HoldoutChange(
                before=before,
                after=fitted.diagnostics.validated or before,
                items=len(validation.task.pool.rows),
                slots=validation.holdout.cutoffs[-1],
                in_sample=validation.in_sample,
                since=self.validated_since,
            )
        fields = {**dict(options), **self.record, **summary_fields(base, fitted, changed), "holdout": seen}
        owed = np.zeros(len(base.job.owner_ids))
        return PolicyState.of(Summary(**fields), base, self.features, fitted, owed)


@dataclass(frozen=True)
class Setup:
    """What was read, and the model that was chosen for it."""

    job: Job
    inputs: Inputs
    features: Features
    model: Model
    record: Mapping[str, object]
    notes: list[str]

    @property
    def supplied(self) -> bool:
        return isinstance(self.model, Supplied)

    def prepare(self, earlier: Job | None = None) -> Prepared:
        """Fit the model on the job, or on the same job as of an earlier date."""
        job = earlier or self.job
        given = None if earlier else self.inputs.held_out
        notes = self.notes.copy()
        # Only the user knows which likes their own scorer has not seen.
        held = (None if self.supplied and given is not None else last_horizon(job)) or hold_out(job, given)
        if given is not None and held and not held.given and not held.forward:
            notes.append("The holdout is too small, or not of the kind that the pool needs, so other likes stood in.")
        base, validation = supplied(self.inputs, job, held, notes) if self.supplied else _trained(self.model, job, held)
        since = date_text(held.job.data.timeline.now) if held and held.forward and held.job.data.timeline else None
        if validation:
            base = replace(base, calibrator=calibrate(validation.task.prior, validation, by_item=False)[0])
        return Prepared(base, self.features, validation, since, {**self.record, "read": notes})


def prepare(reader: Reader, sources: Sources, /, **given: Unpack[FitOptions]) -> Prepared:
    """All of a fit but the method."""
    return set_up(reader, sources, **given).prepare()


def set_up(reader: Reader, sources: Sources, /, **given: Unpack[FitOptions]) -> Setup:
    """Read the tables and choose the model. The method is checked too, so that a slip does not wait for training."""
    options = Options.parse(given)
    if options.max_per_provider and not options.provider:
        raise FairshotError(
            "--max-per-provider needs --provider, the catalogue's column of sellers, authors or brands."
        )
    settings = given.get("set") or {}
    own = ["vectors"] * (sources.user_vectors is not None or sources.item_vectors is not None)
    own += ["scores"] * (sources.scores is not None)
    if len(own) + bool(asked := given.get("model")) > 1:
        raise FairshotError("Give only one of --model, your own vectors and --scores.")
    possible = [Supplied()] if own else [choose_model(one, settings) for one in ([asked] if asked else _DEFAULT_MODELS)]
    methods = possible_methods(given.get("method"), settings)
    check_names(settings, *possible, *methods)
    with bars.stage("Reading"):
        inputs = read_inputs(
            reader,
            sources,
            provider=options.provider,
            timing=TimeOptions.parse(given),
            quality=next(filter(None, (getattr(one, "quality", None) for one in (*methods, *possible))), None),
        )
        job = Job(inputs.data, None, options)
        job = with_later_clicks(job, inputs) if own else job
        features, fates = item_features(inputs.columns, job.warm, inputs.data.counts, given.get("semantic"))
        job = replace(job, features=features.matrix)
    model = possible[0] if own or asked else _default_model(job, sources, settings, methods)
    _method(given.get("method"), job, model, settings, "scores" in own)
    record = {"model": (own or [model.label])[0], "columns": fates, "integer_ids": inputs.integer_ids}
    return Setup(job, inputs, features, model, record | {"reading": reader.remembered}, reader.notes)


def _default_model(job: Job, sources: Sources, settings: Mapping[str, object], methods: list[Method]) -> Model:
    """`temporal` where there are times, unless a setting shows that the user expects a model with none."""
    needs_content = sources.items is not None and job.options.pool == "new"
    timeless = "content" if job.features is not None or needs_content else "als"
    others = settings.keys() - {name for one in (Temporal(), *methods) for name in type(one).model_fields}
    return choose_model("temporal" if job.data.timeline and not others else timeless, settings)


def _method(
    method: str | Method | None, job: Job, model: Model, settings: Mapping[str, object], from_scores: bool
) -> Method:
    for_exposure = settings.keys() & Exposure.model_fields - type(model).model_fields.keys()
    promotes = job.options.pool == "new" or job.pool.new.any()
    method = method or ("opportunity" if promotes and not for_exposure else "exposure")
    if not job.pool.new.any() and (job.options.pool == "new" or getattr(method, "label", method) == "opportunity"):
        cause = f"each of the {len(job.warm):,} has at least {job.options.warm_after or 1} of the interactions"
        advice = "raise --warm-after"
        if job.data.timeline:
            cause = f"each of the {len(job.warm):,} is too old, or past --warm-after"
            advice = "raise --new-for"
        raise FairshotError(
            f"There are no new items: {cause}. Give a catalogue that has the new items as --items, or {advice}."
        )
    return choose_method(method, model, settings, by_provider=bool(job.options.provider), from_scores=from_scores)


def _trained(model: Model, job: Job, held: HeldOut | None) -> tuple[Base, Validation | None]:
    """Choose the model's open settings on the held-out likes, then fit it on all."""
    if not job.history_lengths.any():
        raise FairshotError(
            "No user likes a warm item, so there is nothing to learn from. Lower --warm-after or --min-rating."
        )
    validation = None
    fit: Callable[[TrainingSet], FittedModel] = model.fit
    if held and (validation_score := scoring(held, len(job.pool.rows))):
        with bars.stage("Training without the held-out likes"):
            fitted = model.fit(held.job.training, validation_score)
        validation = validation_of(held, fitted, len(job.pool.rows), in_sample=False)
        fit = fitted.refit
    with bars.stage("Training"):
        return Base.of(job, fit(job.training)), validation
