"""The part of a fit that does not depend on the method: reading, holding out and training."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fairshot import progress as bars
from fairshot.arrays import Arrays, Ints, pattern
from fairshot.data.inputs import Inputs, Sources, read_inputs
from fairshot.errors import FairshotError
from fairshot.fairness.base import Repair, Trial
from fairshot.io.frames import FrameKind, kind_of
from fairshot.io.reader import Reader
from fairshot.models.base import Model, Trained
from fairshot.models.features.encoders import Features, item_features
from fairshot.policy.job import Job
from fairshot.policy.options import Options, check_settings, choose_method, choose_model, model_name
from fairshot.policy.outcome import apply
from fairshot.policy.policy import Policy
from fairshot.policy.splitting import Split, split
from fairshot.policy.summary import HoldoutChange, Summary
from fairshot.ranking.scorer import Product, of_offers

_FEWEST_SCORED_MATCHES = 200


@dataclass(frozen=True)
class Prepared:
    """A trained scorer and its trial. Any number of methods can make a policy from it."""

    job: Job
    features: Features
    model: str
    model_settings: Mapping[str, object]
    scorer: Product
    weights: Arrays
    scored_rows: Ints
    trial: Trial | None
    record: Mapping[str, object]  # What the summary says of the inputs.
    frame_kind: FrameKind

    def policy(
        self, method: str | None, settings: Mapping[str, object] | None = None, max_loss: float | None = None
    ) -> Policy:
        """Apply a method, under the budget of the options or under another."""
        return self.repaired(method, settings, max_loss)[0]

    def repaired(
        self, method: str | None, settings: Mapping[str, object] | None, max_loss: float | None = None
    ) -> tuple[Policy, Repair]:
        """The policy, and the repair behind it."""
        job = self.job
        trial = self.trial
        name = _method_name(method, self.job)
        if max_loss is not None:
            job = replace(job, options=job.options.changed(max_loss=max_loss))
            trial = trial and replace(trial, problem=replace(trial.problem, max_loss=max_loss / 100))
        repairer = choose_method(name, self.model, settings or {}, job.options.provider)
        applied = apply(repairer, job, self.scorer, self.scored_rows, trial)
        repair = applied.repair
        summary = Summary.model_validate(
            {
                **job.options.model_dump(),
                **self.record,
                **applied.summary_fields(),
                "model": self.model,
                "method": name,
                "settings": {**self.model_settings, **repairer.model_dump(), **repair.settings},
                "holdout": trial and _rehearsed(trial, repair, not applied.changed),
            }
        )
        policy = Policy(
            summary=summary,
            data=job.data,
            features=self.features,
            model_scorer=self.scorer,
            weights=self.weights,
            scored_rows=self.scored_rows,
            scorer=applied.scorer,
            memory=repair.memory,
            prices=applied.prices,
            owed=np.zeros(len(job.owner_ids)),
            frame_kind=self.frame_kind,
        )
        return policy, repair


def prepare(
    reader: Reader,
    sources: Sources,
    options: Options,
    *,
    model: str | None = None,
    method: str | None = None,
    settings: Mapping[str, object] | None = None,
    ignore_columns: Sequence[str] = (),
    semantic: str | None = None,
) -> Prepared:
    """`method` is only checked here, so that a slip does not come to light after the training."""
    has_vectors = sources.user_vectors is not None or sources.item_vectors is not None
    settings = settings or {}
    name = model_name(
        model, ["vectors"] * has_vectors + ["scores"] * (sources.scores is not None), sources.items is not None
    )
    check_settings(name, method, settings, options.provider)
    with bars.stage("Reading"):
        quality = str(settings["quality"]) if settings.get("quality") else None
        inputs = read_inputs(reader, sources, ignore_columns=ignore_columns, provider=options.provider, quality=quality)
        job = Job(inputs.data, None, options)
        features, fates = item_features(inputs.columns, job.warm, inputs.data.counts, semantic)
        job = replace(job, features=features.matrix)
    if name == "content" and not model and features.matrix is None and options.pool == "all":
        name = "als"
    choose_method(_method_name(method, job), name, settings, options.provider)
    recommender = choose_model(name, settings)
    scorer = _own_scorer(inputs)
    scored = job.scored_users(scorer)
    held = split(inputs.data, job.warm, inputs.held_out, options.pool == "new", options.seed)
    if sources.holdout is not None and held and not held.given:
        reader.notes.append(
            "The holdout is too small, or not of the kind that the pool needs, so other likes stood in."
        )
    if inputs.vectors and (blank := int((~inputs.vectors[1][~job.warm].any(axis=1)).sum())):
        reader.notes.append(
            f"{blank:,} new items have a vector of zeros, which says nothing of who would like them. "
            "A model that reads the catalogue, such as --model content or als with --items, would."
        )
    if scorer:
        trial = _trial_of_own(scorer, job, held, scored, reader.notes)
        weights = {}
        chosen = {}
    else:
        assert recommender
        trained, trial = _train(recommender, job, held, scored)
        scorer = trained.scorer
        weights = trained.weights
        chosen = trained.model.model_dump()
    record = {"columns": fates, "integer_ids": inputs.integer_ids, "read": reader.notes}
    return Prepared(
        job, features, name, chosen, scorer, weights, scored, trial, record, kind_of(sources.interactions) or "polars"
    )


def _method_name(method: str | None, job: Job) -> str:
    if job.warm.all() and (job.options.pool == "new" or method == "opportunity"):
        raise FairshotError(
            f"There are no new items: each of the {len(job.warm):,} has at least {job.options.warm_after} of the "
            "interactions. Add the new items to the catalogue or the vectors, or raise --warm-after."
        )
    return method or ("exposure" if job.warm.all() else "opportunity")


def _own_scorer(inputs: Inputs) -> Product | None:
    if inputs.scores is not None:
        return of_offers(inputs.scores)
    return inputs.vectors and Product(*inputs.vectors)


def _train(model: Model, job: Job, held: Split | None, scored: Ints) -> tuple[Trained, Trial | None]:
    """Choose the model's open settings on the held-out likes, then train it on all."""
    trial = None
    if held and (sampled := job.trial_users(held, scored))[1].nnz:
        users, matches, holdout = sampled

        def judge(scorer: Product) -> float:
            return float(holdout.accuracy(scorer.for_users(users).for_items(held.pool_rows)).mean())

        with bars.stage("Training without the held-out likes"):
            trained = model.train(job.lesson(held), judge)
        problem = job.problem(trained.scorer, users, split=held, cutoffs=holdout.cutoffs)
        model = trained.model
        trial = Trial(problem, matches, holdout, in_sample=False)
    with bars.stage("Training"):
        return model.train(job.lesson(), None), trial


def _trial_of_own(scorer: Product, job: Job, held: Split | None, scored: Ints, notes: list[str]) -> Trial | None:
    """The user's own scorer cannot be trained again, so it is in-sample on any likes but their holdout's."""
    if held and scorer.offers is not None:
        offered = pattern(scorer.offers).multiply(held.matches).tocsr()[:, held.pool_rows]
        if offered.nnz < _FEWEST_SCORED_MATCHES:
            notes.append(
                "Too few of the scored pairs are known likes to measure a cost by. Give likes that the ranker never "
                "saw as --holdout, with their scores in --scores, or fix the strength with --set."
            )
            return None
    if held is None or not (sampled := job.trial_users(held, scored))[1].nnz:
        return None
    users, matches, holdout = sampled
    return Trial(job.problem(scorer, users, split=held, cutoffs=holdout.cutoffs), matches, holdout, not held.given)


def _rehearsed(trial: Trial, repair: Repair, unchanged: bool) -> HoldoutChange | None:
    """Measure the base and the repaired scorer on the held-out likes."""
    if repair.rehearsal is None and not unchanged:
        return None
    holdout = trial.holdout
    problem = trial.problem
    before = holdout.figures(problem.base, problem.new)
    after = before if repair.rehearsal is None else holdout.figures(repair.rehearsal, problem.new)
    return HoldoutChange(
        before=before, after=after, items=len(problem.pool_rows), slots=holdout.cutoffs[-1], in_sample=trial.in_sample
    )
