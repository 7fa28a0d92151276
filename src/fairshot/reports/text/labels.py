"""Figures in words and digits."""

from fairshot.reports.evaluation.measures import Measures

# Each figure's name in the field, and in plain words.
_NAMES = {
    "ndcg": ("NDCG", "Accuracy{top} (NDCG{at})"),
    "mdg_zero_share": ("Items that reach nobody", "Items that reach nobody{top}"),
    "mdg_min10": ("MDG, worst-off 10%", "Reach of the worst-off tenth{top} (MDG{at})"),
    "mdg_min20": ("MDG, worst-off 20%", "Reach of the worst-off fifth{top} (MDG{at})"),
    "mdg_min_group": ("MDG, worst-off group", "Reach of the worst-off group{top} (MDG{at})"),
    "mdg_all": ("MDG, all items", "Average reach{top} (MDG{at})"),
    "mdg_max10": ("MDG, best-off 10%", "Reach of the best-off tenth{top} (MDG{at})"),
    "ermse": ("Distance from target (eRMSE)", "Distance from a fair share (eRMSE)"),
    "gini": ("Gini of exposure", "Concentration of exposure (Gini)"),
    "coverage": ("Items in any list", "Items in any list"),
    "provider_mdg_zero_share": ("Providers that reach nobody", "Providers that reach nobody{top}"),
    "provider_mdg_min10": ("MDG, worst-off 10% of providers", "Reach of the worst-off tenth of providers{top} (MDG)"),
    "provider_ermse": ("Providers' distance from target", "Providers' distance from a fair share (eRMSE)"),
    "provider_gini": ("Gini of providers' exposure", "Concentration among providers (Gini)"),
    "provider_coverage": ("Providers in any list", "Providers in any list"),
    "exposure_share": ("Share of exposure", "Share of all exposure"),
    "target_share": ("Share of the targets", "Fair share of it"),
}
LABELS = {key: names[0] for key, names in _NAMES.items()}
DIRECTIONS = {1: "Better", 0: "No clear change", -1: "Worse"}


def label(key: str) -> str:
    """What a paper calls a figure."""
    name, at, cutoff = key.partition("@")
    return LABELS[name] + at + cutoff


def plain_label(key: str) -> str:
    """A figure in plain words, with any name that the field has for it in brackets."""
    name, at, cutoff = key.rpartition(".")[2].partition("@")
    return _NAMES[name][1].format(top=cutoff and f" in the top {cutoff}", at=at + cutoff)


def _is_share(key: str) -> bool:
    return "share" in key or "coverage" in key


def digits(key: str, value: float, sign: str = "") -> str:
    """A figure's value."""
    return format(value, sign + ("z.1%" if _is_share(key) else "z,.2f" if "ermse" in key else "z.4f"))


def with_interval(measures: Measures, key: str, sign: str = "") -> str:
    """A figure and any interval, or nothing if there is no such figure."""
    if key not in measures.figures:
        return ""
    value = digits(key, measures.figures[key], sign)
    if key not in measures.intervals:
        return value
    low, high = (digits(key, end, sign) for end in measures.intervals[key])
    return f"{value} ({low} to {high})"


def relative(before: float, after: float) -> str:
    """The change in percent."""
    return f"{after / before - 1:+z.1%}" if before else ""


def counted(count: int, noun: str) -> str:
    """Such as "1 item" or "1,200 items"."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def joined(names: list[str]) -> str:
    """Such as "a, b and c"."""
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
