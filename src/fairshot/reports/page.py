"""The report: one HTML file that needs no network and holds no user's id or history."""

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from fairshot.policy.summary import Summary
from fairshot.reports.audit import Audit
from fairshot.reports.tables import audit_lines, comparison, finding, fit_lines, fit_tables

_POINTS = 200


def render(summary: Summary, audits: list[Audit], preface: str | None = None) -> str:
    """The page for a fit, with the base's audit and the policy's where there was a truth."""
    environment = Environment(loader=PackageLoader("fairshot.reports", "."), autoescape=True, undefined=StrictUndefined)
    # Square roots keep the worst-off items, which lie near zero, apart from those at zero.
    curves = [np.quantile(audit.item_mdg["mdg"].to_numpy(), np.linspace(0, 1, _POINTS + 1)) for audit in audits]
    top = max((float(curve[-1]) for curve in curves), default=0) or 1
    return environment.get_template("report.html.jinja").render(
        preface=preface,
        finding=finding(summary, audits),
        measured=audits and comparison(audits),
        counts=audit_lines(audits[-1]) if audits else [],
        curves=[[(at / _POINTS, float(np.sqrt(value / top))) for at, value in enumerate(curve)] for curve in curves],
        ticks=[(height, top * height**2) for height in (0, 0.25, 0.5, 0.75, 1)],
        tables=fit_tables(summary),
        lines=fit_lines(summary),
    )
