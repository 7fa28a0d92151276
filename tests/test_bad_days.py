"""Kills, full disks, threads, upgrades and read-only installs."""

import logging
import os
import random
import shutil
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import fairshot

posix = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork and POSIX limits")


def python(code, *arguments, **options):
    done = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(code), *map(str, arguments)],
        capture_output=True,
        text=True,
        timeout=280,
        **options,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@posix
def test_a_hundred_kills_at_random_moments_of_a_save_lose_nothing(policy, tmp_path):
    policy.save(tmp_path / "fair"), policy.base.save(tmp_path / "base"), policy.save(tmp_path / "live")
    # Each saver is forked from a process that has only imported, so that starting one costs little.
    code = """
        import os, random, signal, sys, time
        import fairshot
        from fairshot import at_fork
        from fairshot.policy.policy import load
        for delay in sys.stdin:
            ready, told = os.pipe()
            if not (saver := os.fork()):
                at_fork.lost_threads = False  # Polars has been imported here, but has started no thread.
                policies = [load("fair"), load("base")]
                start = time.monotonic()
                policies[0].save("timed")  # Delays are counted in saves, as a busy machine takes longer over one.
                os.write(told, str(time.monotonic() - start).encode())
                while True:
                    policies.reverse()
                    policies[0].save("live")
            time.sleep(float(delay) * float(os.read(ready, 64)))
            os.kill(saver, signal.SIGKILL)
            print(os.waitpid(saver, 0)[1], flush=True)
    """
    whole, draws, found = (
        {one.summary.method: one.recommend() for one in (policy, policy.base)},
        random.Random(0),
        set(),
    )
    command = [sys.executable, "-c", textwrap.dedent(code)]
    with subprocess.Popen(command, cwd=tmp_path, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as killer:
        for _ in range(100):
            print(draws.uniform(0, 3), file=killer.stdin, flush=True)
            assert killer.stdout.readline() == "9\n"
            loaded = fairshot.load(tmp_path / "live")
            assert loaded.recommend().equals(whole[loaded.summary.method])
            found.add((loaded.summary.method, any((tmp_path / "live").glob(".*.partial"))))
    assert {method for method, _ in found} == set(whole)
    assert any(interrupted for _, interrupted in found)
    policy.save(tmp_path / "live")
    # The lock, two manifests and their arrays, and the three files that the two policies share.
    assert len(list((tmp_path / "live").iterdir())) == 8


@posix
def test_a_full_disk_leaves_the_old_files_whole(policy, tmp_path):
    policy.save(tmp_path / "policy")
    policy.export(tmp_path / "vectors")
    for ending in ("csv", "parquet", "xlsx", "jsonl.gz"):
        (tmp_path / f"lists.{ending}").write_text("old")
    before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    code = """
        import glob, resource, signal, fairshot
        policy = fairshot.load("policy")
        policy.recommend()
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))
        jobs = [(policy.base.save, "policy"), (policy.export, "vectors")]
        jobs += [(policy.write, name) for name in glob.glob("lists.*")]
        for write, path in jobs:
            try:
                write(path)
            except fairshot.FairshotError as error:
                print(error)
    """
    assert [line.split()[:2] for line in python(code, cwd=tmp_path).splitlines()] == [["Cannot", "write"]] * 6
    assert {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()} == before


def test_threads_at_once_agree_and_leave_blas_and_logging_alone(policy, shop):
    def settings():
        return (
            {library["filepath"]: library["num_threads"] for library in threadpool_info()},
            logging.root.level,
            logging.root.handlers[:],
        )

    fairshot.fit(shop.interactions, method="none")
    with ThreadPoolExecutor(3) as pool:
        before = settings()
        fits = list(pool.map(lambda _: fairshot.fit(shop.interactions, items=shop.items, pool="new", k=10), range(3)))
        fairshot.fit(shop.interactions, method="none")
        assert settings() == before
    with threadpool_limits(2):
        fits.append(fairshot.fit(shop.interactions, items=shop.items, pool="new", k=10))
    assert settings() == before
    assert all(one.recommend().equals(policy.recommend()) for one in fits)


@posix
def test_it_works_where_nothing_can_be_cached(tmp_path):
    # Files in the place of the cache folders keep even root from writing there.
    shutil.copytree(Path(fairshot.__file__).parent, tmp_path / "fairshot", ignore=shutil.ignore_patterns("__pycache__"))
    for package in tmp_path.rglob("__init__.py"):
        package.with_name("__pycache__").touch()
    environment = {
        name: value for name, value in os.environ.items() if name not in ("NUMBA_CACHE_DIR", "XDG_CACHE_HOME")
    }
    code = "import fairshot; print(fairshot.__file__, fairshot.top_k([[1]], [[1], [2]], 1)[0])"
    output = python(code, cwd=tmp_path, env=environment | {"HOME": os.devnull})
    assert output.split() == [str(tmp_path / "fairshot" / "__init__.py"), "[[1]]"]
    assert not list(tmp_path.rglob("*.nbi"))


def test_a_cached_kernel_is_built_again_when_a_helper_in_another_file_changes(tmp_path):
    package = tmp_path / "fairshot"
    shutil.copytree(Path(fairshot.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    imports = "from fairshot.ranking.kernels.jit import helper, kernel\n"
    (package / "outer.py").write_text(f"{imports}from fairshot.inner import one\n@kernel\ndef outer(): return one()")
    code = "from fairshot.outer import outer; print(outer(), outer.stats.cache_hits.total())"

    def run_with_helper(value):
        (package / "inner.py").write_text(f"{imports}@helper\ndef one(): return {value}")
        return python(code, cwd=tmp_path).split()

    assert [run_with_helper(value) for value in (1, 1, 22)] == [["1", "0"], ["1", "1"], ["22", "0"]]
