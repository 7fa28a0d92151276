"""What was measured, as tables of plain text."""

from collections.abc import Callable, Sequence

import numpy as np
import polars as pl

from fairshot.arrays import Ints
from fairshot.reports.evaluation.criteria import direction
from fairshot.reports.evaluation.measures import Measures, at_cutoff
from fairshot.reports.evaluation.measuring import Measured
from fairshot.reports.evaluation.results import Evaluation
from fairshot.reports.text.labels import DIRECTIONS, LABELS, digits, label, plain_label, relative, with_interval
from fairshot.reports.text.text_table import TextTable

_MOST_ROWS = 20
_OVERLOOKED = 5
_LONGEST_TITLE = 300
_HISTORY_PARTS = 5

type _Cell = Callable[[Measures, str], str]


def headline_keys(audit: Measured) -> list[str]:
    """NDCG at each cutoff that the lists reach, and the other figures for whole lists."""
    accuracy = [key for cutoff in audit.shown_cutoffs if (key := at_cutoff("ndcg", cutoff)) in audit]
    return accuracy + [name for name in LABELS if name in audit]


def _figures(evaluation: Evaluation, named: Callable[[str], str], valued: _Cell, changed: _Cell) -> TextTable:
    changes = evaluation.differences
    headers = ["", *evaluation.audits, *("Change" if len(changes) == 1 else f"Change: {name}" for name in changes)]
    rows = [
        [
            named(key),
            *(valued(audit, key) for audit in evaluation.audits.values()),
            *(changed(one, key) if key in one.figures else "" for one in changes.values()),
        ]
        for key in headline_keys(evaluation.first)
    ]
    title = "All figures, measured on " + ("later likes" if "matches" in evaluation.first.counts else "the lists alone")
    scope = "These count all items, new and established. " if evaluation.first.ages else ""
    against = f" Each change is from “{headers[1]}”, on the same users and items." if changes else ""
    return TextTable(title, headers, rows, f"{scope}In brackets: 95% intervals.{against}")


def paper_table(evaluation: Evaluation) -> TextTable:
    """Each set of lists in a column, and its paired difference from the first in another."""
    return _figures(evaluation, label, with_interval, lambda change, key: with_interval(change, key, "+"))


def figures_table(evaluation: Evaluation, *, intervals: bool = True) -> TextTable:
    """The same in plain words, which say whether each change is clear."""

    def valued(measures: Measures, key: str, sign: str = "") -> str:
        return with_interval(measures, key, sign) if intervals else digits(key, measures.figures[key], sign)

    def changed(change: Measures, key: str) -> str:
        # A change in a share is in points. With a percent sign it would read as a relative one.
        amount = valued(change, key, "+").replace("%", " points", 1).replace("%", "")
        return f"{DIRECTIONS[direction(evaluation.first, change, key)]}: {amount}"

    return _figures(evaluation, plain_label, valued, changed)


def item_names(by_item: pl.DataFrame) -> pl.Series:
    """Each item's title, or else its id."""
    ids = by_item["item_id"]
    return by_item["title"].str.slice(0, _LONGEST_TITLE).fill_null(ids) if "title" in by_item else ids


def overlooked_tables(evaluation: Evaluation) -> list[TextTable]:
    """The items with most later likes among those that the first lists showed to none of those users."""
    first = evaluation.first.by_item
    if "mdg" not in first:
        return []
    of_new = evaluation.criteria.of_new_items
    missed = first.with_row_index().filter(pl.col("mdg") == 0, pl.col("new") if of_new else True)
    missed = missed.sort("matches", descending=True, maintain_order=True).head(_OVERLOOKED)
    rows = [[name, f"{likes:,}"] for name, likes in zip(item_names(missed), missed["matches"], strict=True)]
    headers = ["Item", "Later likes"]
    if evaluation.against_base:
        headers.append("Reached now?")
        for row, gain in zip(rows, evaluation.last.by_item["mdg"].gather(missed["index"]), strict=True):
            row.append("Yes" if gain else "No")
    title = f"The most liked {'new ' * of_new}items that reached nobody"
    return [TextTable(title, headers, rows)] if rows else []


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
        (plain_label(f"{name}@{cutoff}"), at_cutoff(name, cutoff), sides)
        for name in ("mdg_zero_share", "mdg_min10", "mdg_all")
        for cutoff in evaluation.first.shown_cutoffs[:-1]
    ]
    return _across(evaluation, "Nearer the top of the lists", rows, "In brackets: 95% intervals.")


def age_tables(evaluation: Evaluation) -> list[TextTable]:
    """New and warm items apart."""
    keys = "mdg_zero_share", "mdg_min10", "mdg_all", "coverage", "exposure_share", "target_share"
    rows = [
        (
            f"{'New' if age == 'new' else 'Established'}: {plain_label(key)}",
            key,
            [audit.ages[age] for audit in evaluation.audits.values()],
        )
        for age in evaluation.first.ages
        for key in keys
    ]
    return _across(evaluation, "New items and established ones", rows, "In brackets: 95% intervals.")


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
    return _across(evaluation, f"The {len(rows)} worst-off of {len(names):,} groups: {plain_label(key)}", rows)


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


def newcomer_tables(evaluation: Evaluation) -> list[TextTable]:
    """The users who first appear in the truth, with the lists that they would get."""
    sides = {name: audit.newcomers for name, audit in evaluation.audits.items() if audit.newcomers}
    if not (sides and (key := evaluation.criteria.accuracy)):
        return []
    row = [plain_label(key), *(with_interval(side, key) for side in sides.values())]
    note = "They first appear among the later likes, and are in no other figure. In brackets: 95% intervals."
    return [
        TextTable(
            f"The {evaluation.last.counts['newcomers_set_apart']:,} newcomers, measured apart",
            ["", *sides],
            [row],
            note,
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
                row(
                    f"Users with {lengths[users].min():,} to {lengths[users].max():,} past interactions",
                    [users] * len(others),
                )
            )
    first, *later = evaluation.audits
    note = (
        "Any change of order helps some users and hurts others by chance, "
        "so read the worst-hit tenth beside the tenth that gains most."
    )
    return [
        TextTable(
            f"{plain_label(f'ndcg@{cutoff}')}, user by user",
            ["", *(f"From {first} to {name}" for name in later)],
            rows,
            note,
        )
    ]


def measured_tables(evaluation: Evaluation) -> list[TextTable]:
    """All of them."""
    parts = age_tables, group_tables, provider_tables, cutoff_tables, user_tables, newcomer_tables
    return [figures_table(evaluation), *(table for part in parts for table in part(evaluation))]
