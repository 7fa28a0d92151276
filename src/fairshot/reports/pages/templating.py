"""The templates of the pages and the charts."""

import re
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape


@cache
def templates() -> Environment:
    """Everything that goes into them is escaped."""
    environment = Environment(
        loader=PackageLoader("fairshot.reports.pages"), autoescape=True, undefined=StrictUndefined
    )
    environment.filters["prose"] = _prose
    return environment


def _prose(text: str) -> Markup:
    """Escaped, with each option's name kept on one line."""
    return Markup(re.sub(r"(?<!\S)--[a-z]+(-[a-z]+)*", r"<code>\g<0></code>", str(escape(text))))
