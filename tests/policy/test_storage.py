import json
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
    assert len(list(folder.glob("arrays-*"))) == 1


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
