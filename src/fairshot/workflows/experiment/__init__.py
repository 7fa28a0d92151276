"""`experiment`: the verdict of an A/B test, from what was shown and clicked."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Unpack

import numpy as np
from pydantic import Field, NonNegativeInt

from fairshot import progress as bars
from fairshot.arrays import Flags, Floats, pairs_matrix
from fairshot.data.interactions import Ids
from fairshot.errors import FairshotError
from fairshot.io.files import refuse_overwriting
from fairshot.io.forks import ForkSafe
from fairshot.io.reader import Location, Reading, Source
from fairshot.policy.options import Options, Working, reader_of
from fairshot.policy.policy import Policy, load
from fairshot.policy.serving.arms import CONTROL, FAIR
from fairshot.ranking import workers
from fairshot.reports.pages import page
from fairshot.reports.text.text_table import write_text
from fairshot.settings import Settings
from fairshot.workflows.experiment.checks import SplitCheck, check_split, new_rows
from fairshot.workflows.experiment.effects import ArmMeasure, Effect, effects, mean_of, reach_of, users_to_tell
from fairshot.workflows.experiment.log import ShownLog, read_log
from fairshot.workflows.experiment.result import (
    CLICKS,
    NEW_CLICKS,
    NEW_EXPOSURE,
    REACHED,
    Conclusion,
    ExperimentOutcome,
    SizeNeeded,
)
from fairshot.workflows.experiment.wording import findings
from fairshot.workflows.findings import Findings

_USUAL_LOSS_TO_DETECT = 10.0
_FEWEST_USERS = 30  # In each arm, for a verdict.
_FEWEST_CLICKERS = 10  # In both together.


class _ExperimentReading(Reading, Working, total=False):
    pass


class _ExperimentPlan(Settings):
    control: Annotated[float, Field(gt=0, lt=100)] | None
    max_loss: Annotated[float, Field(ge=0, lt=100)]
    detect: Annotated[float, Field(gt=0, lt=100)] | None
    seed: NonNegativeInt

    @property
    def loss_to_detect(self) -> float:
        usual = min(max(_USUAL_LOSS_TO_DETECT, 2 * self.max_loss), (100 + self.max_loss) / 2)
        return usual if self.detect is None else self.detect


@dataclass(frozen=True, repr=False)
class Experiment(ExperimentOutcome, ForkSafe):
    """What an A/B test found.

    Attributes:
        figures: By name, each with `control`, `fair`, the relative `change` and its 95% `interval`.
        users: How many each arm has.
        split: The control arm's `observed` and `planned` share, the `p_value`, and whether that is `ok`.
        max_loss: The budget, in percent of the control arm's clicks per user.
        verdict: `within_budget`, `over_budget`, `too_early` or `bad_split`.
        needed: The `users` and `more_users` that a verdict takes for a `loss`, for `no_change` and for the `observed`.
        notes: What was found in the inputs.
    """

    def __repr__(self) -> str:
        return f"<Experiment: {self.verdict}, {sum(self.users.values()):,} users>"

    def __str__(self) -> str:
        return " ".join(self.findings().opening)

    def _repr_html_(self) -> str:
        return self.findings()._repr_html_()

    def findings(self) -> Findings:
        """Its sentences and tables, with the figures as a frame in `results`."""
        return findings(self)

    def to_json(self) -> str:
        """One object, with a key for each figure and for each other attribute."""
        fields = asdict(self)
        return json.dumps(fields.pop("figures") | fields, indent=2, allow_nan=False)


def experiment(
    log: Source,
    *,
    policy: Policy | Location | None = None,
    new_items: Ids | None = None,
    control: float | None = None,
    max_loss: float | None = None,
    detect: float | None = None,
    report: Location | None = None,
    seed: int = 0,
    **options: Unpack[_ExperimentReading],
) -> Experiment:
    """Compare the arms of `recommend --control` on live traffic, and say whether the cost is within the budget.

    Args:
        log: A row for each item shown: `user_id`, `item_id`, `arm`, `clicked`, and any `rank` and `new`.
        policy: The policy at the launch, or its folder. It gives the budget, the salt and which items are new.
        new_items: The items to count as new, in place of the policy's or the log's.
        control: The planned percentage of users in the control arm. By default it is worked out from their ids.
        max_loss: The percentage of clicks that may be lost. By default the policy's budget, or 1.
        detect: The loss, in percent, to plan the size for. By default 10, or twice the budget if that is more.
        report: A path for an HTML page.
        seed: For the intervals.
        **options: See `Reading` and `Working`.
    """
    reader = reader_of(options, _ExperimentReading)
    if report is not None:
        refuse_overwriting([Path(report)], [log, policy, new_items])
        page.check_page_path(Path(report))
    state = None if policy is None else (policy if isinstance(policy, Policy) else load(policy)).state
    max_loss = (state.summary if state else Options()).max_loss if max_loss is None else max_loss
    plan = _ExperimentPlan(control=control, max_loss=max_loss, detect=detect, seed=seed)
    if plan.loss_to_detect <= plan.max_loss:
        raise FairshotError(f"detect must be a loss over the budget of {plan.max_loss:g}%, not {plan.detect:g}.")
    with workers.using(options.get("threads")), bars.showing(options.get("progress", True)):
        with bars.stage("Reading"):
            shown = read_log(reader, log)
            reader.notes.append(
                f"{shown.name} has {len(shown.clicks):,} rows and {shown.clicks.sum():,.0f} clicks "
                f"of {len(shown.users):,} users."
            )
            new = new_rows(shown, reader, new_items, state)
            reader.finish()
        with bars.stage("Comparing"):
            split = check_split(shown, plan.control, state.summary.salt if state else "")
            result = _judged(shown, new, split, plan, reader.notes)
    if report is not None:
        found = result.findings()
        write_text(found.to_html(), Path(report))
    return result


def _judged(log: ShownLog, new: Flags | None, split: SplitCheck, plan: _ExperimentPlan, notes: list[str]) -> Experiment:
    clicks = _by_user(log, log.clicks)
    measures = {CLICKS: mean_of(clicks)} | ({} if new is None else _new_item_measures(log, new))
    figures = effects(measures, log.control, plan.seed)
    users = {CONTROL: int(log.control.sum()), FAIR: int((~log.control).sum())}
    share = split.planned or split.observed
    limit = -plan.max_loss / 100
    has_clicks = np.count_nonzero(clicks) >= _FEWEST_CLICKERS
    changes = {"loss": -plan.loss_to_detect / 100, "no_change": 0.0}
    if (observed := figures[CLICKS].change) is not None and observed > -1:
        changes["observed"] = observed
    needed = {}
    for case, change in changes.items():
        size = users_to_tell(change, limit, clicks, log.control, share) if has_clicks else None
        size = None if size is None else max(size, int(np.ceil(_FEWEST_USERS / min(share, 1 - share))))
        needed[case] = SizeNeeded(change, size, None if size is None else max(size - len(clicks), 0))
    verdict = _verdict(figures[CLICKS], limit) if has_clicks and min(users.values()) >= _FEWEST_USERS else "too_early"
    return Experiment(
        figures, users, split, plan.max_loss, "bad_split" if split.ok is False else verdict, needed, notes
    )


def _by_user(log: ShownLog, values: Floats) -> Floats:
    return np.bincount(log.user_rows, values, len(log.users)).astype(np.float64)


def _new_item_measures(log: ShownLog, new: Flags) -> dict[str, ArmMeasure]:
    hits = new & (log.clicks > 0)
    exposure = np.ones(len(new)) if log.exposure is None else log.exposure
    return {
        NEW_CLICKS: mean_of(_by_user(log, log.clicks * new)),
        NEW_EXPOSURE: mean_of(_by_user(log, exposure * new)),
        REACHED: reach_of(pairs_matrix(log.user_rows[hits], log.item_rows[hits], (len(log.users), len(log.items)))),
    }


def _verdict(clicks: Effect, limit: float) -> Conclusion:
    low, high = clicks.interval
    if low is not None and low >= limit:
        return "within_budget"
    return "over_budget" if high is not None and high < limit else "too_early"
