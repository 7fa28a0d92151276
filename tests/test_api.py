"""The public surface, and the reference that is built from its docstrings."""

import inspect
import re
import runpy
from collections import Counter

import pytest
from manual import ROOT

API = runpy.run_path(ROOT / "docs" / "build_api.py")
LISTED = [member for part in API["PARTS"].values() for member in part]
METHODS = [method for kind in LISTED if inspect.isclass(kind) for method in API["members"](kind)]


def test_the_reference_is_up_to_date():
    assert API["PAGE"].read_text() == API["page"](), "Run: python docs/build_api.py"


@pytest.mark.parametrize("member", LISTED + METHODS, ids=lambda member: member.__qualname__)
def test_a_public_docstring_names_every_parameter(member):
    prose, meanings = API["described"](member)
    assert prose
    assert API["parameters"](member).keys() <= meanings.keys()


def test_a_policy_shows_only_what_a_user_needs(policy):
    public = {name for name in dir(policy) if not name.startswith("_")}
    assert public == {
        "audience",
        "base",
        "explain",
        "export",
        "recommend",
        "save",
        "state",
        "summary",
        "trials",
        "updated",
        "write",
    }


def test_no_class_name_has_two_meanings():
    sources = "\n".join(path.read_text() for path in (ROOT / "src").rglob("*.py"))
    names = Counter(re.findall(r"^class _?(\w+)", sources, re.MULTILINE))
    assert [name for name, count in names.items() if count > 1] == []
