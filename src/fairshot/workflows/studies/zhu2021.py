"""The runs behind the tables and figures of Zhu et al. (SIGIR 2021)."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from fairshot import progress as bars
from fairshot.data.inputs import Sources
from fairshot.data.lists import Lists, read_lists
from fairshot.data.published import load_dataset
from fairshot.data.splits import cold_split
from fairshot.errors import FairshotError
from fairshot.io.reader import Reader, Source
from fairshot.policy.fitting.preparation import Prepared, prepare
from fairshot.policy.options import FitSettings
from fairshot.policy.policy import Policy
from fairshot.reports.evaluation.inputs import AuditOptions
from fairshot.reports.evaluation.results import evaluate, lists_of
from fairshot.workflows.findings import Findings
from fairshot.workflows.references import reference_lists
from fairshot.workflows.studies.published import ZHU
from fairshot.workflows.studies.zhu2021_page import METHODS, MODELS, Row, findings

# The folder of a ready split, and the publisher's data set.
_DATA = {
    "ML1M": ("ml1m-cold", "ml-1m"),
    "ML20M": ("ml20m-cold", "ml-20m"),
    "CiteULike": ("citeulike-a", "citeulike-a"),
    "XING": ("xing-cold", "xing"),
}
# Figure 6. The paper's text gives .5 as the step of γ, a misprint for .05.
_SWEEPS = {
    "noise": ("gamma", np.linspace(0.4, 0.8, 9)),
    "scale": ("beta", np.linspace(1, 5, 9)),
    "gen": ("alpha", np.linspace(40, 360, 9)),
}
_OPTIONS: FitSettings = {"pool": "new", "k": 100, "protect": "mean", "ignore_time": True}


@dataclass(frozen=True)
class _Data:
    name: str
    sources: Sources
    test: Source
    vectors: Path | None  # The folder of the authors' trained models.

    def row(self, model: str, method: str, lists: Lists, origin: str, strength: float | None = None) -> Row:
        options = AuditOptions(truth=self.test)
        if self.name == "ML1M" and strength is None:
            options |= {"items": self.sources.items, "group": "genres"}
        return Row(self.name, model, method, strength, origin, evaluate({method: lists}, options).last)


def _find(name: str, folder: Path) -> _Data:
    """A ready split if there is one, and else the paper's split of the publisher's files."""
    ready, published = _DATA[name]
    for place in folder / ready, *([folder] if folder.resolve().name == ready else []):
        interactions, items, holdout, test = paths = [
            place / f"{part}.csv" for part in ("interactions", "items", "holdout", "test")
        ]
        if all(path.is_file() for path in paths):
            return _Data(name, Sources(interactions, items, holdout=holdout), test, place / "vectors")
    data = load_dataset(published, folder)
    parts = cold_split(data.interactions.select("user_id", "item_id"))
    return _Data(name, Sources(parts.interactions, data.items, holdout=parts.holdout), parts.test, None)


def _sizes(data: _Data) -> tuple[int, ...]:
    reader = Reader()
    tables = [
        reader.read(source, "split", reader.user, reader.item)
        for source in (data.sources.interactions, data.sources.holdout, data.test)
        if source is not None
    ]
    users = {user for table in tables for user in table.coded(reader.user).ids}
    return len(users), *(size for table in tables for size in (len(table.coded(reader.item).ids), table.frame.height))


def _prepared(data: _Data, model: str, quick: bool) -> tuple[Prepared, str]:
    paths = [data.vectors / f"{model}.{side}.npy" for side in ("users", "items")] if data.vectors else []
    if paths and all(path.is_file() for path in paths):
        sources = replace(data.sources, items=None, user_vectors=paths[0], item_vectors=paths[1])
        return prepare(Reader(), sources, **_OPTIONS), "the authors' vectors"
    if quick and model != "knn":
        raise FairshotError("--quick trains no network.")
    return prepare(Reader(), data.sources, **_OPTIONS, model=model), "trained here"


def _rows(data: _Data, model: str, quick: bool) -> Iterator[Row]:
    prepared, origin = _prepared(data, model, quick)
    for method in bars.track(METHODS, f"{data.name}, {model}", len(METHODS)):
        # The paper tunes each strength by hand. Here the budget is the share of NDCG@30 that its row gives up.
        theirs = ZHU.get((data.name, model, method))
        base = ZHU[data.name, model, "none"]
        budget = round(100 * (1 - theirs[1] / base[1]), 1) if theirs else None
        yield data.row(model, method, lists_of(Policy(prepared.fair(method, max_loss=budget))), origin)
    for method, (name, values) in _SWEEPS.items() if (data.name, model) == ("ML1M", "heater") else ():
        for value in bars.track(values[:: 8 if quick else 1], f"Sweeping {name}", 2 if quick else len(values)):
            yield data.row(
                model, method, lists_of(Policy(prepared.fair(method, {name: value}))), origin, round(float(value), 2)
            )


def reproduce(folder: Path, quick: bool) -> Findings:
    """With `quick`: Heater alone, where its vectors are at hand, and the two ends of each sweep."""
    rows = list[Row]()
    sizes = {}
    skipped = []
    for name in _DATA:
        try:
            data = _find(name, folder)
        except FairshotError as error:
            skipped.append(f"{name}, every row: {error}")
            continue
        sizes[name] = _sizes(data)
        for model in MODELS if name == "ML1M" else MODELS[:1]:
            try:
                if quick and model != MODELS[0]:
                    raise FairshotError("--quick runs Heater alone.")
                rows.extend(_rows(data, model, quick))
            except FairshotError as error:
                skipped.append(f"{name}, {model}: {error}")
        for kind in ("optimal", "random") if name == "ML1M" else ():
            rows.append(data.row(kind, "none", read_lists(Reader(), reference_lists(kind, data.test)), "a reference"))
    if not rows:
        raise FairshotError("\n".join(["Nothing could be run.", *skipped]))
    return findings(rows, sizes, skipped)
