"""Every public call works in a worker that was forked after Polars started its threads."""

import inspect
import multiprocessing
import os
import queue
import subprocess
import sys
import textwrap
import threading
import urllib.request
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest

import fairshot
from fairshot import FairshotError

pytestmark = [
    pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork"),
    pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning"),
]
PATIENCE = 120  # Seconds. A first call may have kernels to compile.
INTERNAL = ("joined",)
USER = "reader-00001"


def in_a_fork(calls):
    """The result of each call, by name. The first that hangs or raises fails the test."""
    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe()

    def work():
        for call in calls.values():
            try:
                theirs.send((call(), None))
            except Exception as error:
                theirs.send((None, error))

    worker = context.Process(target=work, daemon=True)
    worker.start()
    results = {}
    try:
        for name in calls:
            assert ours.poll(PATIENCE), f"{name} hangs"
            results[name], error = ours.recv()
            assert error is None, name
    finally:
        worker.kill()
    return results


def refusal(function, *arguments, **keywords):
    with pytest.raises(FairshotError) as error:
        function(*arguments, **keywords)
    return str(error.value)


def served_list(folder):
    addresses = queue.SimpleQueue()
    threading.Thread(target=partial(fairshot.serve, folder, port=0, ready=addresses.put), daemon=True).start()
    with urllib.request.urlopen(f"{addresses.get()}/recommendations?user_id={USER}") as answer:
        return answer.read()


@pytest.fixture(scope="module")
def functions(shop, policy, tmp_path_factory):
    """A call of each public function."""
    folder = tmp_path_factory.mktemp("forks")
    policy.save(folder / "policy")
    policy.save(folder / "updated")
    policy.base.save(folder / "rolled")
    policy.save(folder / "rolled")
    lists = policy.recommend()
    likes = shop.interactions
    timed = likes.with_row_index("timestamp")
    judged = {"truth": shop.truth, "items": shop.items, "provider": "author"}
    fitted = {"items": shop.items, "pool": "new", "method": "none"}
    factors = {"__module__": "implicit.als", "user_factors": np.eye(3), "item_factors": np.eye(3)}
    (folder / "user_artists.dat").write_text("userID\tartistID\tweight\n1\t2\t3\n")
    (folder / "artists.dat").write_text("id\tname\turl\tpictureURL\n2\tA\tu\tp\n")
    return {
        "audit": lambda: fairshot.audit(lists, **judged),
        "backtest": lambda: refusal(fairshot.backtest, likes, out=folder / "backtest"),
        "cold_split": lambda: fairshot.cold_split(likes),
        "compare": lambda: fairshot.compare([lists, lists], **judged),
        "demo": lambda: refusal(fairshot.demo, folder),
        "experiment": lambda: fairshot.experiment(policy.recommend(control=50).with_row_index("clicked")),
        "fit": lambda: fairshot.fit(likes, **fitted),
        "inspect": lambda: fairshot.inspect(folder / "user_artists.dat"),
        "load": lambda: fairshot.load(folder / "policy"),
        "load_dataset": lambda: fairshot.load_dataset("lastfm", folder),
        "random_split": lambda: fairshot.random_split(likes),
        "reference_lists": lambda: fairshot.reference_lists("random", shop.truth, k=5),
        "reproduce": lambda: refusal(fairshot.reproduce, "zhu2021", data=folder, out=folder / "reproduced"),
        "rollback": lambda: fairshot.rollback(folder / "rolled"),
        "run": lambda: fairshot.run(likes, out=folder / "run", **fitted),
        "serve": lambda: served_list(folder / "policy"),
        "simulate": lambda: fairshot.simulate(
            likes, items=shop.items, out=folder / "simulated", method=["exposure"], rounds=1, seeds=2
        ),
        "time_split": lambda: fairshot.time_split(timed),
        "top_k": lambda: fairshot.top_k(np.eye(3), np.eye(3), 1),
        "update": lambda: fairshot.update(folder / "updated", retire=lists["item_id"].to_list()[:1]),
        "vectors_from": lambda: fairshot.vectors_from(type("Model", (SimpleNamespace,), factors)()),
    }


@pytest.fixture(scope="module")
def results(functions):
    return in_a_fork(functions)


def test_every_public_function_works(functions, results, policy):
    assert set(functions) == {name for name in fairshot.__all__ if inspect.isfunction(getattr(fairshot, name))}
    assert results["load"].recommend().equals(policy.recommend())
    assert dict(results["audit"]) == dict(functions["audit"]())
    assert b'"rank":10' in results["serve"]


def test_every_public_member_of_what_they_give_works(results, policy, shop, tmp_path):
    item = policy.recommend([USER])["item_id"][0]
    arguments = {"user": USER, "item": item, "key": "gini", "items": [item], "measured": results["compare"].first}
    keywords = {"updated": {"retire": [item]}}

    def use(owner, name, path):
        member = getattr(owner, name)
        if inspect.ismethod(member):
            signature = inspect.getfullargspec(inspect.unwrap(member))
            needed = signature.args[1 : len(signature.args) - len(signature.defaults or ())]
            member(*(arguments.get(one, path) for one in needed), **keywords.get(name, {}))
        return True

    owners = {type(one).__name__: one for one in results.values() if type(one).__module__.startswith("fairshot.")}
    calls = {
        f"{kind}.{name}": partial(use, owner, name, tmp_path / f"{kind}-{name}.csv")
        for kind, owner in owners.items()
        for name in dir(owner)
        if (not name.startswith("_") and name not in INTERNAL) or name in ("__repr__", "_repr_html_")
    }
    calls["fit(**vectors)"] = lambda: len({**owners["ModelVectors"]}) == 2
    assert {"Split.save", "Published.save", "Policy.base", "Audit.to_json", "Run._repr_html_"} <= set(calls)
    assert all(in_a_fork(calls).values())
    assert (tmp_path / "Split-save.csv" / "test.csv").is_file()


def test_an_argument_that_cannot_be_handed_over_is_refused_and_the_next_call_works(policy):
    calls = {"bad": lambda: refusal(policy.recommend, threading.Lock()), "good": policy.recommend}
    found = in_a_fork(calls)
    assert "spawn or forkserver" in found["bad"]
    assert found["good"].equals(policy.recommend())


def test_a_scripts_own_classes_reach_the_helper_and_come_back():
    code = """
        import copy, os, pkgutil, polars
        from fairshot.io.forks import fork_safe
        from fairshot.settings import Settings

        class Mine(Settings):
            size: int = 1

        class Unmentioned(Settings): ...

        if not os.fork():
            print(fork_safe(copy.copy)(Mine(size=2)) == Mine(size=2))
            # As `load` must, where a saved policy names the class.
            print(fork_safe(pkgutil.resolve_name)("__main__:Unmentioned") is Unmentioned, flush=True)
            os._exit(0)
        os.wait()
    """
    done = subprocess.run([sys.executable, "-c", textwrap.dedent(code)], capture_output=True, text=True, timeout=120)
    assert done.stdout.split() == ["True", "True"], done.stderr
