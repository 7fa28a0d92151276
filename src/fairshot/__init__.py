"""Give every new item in a recommender a fair shot."""

from importlib import import_module
from types import FunctionType
from typing import TYPE_CHECKING

from fairshot import at_fork as at_fork

if TYPE_CHECKING:
    from fairshot.data.published import load_dataset as load_dataset
    from fairshot.data.splits import cold_split as cold_split
    from fairshot.data.splits import random_split as random_split
    from fairshot.data.splits import time_split as time_split
    from fairshot.errors import FairshotError as FairshotError
    from fairshot.integrations.other_models import vectors_from as vectors_from
    from fairshot.integrations.serving import serve as serve
    from fairshot.policy.fit import fit as fit
    from fairshot.policy.policy import Policy as Policy
    from fairshot.policy.policy import load as load
    from fairshot.policy.policy import rollback as rollback
    from fairshot.policy.policy import update as update
    from fairshot.ranking.top_k import top_k as top_k
    from fairshot.reports.audit import Audit as Audit
    from fairshot.reports.audit import audit as audit
    from fairshot.reports.compare import Comparison as Comparison
    from fairshot.reports.compare import compare as compare
    from fairshot.workflows.backtest import backtest as backtest
    from fairshot.workflows.demo import demo as demo
    from fairshot.workflows.experiment import Experiment as Experiment
    from fairshot.workflows.experiment import experiment as experiment
    from fairshot.workflows.inspection import Inspection as Inspection
    from fairshot.workflows.inspection import inspect as inspect
    from fairshot.workflows.references import reference_lists as reference_lists
    from fairshot.workflows.run import Run as Run
    from fairshot.workflows.run import run as run
    from fairshot.workflows.simulate import simulate as simulate
    from fairshot.workflows.studies import reproduce as reproduce

__version__ = "0.1.0"

# Names load on first use, so that `fairshot --help` does not wait for NumPy, Numba and Polars.
_NAMES = {
    "data.published": "load_dataset",
    "data.splits": "cold_split random_split time_split",
    "errors": "FairshotError",
    "integrations.other_models": "vectors_from",
    "integrations.serving": "serve",
    "policy.fit": "fit",
    "policy.policy": "Policy load rollback update",
    "ranking.top_k": "top_k",
    "reports.audit": "Audit audit",
    "reports.compare": "Comparison compare",
    "workflows.backtest": "backtest",
    "workflows.demo": "demo",
    "workflows.experiment": "Experiment experiment",
    "workflows.inspection": "Inspection inspect",
    "workflows.references": "reference_lists",
    "workflows.run": "Run run",
    "workflows.simulate": "simulate",
    "workflows.studies": "reproduce",
}
_HOMES = {name: home for home, names in _NAMES.items() for name in names.split()}
_WITHOUT_POLARS = "top_k", "vectors_from", "serve"
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'fairshot' has no attribute {name!r}")
    found = getattr(import_module(f"fairshot.{_HOMES[name]}"), name)
    if isinstance(found, FunctionType) and name not in _WITHOUT_POLARS:
        found = import_module("fairshot.io.forks").fork_safe(found)
        found.__module__ = __name__  # Where pickle looks for it.
    return globals().setdefault(name, found)


def __dir__() -> list[str]:
    return __all__
