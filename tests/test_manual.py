"""The manual's examples, in the order in which it gives them."""

import re

import pytest
from manual import ROOT, TUTORIALS, examples, run_examples

from fairshot.cli.main import app
from fairshot.methods import METHODS
from fairshot.models import MODELS

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_tutorials_run(command):
    status, output = command("demo")
    before, after = map(float, re.findall(r"\(([\d.]+)%\)", output.splitlines()[-4]))
    assert (status, after < 0.75 * before) == (0, True)
    for name in TUTORIALS:
        run_examples(examples(ROOT / "docs" / f"{name}.md"), command)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]


def test_the_reference_has_every_command_and_setting():
    text = (ROOT / "docs" / "reference.md").read_text()
    settings = {name for kind in (*MODELS.values(), *METHODS.values()) for name in kind.model_fields}
    commands = {command.callback.__name__ for command in app.registered_commands}
    assert [name for name in settings | commands if not re.search(f"`{name}[` ]", text)] == []
