import inspect
import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import fairshot
from fairshot.cli.options import FitOptions

ROOT = Path(__file__).parents[2]


def test_the_demo_and_the_guides_commands_run(command, tmp_path):
    status, output = command("demo")
    assert status == 0
    assert output.startswith("This is a generated")
    before, after = map(float, re.search(r"goes from ([\d.]+)% to ([\d.]+)%", output).groups())
    assert after < 0.75 * before
    guide = (ROOT / "docs" / "guide.md").read_text().replace("\\\n", "")
    lines = [line for line in guide.splitlines() if line.startswith("fairshot ") and "fairshot-demo/" in line]
    assert len(lines) >= 4
    for line in lines:
        assert command(*shlex.split(line)[1:])[0] == 0, line
    assert (tmp_path / "lists.csv").read_bytes() == (tmp_path / "fairshot-demo" / "lists.csv").read_bytes()
    scope = {}
    exec(re.search(r"```python\n(.*?)```", guide, re.DOTALL)[1], scope)
    assert round(100 * scope["audit"]["mdg_zero_share"], 1) == after


def test_the_commands_options_are_the_python_keywords():
    keywords = inspect.signature(fairshot.fit).parameters
    options = inspect.signature(FitOptions).parameters
    assert set(keywords) - set(options) == {"interactions", "progress"}
    assert all((option.default or None) == (keywords[name].default or None) for name, option in options.items())


def test_audit_prints_json_or_text_in_which_users_text_stays_text(command, write):
    lists, truth = write("user_id,item_id,rank\nu,a,3\n", "l.csv"), write("user_id,item_id\nu,a\n", "t.csv")
    arguments = "audit", lists, "--truth", truth, "--items", write("item_id,g\na,[/b]\x1b[2J\n"), "--group", "g"
    assert json.loads(command(*arguments, "--json")[1])["ndcg@15"] == 0.5
    assert r"[/b]\x1b[2J" in command(*arguments)[1]


def test_bad_input_gets_one_message_and_writes_nothing(tmp_path, write):
    path = write("customer,sku_code\na,b\n")
    arguments = [sys.executable, "-m", "fairshot", "run", path.name, "--out", "out"]
    done = subprocess.run(arguments, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.startswith("table.csv has no item column. Its columns are: customer, sku_code.\n")
    assert list(tmp_path.iterdir()) == [path]


def test_recommend_does_not_write_over_its_inputs(command, policy, write):
    policy.save("policy")
    users = write("user_id\nreader-00001\n")
    assert "overwrite the input" in command("recommend", "policy", "--users", users, "--out", users)[0]
    assert "overwrite the input" in command("recommend", "policy", "--out", "policy/lists.csv")[0]
    assert "End it in .csv" in command("recommend", "policy", "--out", "lists.txt")[0]


def test_a_setting_needs_its_value(command):
    assert "KEY=VALUE" in command("fit", "a.csv", "--set", "sharpen", "--out", "policy")[0]


def test_help_loads_no_numerical_library():
    code = "import sys, fairshot.cli.main; print({'numpy', 'polars', 'numba'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
