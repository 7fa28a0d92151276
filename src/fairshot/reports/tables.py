"""Results as tables of plain text, which the terminal and the page both show."""

from dataclasses import dataclass

from fairshot.metrics.mdg import CUTOFF
from fairshot.policy.summary import Change, Summary
from fairshot.reports.audit import Audit, Measures, at_cutoff

_LABELS = {
    "ndcg": "NDCG",
    "mdg_zero_share": "Items that reach nobody",
    "mdg_min10": "MDG, worst-off 10%",
    "mdg_min20": "MDG, worst-off 20%",
    "mdg_min_group": "MDG, worst-off group",
    "mdg_all": "MDG, all items",
    "mdg_max10": "MDG, best-off 10%",
}
_MOST_GROUPS = 30


@dataclass(frozen=True)
class TextTable:
    """A titled table whose first column names the rows."""

    title: str
    headers: list[str]
    rows: list[list[str]]


def _label(key: str) -> str:
    name, at, cutoff = key.partition("@")
    return _LABELS[name] + at + cutoff


def _value(key: str, value: float) -> str:
    return f"{value:.1%}" if "share" in key else f"{value:.4f}"


def _with_interval(measures: Measures, key: str) -> str:
    low, high = (_value(key, end).removeprefix("0" if "share" not in key else "") for end in measures.intervals[key])
    return f"{_value(key, measures.figures[key])} ({low}-{high})"


def _key(name: str, cutoff: int) -> str:
    return f"ndcg@{cutoff}" if name == "ndcg" else at_cutoff(name, cutoff)


def _shown_cutoffs(audit: Audit) -> list[int]:
    return [cutoff for cutoff in audit.cutoffs if cutoff <= audit.counts["longest_list"]]


def _relative(key: str, before: float, after: float) -> str:
    return f"{after / before - 1:+.1%}" if key.startswith("ndcg") and before else ""


def _side_by_side(title: str, sides: list[dict[str, tuple[float, str]]]) -> TextTable:
    """The base's figures, each a value and its text, and beside them the fair ones if there are any."""
    if len(sides) == 1:
        return TextTable(title, ["", "Base"], [[_label(key), text] for key, (_, text) in sides[0].items()])
    before, after = sides
    rows = [
        [_label(key), text, after[key][1], _relative(key, value, after[key][0])]
        for key, (value, text) in before.items()
    ]
    return TextTable(title, ["", "Base", "Fair", "Change"], rows)


def fit_lines(summary: Summary) -> list[str]:
    """What the fit read and chose, a sentence a line."""
    settings = ", ".join(f"{name}={value}" for name, value in summary.settings.items())
    kinds = "; ".join(f"{name} ({kind})" for name, kind in summary.columns.items())
    return [
        f"Read {summary.interactions:,} distinct interactions of {summary.users:,} users; "
        f"{summary.warm_items:,} items are warm.",
        f"The pool has {summary.pool_items:,} items, of which {summary.new_items:,} are new. "
        f"Lists have {summary.k} slots.",
        *([f"Catalogue columns: {kinds}."] if kinds else []),
        f"Scorer: {summary.model}. Method: {summary.method}." + (f" Settings: {settings}." if settings else ""),
        *summary.notes,
    ]


def fit_tables(summary: Summary) -> list[TextTable]:
    """What the fit expects on the pool, and what it saw on the held-out items."""

    def table(title: str, change: Change) -> TextTable:
        keys = [key for name in _LABELS for key in change.before if key.partition("@")[0] == name]
        sides = [change.before, change.after] if summary.expected else [change.before]
        return _side_by_side(title, [{key: (side[key], _value(key, side[key])) for key in keys} for side in sides])

    tables = []
    if summary.expected:
        tables.append(
            table(f"Expected on the pool, not measured (budget {summary.max_loss:g}% of NDCG)", summary.expected)
        )
    if held := summary.holdout:
        items = "warm items, in-sample, which flatters the base" if held.in_sample else "held-out items"
        tables.append(table(f"Seen on {held.items:,} {items} ({held.slots} slots stand for {summary.k})", held))
    return tables


def audit_lines(audit: Audit) -> list[str]:
    """The counts behind an audit."""
    counts, outside = audit.counts, audit.counts["matches_outside_the_pool"]
    return [
        f"{counts['matches']:,} matches of {counts['users']:,} users and {counts['items']:,} items.",
        f"Counted as zero: {counts['matched_users_without_a_list']:,} matched users with no list, "
        f"and {counts['matched_items_in_no_list']:,} matched items in no list.",
        f"Not counted: {counts['listed_items_without_a_match']:,} listed items with no match"
        + (f", and {outside:,} rows of the truth whose items are outside the policy's pool." if outside else "."),
    ]


def audit_tables(audit: Audit) -> list[TextTable]:
    """The figures at each cutoff that the lists reach, and the worst-off groups'."""
    cutoffs = _shown_cutoffs(audit)
    names = [name for name in _LABELS if _key(name, CUTOFF) in audit]
    rows = [
        [f"{_LABELS[name]} @{cutoff}", _with_interval(audit, _key(name, cutoff))]
        for name in names
        for cutoff in cutoffs
    ]
    tables = [TextTable("Measured on the truth", ["", "Figure (95% interval)"], rows)]
    if audit.groups:
        cutoff = min(cutoffs[-1], CUTOFF)
        mean, zero, accuracy = (_key(name, cutoff) for name in ("mdg_all", "mdg_zero_share", "ndcg"))
        worst = sorted(audit.groups.items(), key=lambda entry: entry[1].figures[mean])[:_MOST_GROUPS]
        rows = [
            [
                name,
                f"{group.counts['items']:,}",
                _with_interval(group, mean),
                *(_value(key, group.figures[key]) for key in (zero, accuracy)),
            ]
            for name, group in worst
        ]
        title = f"The {len(worst)} worst-off of {len(audit.groups):,} groups, @{cutoff}"
        tables.append(TextTable(title, ["Group", "Items", "MDG (95% interval)", "Reach nobody", "NDCG"], rows))
    return tables


def comparison(audits: list[Audit]) -> TextTable:
    """The base's lists and any others, side by side."""
    cutoffs = _shown_cutoffs(audits[0])
    keys = [*(f"ndcg@{cutoff}" for cutoff in cutoffs), *(name for name in _LABELS if name in audits[0])]
    sides = [{key: (audit[key], _with_interval(audit, key)) for key in keys} for audit in audits]
    return _side_by_side("Measured on the truth, with 95% intervals", sides)


def finding(summary: Summary, audits: list[Audit]) -> str:
    """The result in a sentence."""
    if audits:
        key, verb = f"ndcg@{_shown_cutoffs(audits[0])[-1]}", "Measured on later matches"
        before, after = audits[0].figures, audits[-1].figures
    elif summary.expected:
        key, verb = f"ndcg@{summary.k}", "By expectation, with no later matches to measure on"
        before, after = summary.expected.before, summary.expected.after
    else:
        return "These are the base scorer's lists. With no later matches, nothing was measured."
    items = "new items" if summary.pool == "new" else "items"
    share = f"{verb}, the share of {items} that reach nobody who would like them"
    if not summary.expected:
        return f"{share} is {before['mdg_zero_share']:.1%}. These are the base scorer's lists."
    change = _relative(key, before[key], after[key])
    cost = f" {_label(key)} changes by {change}." if change else ""
    return f"{share} goes from {before['mdg_zero_share']:.1%} to {after['mdg_zero_share']:.1%} with fairshot.{cost}"
