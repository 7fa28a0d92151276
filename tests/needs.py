"""What a test needs beyond the test extra. It skips without it, except under .ci/run."""

import os
from importlib import import_module
from importlib.util import find_spec

import pytest

_MODULE = object()


def need(name, found=_MODULE):
    """The module of this name, or else `found`, such as a program's path."""
    if found is _MODULE:
        found = find_spec(name) and import_module(name)
    if not found:
        (pytest.fail if os.environ.get("FAIRSHOT_NEEDS_ALL") else pytest.skip)(f"{name} is not installed")
    return found
