"""Old processors and containers."""

import io
import os
import subprocess
import sys

import pytest
from joblib.externals.loky.backend import context

from fairshot.ranking import workers

# Runs the command with Polars' own check of the processor, told that it has none of the features asked for.
WITHOUT_AVX2 = """
import importlib.util, pathlib, sys
path = pathlib.Path(importlib.util.find_spec("polars").origin).with_name("_cpu_check.py")
spec = importlib.util.spec_from_file_location("polars._cpu_check", path)
check = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
spec.loader.exec_module(check)
check._read_cpu_flags = lambda: {"avx2": False}
real = check.check_cpu_flags
check.check_cpu_flags = lambda _: real("+avx2")
from fairshot.cli.main import main
main()
"""


def test_a_processor_with_no_avx2_gets_the_install_command_and_no_crash():
    done = subprocess.run([sys.executable, "-c", WITHOUT_AVX2, "inspect", "a.csv"], capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert 'pip install ".[compat]"' in done.stderr


@pytest.mark.parametrize(("quota", "threads"), [("250000 100000", 3), ("max 100000", 64)])
def test_the_default_threads_keep_within_a_containers_quota(quota, threads, monkeypatch):
    exists = os.path.exists
    monkeypatch.setattr(os.path, "exists", lambda path: path == "/sys/fs/cgroup/cpu.max" or exists(path))
    monkeypatch.setattr(context, "open", lambda _: io.StringIO(quota), raising=False)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    for name in "cpu_count", "process_cpu_count":
        monkeypatch.setattr(os, name, lambda: 64)
    monkeypatch.setattr(workers, "_quota", workers._quota.__wrapped__)
    with workers.using(None):
        assert workers.count() == threads
