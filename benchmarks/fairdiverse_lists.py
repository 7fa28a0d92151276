"""FairDiverse's re-rankers, in an environment of its own: python fairdiverse_lists.py SCORES.npy OUT

Each setting leaves its lists in OUT, and prints a line of JSON. ElasticRank is in FairDiverse's repository, but not in
its release 1.0.0.
"""

import importlib
import importlib.util
import json
import sys
import time
import types
from pathlib import Path

import numpy as np

K = 100
SETTINGS = {
    "Welf": [{"lambda": weight, "alpha1": 1, "alpha2": 3000, "iter_num": 20} for weight in (1e-4, 2e-4, 2.7e-4, 4e-4)],
    "ElasticRank": [
        {"lambda": weight, "t": 1.1, "anchor_rate": 0.9} for weight in (1e-4, 3e-4, 1e-3, 3e-3, 5e-3, 1e-2)
    ],
}


def reranker(name: str, items: int) -> type | None:
    """Its packages import every solver, some of them commercial, so the one module is loaded alone."""
    root = Path(importlib.util.find_spec("fairdiverse").origin).parent / "recommendation"
    for package, path in (
        ("fairdiverse.recommendation", root),
        ("fairdiverse.recommendation.rerank_model", root / "rerank_model"),
    ):
        sys.modules[package] = types.ModuleType(package)
        sys.modules[package].__path__ = [str(path)]
    utilities = sys.modules["fairdiverse.recommendation.utils"] = types.ModuleType("utils")
    utilities.Build_Adjecent_Matrix = lambda _: (
        np.eye(items),
        dict(enumerate(range(items))),
    )  # Each item is its own group.
    try:
        return getattr(importlib.import_module(f"fairdiverse.recommendation.rerank_model.{name}"), name)
    except ModuleNotFoundError:
        return None


def main(path: str, out: str) -> None:
    scores = np.load(path)
    for name, settings in SETTINGS.items():
        kind = reranker(name, scores.shape[1])
        for at, setting in enumerate(settings if kind else []):
            start = time.perf_counter()
            lists = np.array(
                kind(setting | dict.fromkeys(("item_num", "group_num"), scores.shape[1])).rerank(scores, K)
            )
            # Back in the base order, which is kindest to NDCG@30.
            lists = np.take_along_axis(lists, np.argsort(-np.take_along_axis(scores, lists, 1)), 1)
            np.save(file := f"{out}/{name}-{at}.npy", lists)
            print(
                json.dumps(
                    {"method": name, "setting": setting["lambda"], "seconds": time.perf_counter() - start, "file": file}
                ),
                flush=True,
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
