import inspect
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import fairshot
from fairshot.cli.judging import AuditingFlags
from fairshot.cli.options import FittingFlags, ReadingFlags, WorkingFlags
from fairshot.policy.options import FitOptions, Options
from fairshot.reports.evaluation.inputs import AuditOptions


@pytest.mark.parametrize(("keywords", "flags"), [(FitOptions, FittingFlags), (AuditOptions, AuditingFlags)])
def test_the_commands_options_are_the_python_keywords(keywords, flags):
    options = {name for group in (flags, ReadingFlags, WorkingFlags) for name in inspect.signature(group).parameters}
    assert options ^ set(keywords.__annotations__) == {"progress"}


def test_the_commands_defaults_are_pythons():
    flags = vars(FittingFlags())
    assert all(flags[name] == value for name, value in Options() if name in flags)


def test_version_quiet_and_completion(command, write):
    assert command("--version") == (0, f"fairshot {fairshot.__version__}\n")
    assert command("fit", write("user_id,item_id\na,b\nc,d\n"), "--out", "policy", "--quiet") == (0, "")
    asking = {"_FAIRSHOT_COMPLETE": "complete_bash", "COMP_WORDS": "fairshot rec", "COMP_CWORD": "1"}
    assert subprocess.check_output([sys.executable, "-m", "fairshot"], env=os.environ | asking).split() == [
        b"recommend"
    ]


@pytest.mark.parametrize(
    ("module", "arguments", "extra"),
    [("torch", "fit a.csv --items i.csv --model heater --out p", "neural"), ("uvicorn", "serve p", "serve")],
)
def test_a_missing_extra_gives_its_install_command(module, arguments, extra, command, write, monkeypatch):
    write("user_id,item_id\nu,a\n", "a.csv"), write("item_id,kind\na,x\nb,x\nc,y\n", "i.csv")
    monkeypatch.setitem(sys.modules, module, None)
    assert f'pip install ".[{extra}]"' in command(*arguments.split())[0]


def test_audit_prints_json_or_text_in_which_users_text_stays_text(command, write):
    lists, truth = write("user_id,item_id,rank\nu,a,3\n", "l.csv"), write("user_id,item_id\nu,a\n", "t.csv")
    arguments = "audit", lists, "--truth", truth, "--items", write("item_id,g\na,[/b]\x1b[2J\n"), "--group", "g"
    assert json.loads(command(*arguments, "--json")[1])["ndcg@15"] == 0.5
    assert r"[/b]\x1b[2J" in command(*arguments, "--verbose")[1]


def test_a_run_prints_a_few_lines_and_keeps_the_tables_for_verbose(command, shop):
    for name, table in vars(shop).items():
        table.write_csv(f"{name}.csv")
    arguments = [
        "run",
        "interactions.csv",
        "--items",
        "items.csv",
        "--truth",
        "truth.csv",
        "--pool",
        "new",
        "--method",
        "none",
        "--out",
        "out",
    ]
    brief = command(*arguments, "--title", "Spring launch")[1]
    assert len(brief.splitlines()) <= 12
    assert "reach nobody who would like them" in brief
    assert "<h1>Spring launch</h1>" in Path("out/report.html").read_text()
    assert "Nearer the top of the lists" not in brief
    assert "Nearer the top of the lists" in command(*arguments, "--verbose")[1]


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
    assert "End it in one of: .csv" in command("recommend", "policy", "--out", "lists.txt")[0]


def test_a_setting_needs_its_value(command):
    assert "KEY=VALUE" in command("fit", "a.csv", "--set", "sharpen", "--out", "policy")[0]


def test_help_loads_no_numerical_library():
    code = "import sys, fairshot.cli.main; print({'numpy', 'polars', 'numba'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
