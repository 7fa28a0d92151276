"""Zhu et al.'s methods and models on their own splits: python benchmarks/learned.py DATA [PART...]"""

import sys
from pathlib import Path

from exposure import audits, row

KEYS = "ndcg@30", "mdg_all", "mdg_min10", "mdg_min_group"


def methods(data: Path) -> None:
    folder = data / "ml1m-cold"
    row("vectors", "options", *KEYS, "fit")
    for model, options in (
        *((model, {"method": "gen", "max_loss": 2.5}) for model in ("heater", "dropoutnet", "deepmusic")),
        ("heater", {"method": "scale", "max_loss": 2.5}),
        ("heater", {"method": "noise", "max_loss": 2.5}),
        ("heater", {"method": "none"}),
    ):
        vectors = {f"{side}_vectors": folder / "vectors" / f"{model}.{side}s.npy" for side in ("user", "item")}
        options |= {"holdout": folder / "holdout.csv", "pool": "new", "k": 100, **vectors}
        grouping = {"items": folder / "items.csv", "group": "genres"}
        _, after, seconds = audits(folder / "interactions.csv", folder / "test.csv", grouping, **options)
        row(model, options["method"], *(after[key] for key in KEYS), seconds)


def models(data: Path) -> None:
    folder = data / "citeulike-a"
    row("model", *KEYS[:3], "fit")
    for model in ("knn", "heater", "dropoutnet", "deepmusic"):
        options = {"items": folder / "items.csv", "holdout": folder / "holdout.csv", "pool": "new", "k": 100}
        _, after, seconds = audits(
            folder / "interactions.csv", folder / "test.csv", model=model, method="none", **options
        )
        row(model, *(after[key] for key in KEYS[:3]), seconds)


if __name__ == "__main__":
    for part in (methods, models):
        if part.__name__ in sys.argv[2:] or not sys.argv[2:]:
            part(Path(sys.argv[1]))
