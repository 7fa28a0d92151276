"""The test shop: python benchmarks/shop.py DATA [PYTHON]

Three in ten items are new and all are there from the first of 12 rounds; lists have 10 slots; nothing fades. PYTHON is
an interpreter that has another release of fairshot, to play the same rounds with `update --feedback` after each.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from exposure import row

from fairshot.data.inputs import Sources, read_inputs
from fairshot.io.reader import Reader
from fairshot.policy.options import Options
from fairshot.ranking import workers
from fairshot.workflows.replay import World
from fairshot.workflows.simulate import recommenders

K = 10
SEEDS = 5
POLICIES = {"none": ("none", 1), "default": ("opportunity", 1), "--max-loss 10": ("opportunity", 10)}
OTHER_RELEASE = """
import sys, fairshot
policy = fairshot.fit("likes.parquet", items="items.parquet", k=int(sys.argv[1]), seed=int(sys.argv[2]))
for line in sys.stdin:
    if line == "lists\\n":
        policy.recommend("users.parquet").write_parquet("lists.parquet")
    else:
        policy = policy.updated(feedback="likes.parquet")
    print(flush=True)
"""


class OtherRelease:
    def __init__(self, world: World, python: str, folder: Path) -> None:
        self.world = world
        self.folder = folder
        for name, table in zip(("likes", "items"), world.opening(), strict=True):
            table.write_parquet(folder / f"{name}.parquet")
        command = [python, "-c", OTHER_RELEASE, str(K), str(world.seed)]
        self.process = subprocess.Popen(command, cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def ask(self, what: str) -> None:
        print(what, file=self.process.stdin, flush=True)
        assert self.process.stdout.readline()

    def lists(self, visitors: np.ndarray, round_: int) -> np.ndarray:
        data = self.world.data
        data.users.ids.gather(visitors).to_frame("user_id").write_parquet(self.folder / "users.parquet")
        self.ask("lists")
        table = pl.read_parquet(self.folder / "lists.parquet")
        lists = np.full((len(data.users), K), -1)
        lists[data.users.rows(table["user_id"]), table["rank"].to_numpy() - 1] = data.items.rows(table["item_id"])
        return lists[visitors]

    def learn(self, visitors: np.ndarray, lists: np.ndarray, clicked: np.ndarray, round_: int) -> None:
        self.world.pairs(visitors[np.nonzero(clicked)[0]], lists[clicked]).write_parquet(self.folder / "likes.parquet")
        self.ask("learn")


def tables(data: Path) -> dict[str, tuple[pl.DataFrame, pl.DataFrame]]:
    def read(name: str) -> pl.DataFrame:
        return pl.read_csv(data / name, infer_schema=False).rename({"book_id": "item_id"}, strict=False)

    books = read("goodbooks-10k/books.csv")
    return {
        "kuairec": (pl.read_parquet(data / "kuairec/interactions.parquet"), read("kuairec/items.csv")),
        "ml-100k": (pl.concat([read("ml-100k/interactions.csv"), read("ml-100k/test.csv")]), read("ml-100k/items.csv")),
        "goodbooks-10k": (
            read("goodbooks-10k/ratings.csv"),
            books.select("item_id", "authors", "original_publication_year", "title", "language_code"),
        ),
    }


def main(folder: str, python: str | None = None) -> None:
    for name, (likes, items) in tables(Path(folder)).items():
        data = read_inputs(Reader(), Sources(likes, items), provider=None, quality=None).data
        ends = {}
        for seed in range(SEEDS):
            world = World.drawn(data, items.sort("item_id"), 12, seed, arrivals=1, fade=0)
            for who, recommender in recommenders(world, Options(k=K), None, POLICIES):
                ends.setdefault(who, []).append(world.play(recommender).select("clicks", "never_clicked").row(-1))
            if python:
                with tempfile.TemporaryDirectory() as scratch:
                    other = OtherRelease(world, python, Path(scratch))
                    with other.process:
                        played = world.play(other)
                ends.setdefault("other release", []).append(played.select("clicks", "never_clicked").row(-1))
        row("data", *ends)
        row(name, *("{:,.0f}, {:.1%}".format(*np.mean(values, axis=0)) for values in ends.values()))


if __name__ == "__main__":
    with workers.using(1):
        main(*sys.argv[1:])
