"""The report of `run`, `audit` and `compare`, in the order of its reader's questions."""

import numpy as np

from fairshot.metrics.exposure import lorenz
from fairshot.reports.evaluation.results import Evaluation
from fairshot.reports.pages import report_charts as charts
from fairshot.reports.pages.page import Section, page
from fairshot.reports.pages.report_examples import shown_examples
from fairshot.reports.pages.report_tables import search_tables
from fairshot.reports.text import tables
from fairshot.reports.text.advice import advice
from fairshot.reports.text.audit_text import audit_lines
from fairshot.reports.text.finding import (
    accuracy,
    finding,
    gained_and_lost,
    headline,
    key_figures,
    overlooked,
    short_of_target,
)
from fairshot.reports.text.fit_text import fit_lines, fit_tables


def report(evaluation: Evaluation, preface: str | None = None) -> str:
    """The page for one set of lists or several, and for the policy behind them if there is one."""
    first_step, *further = advice(evaluation)
    sections = [
        _problem(evaluation),
        _change(evaluation),
        _cost(evaluation),
        Section("What happened to my item or my seller?", searchable=search_tables(evaluation)),
        Section("What should we do now?", answer=[first_step], lines=further),
        _making(evaluation),
    ]
    usual = "Lists compared" if evaluation.leaders else "An audit of recommendation lists"
    return page(
        evaluation.title or ("A fair shot for every item" if evaluation.from_policy else usual),
        finding(evaluation),
        sections,
        preface,
        headline=headline(evaluation),
        next_step=first_step,
        key_figures=key_figures(evaluation),
        meanings=_names(evaluation),
        options=evaluation.options,
    )


def _names(evaluation: Evaluation) -> dict[str, str]:
    if not evaluation.against_base:
        return {}
    base, last = evaluation.audits
    if not evaluation.from_policy:
        return {base: "The given policy's model, with nothing promoted. The audited lists are not that policy's own."}
    return {base: "The recommender's own ranking.", last: "The same, after fairshot has promoted overlooked items."}


def _problem(evaluation: Evaluation) -> Section:
    if evaluation.leaders:
        return Section("")
    first = evaluation.first
    goal = evaluation.criteria.goal
    answer = []
    if goal == evaluation.criteria.reach:
        answer.append(overlooked(evaluation, goal))
    elif "ermse" in goal:
        answer.append(short_of_target(evaluation))
    curve = lorenz(first.by_item["exposure"].to_numpy()[evaluation.counted])
    rest = np.interp(0.9, np.linspace(0, 1, len(curve)), curve)
    answer.append(f"The most shown tenth of the items take {1 - rest:.1%} of all exposure.")
    if new := first.ages.get("new"):
        share = new.counts["catalogue_items"] / first.counts["catalogue_items"]
        answer.append(f"New items are {share:.1%} of the items, and get {new.figures['exposure_share']:.1%} of it.")
    title = "What was wrong?" if evaluation.against_base else "What is overlooked?"
    return Section(
        title, answer=answer, charts=[charts.lorenz_chart(evaluation)], tables=tables.overlooked_tables(evaluation)
    )


def _change(evaluation: Evaluation) -> Section:
    drawn = charts.measured_charts(evaluation)
    figures = tables.figures_table(evaluation)
    details = [*tables.age_tables(evaluation), *tables.cutoff_tables(evaluation)]
    examples = shown_examples(evaluation)
    if evaluation.against_base:
        answer = [gained_and_lost(evaluation)]
        return Section("What changed?", answer=answer, charts=drawn, examples=examples, folded=[figures, *details])
    if evaluation.leaders:
        drawn.append(charts.lorenz_chart(evaluation))
    title = "How do the lists differ?" if evaluation.leaders else "How do the lists measure up?"
    return Section(title, charts=drawn, tables=[figures], examples=examples, folded=details)


def _cost(evaluation: Evaluation) -> Section:
    answer = accuracy(evaluation) if evaluation.against_base else []
    if answer and not evaluation.criteria.accuracy:
        answer.insert(0, "The cost is not measured.")
    return Section(
        "What did it cost, and for whom?" if evaluation.against_base else "How well are users served?",
        answer=answer,
        tables=[*tables.user_tables(evaluation), *tables.newcomer_tables(evaluation)],
    )


def _making(evaluation: Evaluation) -> Section:
    title = "How was this made?"
    lines = audit_lines(evaluation.last)
    if not (evaluation.from_policy and (summary := evaluation.summary)):
        return Section(title, lines=lines)
    forecasts = fit_tables(summary)
    lead = "Any chart and tables here come from the fit. They are not measurements of these lists."
    return Section(
        title,
        lead if forecasts else "",
        charts.trade_charts(summary),
        lines=list(dict.fromkeys([*fit_lines(summary), *lines])),
        folded=forecasts,
    )
