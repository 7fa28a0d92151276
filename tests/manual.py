"""Runs the examples of a manual's page."""

import re
import shlex
from pathlib import Path

from needs import need

ROOT = Path(__file__).parents[1]
# The pages that go on from `fairshot demo`. The last needs implicit, so the others still run without it.
TUTORIALS = "spreadsheets", "research", "serving", "trials", "surfaces", "time", "extending", "own-model"


def examples(page):
    """The language and the code of each, in order."""
    return re.findall(r"```(sh|python)\n(.*?)```", page.read_text(), re.DOTALL)


def run_examples(blocks, command, **scope):
    """Run them in the working folder, and give the names that the Python ones leave."""
    assert blocks
    for language, code in blocks:
        if language == "python":
            if "from implicit" in code:
                need("implicit")
            exec(code, scope)
        else:
            for line in code.replace("\\\n", "").splitlines():
                assert command(*shlex.split(line)[1:])[0] == 0, line
    return scope
