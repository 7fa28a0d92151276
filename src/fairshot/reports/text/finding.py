"""The result in a few plain sentences."""

from fairshot.reports.evaluation.measures import Measures
from fairshot.reports.evaluation.results import Evaluation
from fairshot.reports.text.labels import relative


def finding(evaluation: Evaluation) -> list[str]:
    """Who is buried, what changes, and at what cost. What was measured is never mixed with what is expected."""
    names = list(evaluation.audits)
    summary = evaluation.summary
    of_policy = summary is not None and names[0] == "Base"
    sentences = _reach(evaluation, "fairshot" if of_policy else names[-1]) + _exposure(evaluation)
    key = f"ndcg@{evaluation.first.shown_cutoffs[-1]}"
    if key in evaluation.first:
        accuracy = f"Accuracy ({key.upper()})"
        before = evaluation.first[key]
        after = evaluation.last[key]
        change = f"changes by {relative(before, after)}" if before else f"goes from 0 to {after:.3f}"
        sentences.append(f"{accuracy} {change}." if len(names) > 1 else f"{accuracy} is {before:.3f}.")
    elif summary and summary.expected:
        first = summary.expected.before
        second = summary.expected.after
        key = f"ndcg@{summary.k}"
        expected = f"accuracy to change by {relative(first[key], second[key]) or '0%'}"
        if "mdg_zero_share" in first:
            shares = f"from {first['mdg_zero_share']:.1%} to {second['mdg_zero_share']:.1%}"
            expected = f"the share of new items that reach nobody who would like them to go {shares}, and {expected}"
        sentences.append(f"With no later matches to measure on, fairshot expects {expected}.")
    if summary and not summary.repaired:
        sentences.append("These are the base scorer's lists.")
    return sentences


def _subject(evaluation: Evaluation) -> tuple[str, list[Measures]]:
    """The new items, where they are known; else all."""
    if evaluation.first.ages:
        return "new items", [audit.ages["new"] for audit in (evaluation.first, evaluation.last)]
    table = evaluation.first.by_item.filter(evaluation.counted)
    return "new items" if "new" in table and table["new"].all() else "items", [evaluation.first, evaluation.last]


def _reach(evaluation: Evaluation, name: str) -> list[str]:
    items, sides = _subject(evaluation)
    if "mdg_zero_share" in sides[0].figures:
        total = sides[0].counts["items"]
        fate = "reach nobody who would like them"
        shares = [side.figures["mdg_zero_share"] for side in sides]
        opening = f"the {total:,} {items} that have a later match"
    elif "coverage" in sides[0].figures:
        total = sides[0].counts["catalogue_items"]
        fate = "are in nobody's list"
        shares = [1 - side.figures["coverage"] for side in sides]
        opening = f"the {total:,} {items}"
    else:
        return []
    before, after = (f"{round(share * total):,} ({share:.1%})" for share in shares)
    if len(evaluation.audits) == 1:
        return [f"Of {opening}, {before} {fate}."]
    first = next(iter(evaluation.audits))
    return [
        f"Of {opening}, {before} {fate} under {'the base model' if name == 'fairshot' else first}.",
        f"With {name}, that is {after}.",
    ]


def _exposure(evaluation: Evaluation) -> list[str]:
    summary = evaluation.summary
    key, owners = ("provider_ermse", "Providers'") if "provider_ermse" in evaluation.first else ("ermse", "Items'")
    if key in evaluation.first and (summary is None or summary.method == "exposure"):
        before = evaluation.first[key]
        after = evaluation.last[key]
        change = f"goes from {before:,.2f} to {after:,.2f}" if len(evaluation.audits) > 1 else f"is {before:,.2f}"
        return [f"{owners} distance from their fair share of exposure (eRMSE) {change}."]
    if "coverage" not in evaluation.first and "mdg_all" not in evaluation.first:
        return [
            f"The lists hold {evaluation.last.counts['catalogue_items']:,} items, "
            f"whose exposure has a Gini of {evaluation.last['gini']:.2f}."
        ]
    return []
