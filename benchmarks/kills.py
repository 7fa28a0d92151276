"""Kill the commands that write, and look at what is left: python benchmarks/kills.py [KILLS]

Each kill is a SIGKILL just before one of the command's changes to the folder, chosen at random.
"""

import itertools
import multiprocessing
import os
import random
import shutil
import signal
import sys
from collections import Counter
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

import fairshot
from fairshot import at_fork
from fairshot.cli.main import main as command
from fairshot.workflows.generated import generate_shop

FIT = "fit likes.csv --items items.csv --pool new -k 5 --method none --seed {turn} --out"
COMMANDS = {
    "first fit": f"{FIT} out/fresh",
    "fit": f"{FIT} out/policy --previous out/policy",
    "update": "update out/policy --retire retire.csv",
    "rollback": "rollback out/policy",
    "recommend": "recommend out/policy --control 10 --out out/lists.parquet",
    "export": "export out/policy --width 8 --out out/vectors",
}
CHANGES = {"os.rename", "os.remove", "os.rmdir", "os.mkdir", "os.link", "os.symlink", "os.chmod"}
EXPORTED = ["fallback.parquet", "items.parquet", "seen.parquet", "users.parquet"]
processes = multiprocessing.get_context("forkserver")


def run_in_child(folder: Path, words: list[str], fatal_step: int, steps: object) -> None:
    def before(event: str, arguments: tuple[object, ...]) -> None:
        changes = event in CHANGES or (event == "open" and arguments[2] & os.O_CREAT)
        if changes and "out" in Path(str(arguments[0])).parts + Path(str(arguments[1])).parts:
            steps.value += 1
            if steps.value == fatal_step:
                os.kill(os.getpid(), signal.SIGKILL)

    at_fork.lost_threads = False  # The parent has imported Polars, but has started no thread.
    os.chdir(folder)
    sys.argv = ["fairshot", *words, "--quiet"]
    sys.addaudithook(before)
    command()


def run(name: str, turn: int, fatal_step: int = 0) -> tuple[int, int]:
    """The exit status, and how many changes it began."""
    policy = fairshot.load("out/policy")
    policy.state.pool.ids.head(1).to_frame("item_id").write_csv("retire.csv")
    if name == "first fit":
        shutil.rmtree("out/fresh", ignore_errors=True)
    if name == "rollback" and not any(Path("out/policy").glob("before-*")):
        fairshot.update("out/policy", retire="retire.csv", progress=False)
    steps = processes.RawValue("i", 0)
    child = processes.Process(
        target=run_in_child, args=(Path.cwd(), COMMANDS[name].format(turn=turn).split(), fatal_step, steps)
    )
    child.start()
    child.join()
    return child.exitcode, steps.value


def check_outputs(users: int) -> None:
    for folder in Path("out").glob("[fp]*"):
        assert fairshot.load(folder).recommend()["user_id"].n_unique() == users
    assert pl.read_parquet("out/lists.parquet")["user_id"].n_unique() == users
    assert len({pl.read_parquet_metadata(f"out/vectors/{name}")["fairshot-export"] for name in EXPORTED}) == 1


def strays() -> list[Path]:
    """Anything but the outputs, and the files that a manifest names."""
    expected = {"fresh", "policy", "vectors", "lists.parquet", "manifest.json", ".lock", *EXPORTED}
    found = []
    for path in Path("out").rglob("*"):
        manifests = [*path.parent.glob("manifest.json"), *itertools.islice(path.parent.glob("before-*.json"), 1)]
        named = any(path.stem.partition("-")[2] in manifest.read_text() for manifest in manifests) and "-" in path.stem
        if path.is_symlink() or not (path.name in expected or path in manifests or named):
            found.append(path)
    return found


def main(kills: int) -> None:
    processes.set_forkserver_preload(["fairshot.policy.fit", "fairshot.cli.main", "fairshot.cli.printing"])
    draws, turns, landed, messy = random.Random(0), itertools.count(1), Counter[str](), 0
    with TemporaryDirectory() as scratch, chdir(scratch):
        shop = generate_shop(users=300, items=400)
        shop.interactions.write_csv("likes.csv")
        shop.items.write_csv("items.csv")
        policy = fairshot.fit("likes.csv", items="items.csv", pool="new", k=5, method="none", progress=False)
        policy.save("out/policy")
        policy.export("out/vectors", width=8)
        steps = {name: run(name, next(turns))[1] for name in COMMANDS}
        while landed.total() < kills:
            name = list(COMMANDS)[landed.total() % len(COMMANDS)]
            status, _ = run(name, next(turns), draws.randint(1, steps[name]))
            assert status in (0, -signal.SIGKILL), name
            landed[name] += status != 0
            check_outputs(policy.summary.users)
            messy += bool(status and strays())
        assert [run(name, next(turns))[0] for name in COMMANDS] == [0] * len(COMMANDS)
        check_outputs(policy.summary.users)
        print(f"Kills: {dict(landed)}. Steps in a clean run: {steps}. Every output was whole after each.")
        print(f"{messy} were followed by unfinished files. After one clean run of each command: {strays() or 'none'}.")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 100)
