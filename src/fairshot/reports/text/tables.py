"""What was measured, as tables of plain text."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from fairshot.arrays import Ints
from fairshot.reports.evaluation.measures import Measures, at_cutoff
from fairshot.reports.evaluation.measuring import Measured
from fairshot.reports.evaluation.results import Evaluation
from fairshot.reports.text.labels import LABELS, digits, label, relative, with_interval
from fairshot.reports.text.text_table import TextTable

_MOST_ROWS = 20
_HISTORY_PARTS = 5


def audit_lines(audit: Measured) -> list[str]:
    """The counts behind an audit."""
    counts = audit.counts
    lines = [
        *audit.notes,
        f"{counts['listed_users']:,} lists; exposure is measured over {counts['catalogue_items']:,} items.",
    ]
    if small := counts.get("targets_under_one_slot"):
        lines.append(f"{small:,} items have a target under one slot's worth, which one batch of lists cannot meet.")
    if "matches" not in counts:
        return [*lines, "With no --truth, accuracy and who reaches whom are not measured."]
    outside = counts["matches_outside_the_pool"]
    return [
        *lines,
        f"{counts['matches']:,} matches of {counts['users']:,} users and {counts['items']:,} items.",
        *newcomer_lines(audit),
        f"Counted as zero: {counts['matched_users_without_a_list']:,} matched users with no list, "
        f"and {counts['matched_items_in_no_list']:,} matched items in no list.",
        f"Not counted: {counts['listed_items_without_a_match']:,} listed items with no match"
        + (f", and {outside:,} rows of the truth whose items are outside the policy's pool." if outside else "."),
    ]


def newcomer_lines(audit: Measured) -> list[str]:
    """Who was set apart, and how the list for users with no history would have served them."""
    if not (apart := audit.counts.get("newcomers_set_apart")):
        return []
    line = f"{apart:,} users first appear in the truth, and are measured apart"
    if audit.newcomers is None:
        return [f"{apart:,} users first appear in the truth and have no list. They are left out."]
    key = at_cutoff("ndcg", audit.shown_cutoffs[-1])
    return [f"{line}: with the fallback list, their {label(key)} is {with_interval(audit.newcomers, key)}."]


def headline_keys(audit: Measured) -> list[str]:
    """NDCG at each cutoff that the lists reach, and the other figures for whole lists."""
    accuracy = [key for cutoff in audit.shown_cutoffs if (key := at_cutoff("ndcg", cutoff)) in audit]
    return accuracy + [name for name in LABELS if name in audit]


def figures_table(evaluation: Evaluation) -> TextTable:
    """Each set of lists in a column, and its paired difference from the first in another."""
    changes = evaluation.differences
    headers = ["", *evaluation.audits, *("Change" if len(changes) == 1 else f"Change: {name}" for name in changes)]
    rows = [
        [
            label(key),
            *(with_interval(audit, key) for audit in evaluation.audits.values()),
            *(with_interval(one, key, "+") for one in changes.values()),
        ]
        for key in headline_keys(evaluation.first)
    ]
    title = "Measured on the truth" if "matches" in evaluation.first.counts else "Measured on the lists"
    paired = " A change's interval is paired: it resamples the same users or items for both." if changes else ""
    return TextTable(title, headers, rows, f"In brackets: 95% intervals.{paired}")


def _across(
    evaluation: Evaluation, title: str, rows: list[tuple[str, str, list[Measures]]], note: str = ""
) -> list[TextTable]:
    cells = [
        [name, *(with_interval(side, key) for side in sides)] for name, key, sides in rows if key in sides[0].figures
    ]
    return [TextTable(title, ["", *evaluation.audits], cells, note)] if cells else []


def cutoff_tables(evaluation: Evaluation) -> list[TextTable]:
    """Fairness nearer the top of the lists, where it cannot be bought with the last slots."""
    sides: list[Measures] = list(evaluation.audits.values())
    rows = [
        (f"{LABELS[name]}, top {cutoff}", at_cutoff(name, cutoff), sides)
        for name in ("mdg_zero_share", "mdg_min10", "mdg_all")
        for cutoff in evaluation.first.shown_cutoffs[:-1]
    ]
    return _across(evaluation, "Nearer the top of the lists", rows)


def age_tables(evaluation: Evaluation) -> list[TextTable]:
    """New and warm items apart."""
    keys = "mdg_zero_share", "mdg_min10", "mdg_all", "coverage", "exposure_share", "target_share"
    rows = [
        (f"{age.title()}: {LABELS[key]}", key, [audit.ages[age] for audit in evaluation.audits.values()])
        for age in evaluation.first.ages
        for key in keys
    ]
    return _across(evaluation, "New items and warm ones", rows)


def group_tables(evaluation: Evaluation) -> list[TextTable]:
    """The worst-off groups under the first lists."""
    groups = evaluation.first.groups
    key = "mdg_all" if "mdg_all" in evaluation.first else "exposure_share"
    names = sorted((name for name in groups if key in groups[name].figures), key=lambda name: groups[name].figures[key])
    rows = [
        (
            f"{name} ({groups[name].counts['catalogue_items']:,} items)",
            key,
            [audit.groups[name] for audit in evaluation.audits.values()],
        )
        for name in names[:_MOST_ROWS]
    ]
    return _across(evaluation, f"The {len(rows)} worst-off of {len(names):,} groups: {LABELS[key]}", rows)


def provider_tables(evaluation: Evaluation) -> list[TextTable]:
    """The providers farthest from their targets under the first lists or, with no targets, the most exposed."""
    tables = [audit.by_provider for audit in evaluation.audits.values() if audit.by_provider is not None]
    if not tables:
        return []
    first = tables[0]
    aimed = "target" in tables[0]
    gaps = (pl.col("exposure") - (pl.col("target") if aimed else 0)).abs()
    rows = [
        [
            first[row, "provider"],
            f"{first[row, 'items']:,}",
            *([f"{first[row, 'target']:,.1f}"] if aimed else []),
            *(f"{table[row, 'exposure']:,.1f}" for table in tables),
        ]
        for row in first.select(pl.arg_sort_by(gaps, descending=True, maintain_order=True)).to_series().head(_MOST_ROWS)
    ]
    title = f"The {len(rows)} of {first.height:,} providers {'farthest from target' if aimed else 'with most exposure'}"
    return [
        TextTable(
            title,
            ["Provider", "Items", *["Target"] * aimed, *(f"Exposure: {name}" for name in evaluation.audits)],
            rows,
        )
    ]


def user_tables(evaluation: Evaluation) -> list[TextTable]:
    """What users lose from the first lists to each of the others."""
    if not evaluation.differences or not evaluation.first.by_user:
        return []
    cutoff = evaluation.first.shown_cutoffs[-1]
    lengths = evaluation.history_lengths
    before, *others = (audit.by_user[cutoff] for audit in evaluation.audits.values())
    tenth = max(1, len(before) // 10)

    def row(name: str, chosen: Sequence[Ints]) -> list[str]:
        sides = zip(others, chosen, strict=True)
        pairs = ((float(before[users].mean()), float(after[users].mean())) for after, users in sides)
        return [name, *(f"{old:.3f} to {new:.3f}" + (f" ({relative(old, new)})" if old else "") for old, new in pairs)]

    orders = [np.argsort(after - before, kind="stable") for after in others]
    rows = [
        ["Users with a worse list", *(digits("share", float(np.mean(after < before))) for after in others)],
        ["Users with a better list", *(digits("share", float(np.mean(after > before))) for after in others)],
        row("All users", orders),
        row("The worst-hit tenth", [order[:tenth] for order in orders]),
        row("The tenth that gains most", [order[-tenth:] for order in orders]),
    ]
    if lengths is not None and len(before) >= _HISTORY_PARTS:
        parts = np.searchsorted(np.quantile(lengths, np.arange(1, _HISTORY_PARTS) / _HISTORY_PARTS), lengths)
        for users in (np.flatnonzero(parts == part) for part in np.unique(parts)):
            rows.append(
                row(f"With {lengths[users].min():,} to {lengths[users].max():,} interactions", [users] * len(others))
            )
    note = (
        "Any change of order helps some users and hurts others by chance, "
        "so read the worst-hit tenth beside the tenth that gains most."
    )
    return [TextTable(f"What users lose: NDCG@{cutoff}", ["", *evaluation.differences], rows, note)]


def measured_tables(evaluation: Evaluation) -> list[TextTable]:
    """All of them."""
    parts = age_tables, group_tables, provider_tables, cutoff_tables, user_tables
    return [figures_table(evaluation), *(table for part in parts for table in part(evaluation))]
