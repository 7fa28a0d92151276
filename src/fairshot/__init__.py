"""Give every new item in a recommender a fair shot."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fairshot.errors import FairshotError
    from fairshot.policy.fit import fit
    from fairshot.policy.policy import Policy, load
    from fairshot.ranking.engine import top_k
    from fairshot.reports.audit import Audit, audit
    from fairshot.workflows.demo import demo
    from fairshot.workflows.run import Run, run

__all__ = ["Audit", "FairshotError", "Policy", "Run", "audit", "demo", "fit", "load", "run", "top_k"]

# Names load on first use, so that `fairshot --help` does not wait for NumPy, Numba and Polars.
_HOMES = {
    "Audit": "reports.audit",
    "FairshotError": "errors",
    "Policy": "policy.policy",
    "Run": "workflows.run",
    "audit": "reports.audit",
    "demo": "workflows.demo",
    "fit": "policy.fit",
    "load": "policy.policy",
    "run": "workflows.run",
    "top_k": "ranking.engine",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'fairshot' has no attribute {name!r}")
    return getattr(import_module(f"fairshot.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
