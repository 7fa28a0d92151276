"""The options that made a page."""

import os
from collections.abc import Mapping
from datetime import date, timedelta

from fairshot.policy.options import Options
from fairshot.policy.summary import Summary
from fairshot.settings import Estimator

_LEFT_OUT = "threads", "progress", "report", "title"  # They change no figure.


def fitted_options(summary: Summary) -> dict[str, object]:
    """Those that a fit settled on, whether or not they were given."""
    return summary.model_dump(include={*Options.model_fields, "model", "method", "horizon"})


def options_used(options: Mapping[str, object]) -> dict[str, str]:
    """Each option that has a value, as the command spells it."""
    texts = {name: option_text(value) for name, value in options.items() if name not in _LEFT_OUT}
    return {("-" if len(name) == 1 else "--") + name.replace("_", "-"): text for name, text in texts.items() if text}


def option_text(value: object) -> str:
    """Never a table's contents, which would name users."""
    match value:
        case None | False:
            return ""
        case True:
            return "yes"
        case float():
            return f"{value:g}"
        case str() | int() | date() | timedelta() | os.PathLike():
            return str(value)
        case Estimator():
            return repr(value)
        case Mapping():
            return ", ".join(f"{name}={one}" for name, one in value.items())
        case list() | tuple() if all(isinstance(one, str) for one in value):
            return ", ".join(value)
    return "given in Python"
