"""An experiment's outcome in sentences and tables."""

import polars as pl

from fairshot.policy.serving.arms import CONTROL, FAIR
from fairshot.reports.pages.page import Section
from fairshot.reports.text.text_table import TextTable
from fairshot.workflows.experiment.effects import Effect
from fairshot.workflows.experiment.result import CLICKS, NEW_CLICKS, NEW_EXPOSURE, REACHED, ExperimentOutcome
from fairshot.workflows.findings import Findings

_LABELS = {
    CLICKS: "Clicks per user",
    NEW_CLICKS: "Clicks on new items per user",
    NEW_EXPOSURE: "Exposure of new items per user",
    REACHED: "New items reached, at equal size",
}
_CASES = {"loss": "A loss to detect", "no_change": "No change", "observed": "The change so far"}


def findings(outcome: ExperimentOutcome) -> Findings:
    """The opening ends in the verdict."""
    sections = [Section("The arms", tables=[_figures_table(outcome)], lines=[*outcome.notes, _split(outcome)])]
    if outcome.verdict == "too_early":
        sections.append(Section("The size that a verdict needs", tables=[_sizes_table(outcome)]))
    rows = [(name, one.control, one.fair, one.change, *one.interval) for name, one in outcome.figures.items()]
    schema = {"figure": pl.String} | dict.fromkeys((CONTROL, FAIR, "change", "low", "high"), pl.Float64)
    opening = [*_benefit(outcome), *_verdict(outcome)]
    return Findings("The experiment", opening, sections, pl.DataFrame(rows, schema, orient="row"))


def _interval(effect: Effect) -> str:
    low, high = effect.interval
    return "" if low is None else f"at least {low:+z,.1%}" if high is None else f"{low:+z,.1%} to {high:+z,.1%}"


def _change(effect: Effect) -> str:
    if effect.change is None:
        return f"from 0 ({_interval(effect)})" if effect.fair else ""
    return f"{effect.change:+z,.1%} ({_interval(effect)})"


def _figures_table(outcome: ExperimentOutcome) -> TextTable:
    rows = [["Users", f"{outcome.users[CONTROL]:,}", f"{outcome.users[FAIR]:,}", ""]]
    for name, effect in outcome.figures.items():
        style = ",.1f" if name == REACHED else ",.4f"
        rows.append([_LABELS[name], format(effect.control, style), format(effect.fair, style), _change(effect)])
    note = (
        f"An item is reached when somebody clicks it. Reach is that of {min(outcome.users.values()):,} users of each "
        "arm. The arms share what the policy learns, which understates the benefit to new items."
    )
    headers = ["", "Control", "Fair", "Change (95% interval)"]
    return TextTable("By arm", headers, rows, note * (REACHED in outcome.figures))


def _sizes_table(outcome: ExperimentOutcome) -> TextTable:
    rows = [
        [_CASES[case], f"{size.change:+z.1%}", f"{size.users:,}", f"{size.more_users:,}"]
        for case, size in outcome.needed.items()
        if size.users is not None
    ]
    note = "Each gives a verdict at least four times in five, at this split and with as many clicks for each user."
    if not rows:
        note = "There are too few clicks to tell."
    return TextTable("Users needed", ["If the truth is", "Change", "Users in all", "More users"], rows, note)


def _split(outcome: ExperimentOutcome) -> str:
    split = outcome.split
    found = f"The control arm has {split.observed:.1%} of the users"
    if split.planned is None:
        return f"{found}. To check that against the plan, give --control."
    fit = "fits" if split.ok else "does not fit"
    return f"{found}, which {fit} the plan of {100 * split.planned:.4g}% (p = {split.p_value:.2g})."


def _benefit(outcome: ExperimentOutcome) -> list[str]:
    if (reach := outcome.figures.get(REACHED)) is None or outcome.verdict == "bad_split":
        return []
    low, high = reach.interval
    if low is None:
        return ["No new item has been clicked in either arm."]
    clear = low > 0 or (high is not None and high < 0)
    return [
        f"At equal size, the fair arm reaches {reach.fair:,.0f} new items and the control arm {reach.control:,.0f}"
        + ("." if clear else ", which may be chance.")
    ]


def _verdict(outcome: ExperimentOutcome) -> list[str]:
    if outcome.verdict == "bad_split":
        return [
            _split(outcome),
            "No verdict: users are missing from an arm, or were put in the wrong one. Check the logging first.",
        ]
    clicks = outcome.figures[CLICKS]
    budget = f"the budget of {outcome.max_loss:g}%"
    measured = [] if clicks.change is None else [f"Clicks per user change by {_change(clicks)}."]
    if outcome.verdict != "too_early":
        return [*measured, f"The cost is {'within' if outcome.verdict == 'within_budget' else 'over'} {budget}."]
    loss = outcome.needed["loss"]
    unchanged = outcome.needed["no_change"]
    sizes = []
    if loss.more_users:
        sizes.append(f"Finding a loss of {-100 * loss.change:g}% takes about {loss.more_users:,} more users.")
    if unchanged.more_users:
        sizes.append(f"If nothing is lost, showing that takes about {unchanged.more_users:,} more users.")
    if not sizes and (observed := outcome.needed.get("observed")) and observed.more_users:
        sizes.append(f"That is close to the budget. If it holds, a verdict takes {observed.more_users:,} more users.")
    return [*measured, *sizes, f"It is too early to say whether the cost is within {budget}."]
