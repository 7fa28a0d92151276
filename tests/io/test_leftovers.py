"""What a kill leaves. A copy of the folder before each change stands for a kill at that moment."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import fairshot
from fairshot.io import files
from fairshot.io.file_sets import replacing_together
from fairshot.io.files import replacing

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs links and locks on folders")
NAMES = ["a", "b", "c"]


def states_during(work, folder, monkeypatch):
    copies, copying = [], False

    def copying_first(change):
        def changed(*arguments, **keywords):
            nonlocal copying
            if not copying:
                copying = True
                copies.append(shutil.copytree(folder, folder.with_name(f"killed-{len(copies)}"), symlinks=True))
                copying = False
            return change(*arguments, **keywords)

        return changed

    with monkeypatch.context() as patch:
        for name in "replace", "unlink", "rmdir", "symlink", "link":
            patch.setattr(os, name, copying_first(getattr(os, name)))
        work()
    return copies


def write_set(folder, text):
    with replacing_together(folder, NAMES) as new:
        for name in NAMES:
            (new / name).write_text(text)


def read_set(folder):
    return tuple((folder / name).read_text() if (folder / name).exists() else None for name in NAMES)


def names_in(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*"))


@pytest.mark.parametrize("old", ["old", None])
def test_a_set_is_all_old_or_all_new_and_the_next_write_leaves_plain_files(old, tmp_path, monkeypatch):
    (folder := tmp_path / "set").mkdir()
    (folder / "mine").touch()
    if old:
        write_set(folder, old)
    killed = states_during(lambda: write_set(folder, "new"), folder, monkeypatch)
    assert set(map(read_set, killed)) == {(old,) * 3, ("new",) * 3}
    for copy in killed:
        write_set(copy, "next")
        assert (read_set(copy), names_in(copy)) == (("next",) * 3, [*NAMES, "mine"])
        assert not any(path.is_symlink() for path in copy.iterdir())


def test_with_no_links_a_set_may_be_short_but_is_never_mixed(tmp_path, monkeypatch):
    def refuse(*_):
        raise PermissionError

    write_set(folder := tmp_path / "set", "old")
    monkeypatch.setattr(Path, "hardlink_to", refuse)
    killed = states_during(lambda: write_set(folder, "new"), folder, monkeypatch)
    assert max(len(set(read_set(copy)) - {None}) for copy in killed) == 1
    assert (read_set(folder), names_in(folder)) == (("new",) * 3, NAMES)


def test_sets_that_are_written_at_once_take_turns_and_stay_private(tmp_path):
    write_set(tmp_path, "old")
    (tmp_path / "a").chmod(0o600)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda number: write_set(tmp_path, str(number)), range(12)))
    assert (len(set(read_set(tmp_path))), names_in(tmp_path)) == (1, NAMES)
    assert (tmp_path / "a").stat().st_mode & 0o777 == 0o600


def test_a_killed_save_keeps_a_policy_and_the_one_before_it(policy, tmp_path, monkeypatch):
    first, second, third = (policy.updated(retire=policy.state.pool.ids[:count]) for count in (1, 2, 3))
    first.save(folder := tmp_path / "policy")
    second.save(folder)
    found = set()
    for copy in states_during(lambda: third.save(folder), folder, monkeypatch):
        now, before = (step(copy).summary.pool_items for step in (fairshot.load, fairshot.rollback))
        found.add((policy.summary.pool_items - now, policy.summary.pool_items - before))
        assert len(names_in(copy)) == 6
    assert found == {(2, 1), (3, 2)}


def test_a_killed_first_save_is_cleared_away_by_the_next(policy, tmp_path, monkeypatch):
    (folder := tmp_path / "shop").mkdir()
    killed = states_during(lambda: policy.save(folder / "policy"), folder, monkeypatch)
    assert any(list(copy.glob(".policy.*/arrays-*")) for copy in killed)
    for copy in killed:
        policy.save(copy / "policy")
        assert names_in(copy) == names_in(folder)


def test_a_live_writers_files_stay_and_a_killed_ones_go(tmp_path):
    code = """
import pathlib, polars
from fairshot.io.output import write_table
def blocks():
    yield polars.DataFrame({"a": [1]})
    input("halfway\\n")
write_table(blocks(), pathlib.Path("monday.parquet"))
"""
    (tmp_path / ".download.partial").mkdir()
    (tmp_path / ".download.partial" / "film").touch()
    (tmp_path / ".notes.partial").touch()
    own = names_in(tmp_path)

    def write_another():
        with replacing(tmp_path / "tuesday.csv") as file:
            file.write(b"a")
        return set(names_in(tmp_path)) - {*own, "tuesday.csv"}

    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code], cwd=tmp_path, **pipes) as writer:
        assert writer.stdout.readline() == b"halfway\n"
        assert len(write_another()) == 3
        writer.kill()
    assert write_another() == set()
    assert set(own) < set(names_in(tmp_path))


def test_the_folder_is_synced_after_the_rename(tmp_path, monkeypatch):
    synced = []
    monkeypatch.setattr(files.os, "fsync", lambda file: synced.append((os.fstat(file).st_ino, names_in(tmp_path))))
    with replacing(tmp_path / "a"):
        pass
    assert synced[-1] == (tmp_path.stat().st_ino, ["a"])
