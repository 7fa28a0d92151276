import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest

import fairshot
from fairshot import FairshotError


@pytest.fixture
def folder(policy, tmp_path):
    policy.save(tmp_path / "policy")
    return tmp_path / "policy"


def test_a_loaded_policy_gives_the_same_lists(policy, folder):
    loaded = fairshot.load(folder)
    assert loaded.summary == policy.summary
    assert loaded.recommend().equals(policy.recommend())
    assert loaded.base.recommend(["stranger"]).equals(policy.base.recommend(["stranger"]))


@pytest.mark.parametrize("step", range(5))
def test_a_save_that_stops_at_any_step_loses_nothing(step, policy, folder, monkeypatch):
    steps, real = iter(range(9)), Path.replace

    def failing(self, target):
        if next(steps) == step:
            raise OSError(28, "No space left on device")
        return real(self, target)

    monkeypatch.setattr(Path, "replace", failing)
    for target in (folder, folder.with_name("fresh")):
        steps = iter(range(9))
        with pytest.raises(FairshotError, match="No space"):
            policy.base.save(target)
    assert fairshot.load(folder).recommend().equals(policy.recommend())
    assert list(folder.parent.iterdir()) == [folder]


def test_saves_and_loads_at_once_always_find_a_whole_policy(policy, folder):
    def save_and_load(one):
        one.save(folder)
        return fairshot.load(folder).summary.method

    with ThreadPoolExecutor(3) as pool:
        assert set(pool.map(save_and_load, [policy, policy.base] * 6)) <= {"none", "opportunity"}
    assert len(list(folder.glob("arrays-*"))) == 2  # One is kept for a rollback.


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.name != ".lock"}


def test_a_rollback_puts_back_the_very_files_once_and_names_what_is_no_longer_retired(policy, folder, command):
    os.utime(folder / "manifest.json", (1000, 1000))
    (folder / "manifest.json").chmod(0o600)
    before = contents(folder)
    updated = fairshot.update(folder, retire=[gone := policy.state.pool.ids[0]])
    updated.save(folder)  # As a job that is run twice would.
    assert {path.stat().st_mode & 0o777 for path in folder.glob("*.json") if "encoders" not in path.name} == {0o600}
    assert f"can be listed again: 1 ({gone})" in command("rollback", folder)[1]
    assert (contents(folder), (folder / "manifest.json").stat().st_mtime) == (before, 1000)
    assert "no earlier policy" in command("rollback", folder)[0]
    assert contents(folder) == before


@pytest.mark.parametrize("damaged", ["manifest.json", "arrays-*"])
def test_a_damaged_policy_can_be_rolled_back(damaged, policy, folder, command):
    before = contents(folder)
    policy.base.save(folder)
    next(path for path in folder.glob(damaged) if path.read_bytes() != before.get(path.name)).write_text("{")
    assert command("rollback", folder)[0] == 0
    assert contents(folder) == before


def test_a_damaged_earlier_policy_is_not_put_back(policy, folder):
    arrays = next(folder.glob("arrays-*"))
    policy.base.save(folder)
    arrays.write_bytes(b"cut")
    with pytest.raises(FairshotError, match=r"earlier policy in .* is damaged"):
        fairshot.rollback(folder)
    assert fairshot.load(folder).summary.method == "none"


def test_a_rollback_returns_to_a_policy_of_the_first_release(policy, tmp_path):
    saved = Path(__file__).parents[1] / "release" / "saved" / "v1" / "content-opportunity" / "policy"
    policy.save(shutil.copytree(saved, tmp_path / "policy"))
    fairshot.rollback(tmp_path / "policy")
    assert contents(tmp_path / "policy") == contents(saved)


def edit_manifest(folder, **changes):
    path = folder / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda folder: next(folder.glob("arrays-*")).write_bytes(b"cut"), "damaged: its arrays file does not match"),
        (lambda folder: next(folder.glob("users-*")).unlink(), "damaged: its users file is missing"),
        (lambda folder: (folder / "manifest.json").write_text("{"), "damaged"),
        (lambda folder: (folder / "manifest.json").unlink(), "not a policy"),
        (lambda folder: edit_manifest(folder, sha256={"arrays": "../../other"}), "damaged"),
        (lambda folder: edit_manifest(folder, version=99), "format version 99.*Upgrade"),
    ],
)
def test_a_damaged_or_later_policy_is_refused_by_name(damage, message, folder):
    damage(folder)
    with pytest.raises(FairshotError, match=f"policy.*{message}"):
        fairshot.load(folder)


def test_arrays_that_do_not_fit_never_reach_a_kernel(policy, folder):
    fairshot.Policy(replace(policy.state, scored_rows=policy.state.scored_rows + 5)).save(folder)
    with pytest.raises(FairshotError, match="do not fit together"):
        fairshot.load(folder)


def test_someone_elses_folder_is_left_alone(policy, write):
    manifest = write('{"name": "my app"}', "manifest.json")
    for target in (manifest, manifest.parent):
        with pytest.raises(FairshotError, match="is not a policy"):
            policy.save(target)
    assert manifest.read_text() == '{"name": "my app"}'
