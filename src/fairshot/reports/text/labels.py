"""Figures in words and digits."""

from fairshot.reports.evaluation.measures import Measures

LABELS = {
    "ndcg": "NDCG",
    "mdg_zero_share": "Items that reach nobody",
    "mdg_min10": "MDG, worst-off 10%",
    "mdg_min20": "MDG, worst-off 20%",
    "mdg_min_group": "MDG, worst-off group",
    "mdg_all": "MDG, all items",
    "mdg_max10": "MDG, best-off 10%",
    "ermse": "Distance from target (eRMSE)",
    "gini": "Gini of exposure",
    "coverage": "Items in any list",
    "provider_mdg_zero_share": "Providers that reach nobody",
    "provider_mdg_min10": "MDG, worst-off 10% of providers",
    "provider_ermse": "Providers' distance from target",
    "provider_gini": "Gini of providers' exposure",
    "provider_coverage": "Providers in any list",
    "exposure_share": "Share of exposure",
    "target_share": "Share of the targets",
}


def label(key: str) -> str:
    """What a figure is called."""
    name, at, cutoff = key.partition("@")
    return LABELS[name] + at + cutoff


def _is_share(key: str) -> bool:
    return "share" in key or "coverage" in key


def digits(key: str, value: float, sign: str = "") -> str:
    """A figure's value."""
    return f"{value:{sign}.1%}" if _is_share(key) else f"{value:{sign},.2f}" if "ermse" in key else f"{value:{sign}.4f}"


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
    return f"{after / before - 1:+.1%}" if before else ""
