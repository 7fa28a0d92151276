"""The one error that bad input raises."""

import difflib
from collections.abc import Iterable
from importlib import import_module
from types import ModuleType

_MOST_NAMED = 60
_MOST_COMPARED = 1000


class FairshotError(ValueError):
    """Input that fairshot cannot use. The message says what is wrong, where, and what to do."""


def unknown(kind: str, name: str, known: Iterable[str]) -> FairshotError:
    """The error for a name that is not among `known`, with the nearest one that is."""
    names = sorted(known)
    nearest = difflib.get_close_matches(name, names[:_MOST_COMPARED], n=1)
    hint = f" Did you mean {nearest[0]}?" if nearest else ""
    choices = ", ".join(names[:_MOST_NAMED]) + (f" and {len(names) - _MOST_NAMED:,} more" * (len(names) > _MOST_NAMED))
    return FairshotError(f"There is no {kind} named {name!r}.{hint} The choices are: {choices or 'none'}.")


def require(module: str, extra: str | None = None) -> ModuleType:
    """Import what an extra brings, or say how to install it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        command = f'In a clone of fairshot, run: pip install ".[{extra}]"' if extra else f"Run: pip install {module}"
        raise FairshotError(f"This needs {error.name}, which is not installed. {command}") from None
