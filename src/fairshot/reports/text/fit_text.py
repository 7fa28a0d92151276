"""What a fit read, expects and saw, in words and tables."""

from fairshot.policy.summary import Change, Summary
from fairshot.reports.text.labels import LABELS, digits, plain_label, relative
from fairshot.reports.text.text_table import TextTable


def fit_lines(summary: Summary) -> list[str]:
    """What the fit, or the last update, read and chose."""
    settings = ", ".join(f"{name}={value}" for name, value in summary.settings.items() if value is not None)
    kinds = "; ".join(f"{name} ({kind})" for name, kind in summary.columns.items())
    return [
        *summary.read,
        f"In all: {summary.interactions:,} distinct interactions of {summary.users:,} users; "
        f"{summary.warm_items:,} items are not new.",
        f"The pool has {summary.pool_items:,} items, of which {summary.new_items:,} are new. "
        f"Lists have {summary.k} slots.",
        *([f"Catalogue columns: {kinds}."] if kinds else []),
        f"Scorer: {summary.model}. Method: {summary.method}." + (f" Settings: {settings}." if settings else ""),
        *summary.notes,
    ]


def _table(title: str, change: Change, repaired: bool, note: str) -> TextTable:
    keys = [key for name in LABELS for key in change.before if key.partition("@")[0] == name]
    rows = [[plain_label(key), digits(key, change.before[key])] for key in keys]
    for key, row in zip(keys, rows, strict=True) if repaired else ():
        changed = relative(change.before[key], change.after[key]) if "ndcg" in key or "ermse" in key else ""
        row += [digits(key, change.after[key]), changed]
    return TextTable(title, ["", "Base", "Fair", "Change"][: 4 if repaired else 2], rows, note)


def fit_tables(summary: Summary) -> list[TextTable]:
    """What the fit expects on the pool, and what it saw on held-out likes."""
    tables = []
    mixed = 0 < summary.new_items < summary.pool_items
    note = "The figures of reach are those of the new items." if mixed else ""
    if summary.expected:
        title = f"Expected on the pool, not measured (budget {summary.max_loss:g}% of accuracy)"
        tables.append(_table(title, summary.expected, True, note * ("mdg_all" in summary.expected.before)))
    if held := summary.holdout:
        what = "warm items, in-sample, which flatters the base" if held.in_sample else "items with held-out likes"
        if held.since:
            what = f"items, with the likes since {held.since}" + ", in-sample" * held.in_sample
        slots = f" ({held.slots} slots stand for {summary.k})" if held.slots != summary.k else ""
        tables.append(_table(f"Seen in the fit on {held.items:,} {what}{slots}", held, summary.repaired, note))
    return tables
