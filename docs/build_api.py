"""Write api.md from the public docstrings: python docs/build_api.py"""

import dataclasses
import inspect
import re
from annotationlib import Format
from collections.abc import Iterator
from pathlib import Path
from typing import is_typeddict

from pydantic import BaseModel

import fairshot
from fairshot import methods, models
from fairshot.io.reader import Reading
from fairshot.methods.learned.autoencoder import Learned
from fairshot.metrics.exposure import Targets
from fairshot.models.neural.base import Neural
from fairshot.policy.options import FitOptions, FitSettings, Working
from fairshot.policy.serving.batch import ListOptions
from fairshot.policy.updating.inputs import UpdateOptions
from fairshot.reports.evaluation.inputs import AuditOptions

PAGE = Path(__file__).with_name("api.md")
# Public to the package alone.
INTERNAL = {"allowances", "average_user", "descend", "network", "owners", "pretrain", "shortfall"}
INTERNAL |= {"defined_shares", "shares", "weights", "TrainingSet.for_users"}
PARTS = {
    "`fairshot`": [inspect.unwrap(getattr(fairshot, name)) for name in fairshot.__all__],
    "Keywords": [FitOptions, FitSettings, ListOptions, UpdateOptions, AuditOptions, Reading, Working],
    "`fairshot.models`": [*(getattr(models, name) for name in models.__all__), Neural],
    "`fairshot.methods`": [*(getattr(methods, name) for name in methods.__all__), Learned, Targets],
}


def parameters(member: object) -> dict[str, object]:
    """Those that it adds itself, with their defaults."""
    if inspect.isfunction(member):
        found = inspect.signature(member, annotation_format=Format.STRING).parameters
        return {name: one.default for name, one in found.items() if name != "self"}
    if is_typeddict(member):
        inherited = {name for base in member.__orig_bases__ for name in getattr(base, "__annotations__", ())}
        return dict.fromkeys(
            (name for name in member.__annotations__ if name not in inherited), inspect.Parameter.empty
        )
    if issubclass(member, BaseModel):
        return {
            name: member.model_fields[name].default for name in member.__annotations__ if name in member.model_fields
        }
    return {}


def described(member: object) -> tuple[str, dict[str, str]]:
    """A docstring's prose, and what it says of each parameter or attribute."""
    prose, *sections = re.split(r"\n(?:Args|Attributes):\n", inspect.cleandoc(member.__doc__ or ""))
    entries = re.findall(r"^    \**(\w+): (.*(?:\n        .*)*)", "\n".join(sections), re.MULTILINE)
    return prose.strip(), {name: " ".join(text.split()) for name, text in entries}


def members(kind: type) -> Iterator[object]:
    """Its own public methods and properties that have docstrings."""
    if dataclasses.is_dataclass(kind) or issubclass(kind, BaseModel):
        for name, member in vars(kind).items():
            function = inspect.unwrap(getattr(member, "fget", getattr(member, "func", member)))
            hidden = name.startswith(("_", "model_")) or INTERNAL & {name, f"{kind.__name__}.{name}"}
            if not hidden and inspect.isfunction(function) and function.__doc__ and "fairshot" in function.__module__:
                yield function


def entry(member: object, level: int) -> str:
    prose, meanings = described(member)
    defaults = {
        name: f"`{value!r}`" for name, value in parameters(member).items() if isinstance(value, int | float | str)
    }
    rows = [f"| `{name}` | {defaults.get(name, '')} | {text.replace('|', r'\|')} |" for name, text in meanings.items()]
    table = "\n".join(["| Name | Default | Meaning |", "|---|---|---|", *rows]) if rows else ""
    inner = [entry(one, level + 1) for one in members(member)] if inspect.isclass(member) else []
    return "\n\n".join(filter(None, [f"{'#' * level} `{member.__qualname__}`", prose, table, *inner]))


def page() -> str:
    opening = "# API reference\n\n`python docs/build_api.py` writes this page from the docstrings."
    parts = ["\n\n".join([f"## {title}", *(entry(one, 3) for one in listed)]) for title, listed in PARTS.items()]
    return "\n\n".join([opening, *parts]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page())
