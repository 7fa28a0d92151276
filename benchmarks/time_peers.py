"""Other libraries' lists on the six cuts: python benchmarks/time_peers.py DATA LISTS [PEER...]

The peers are als and neighbours, from implicit, and sasrec, from RecTools. Each is tuned on the window before the cut,
trained again on all the rows before the cut, and writes LISTS/PEER/CUT.parquet, with what was chosen in CUT.json.
Lists that are already there are kept. `rectools[torch]` needs an older Python and NumPy than fairshot does, so run
sasrec from an environment of its own, with polars.
"""

import json
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from cuts import CUTS, Cut, Frames, K, load, ndcg
from scipy import sparse

Chosen = dict[str, float]

HALF_LIVES = (0.25, 1, 4, 16)  # In windows.
ALS_GRID = {
    "half_life": (1, 0.1, *HALF_LIVES),
    "alpha": (16, 1, 4, 64, 256),
    "regularization": (30, 1, 10, 100, 300, 1000),
    "factors": (32, 8, 16, 64, 128),
}
NEIGHBOURS_GRID = {
    "weighting": (0, 1, 2),
    "half_life": (1, 0.1, *HALF_LIVES),
    "history_half_life": (4, 0.1, *HALF_LIVES, 64),
    "neighbours": (200, 20, 50, 1000),
}
SASREC_SECONDS = 15 * 60
SASREC_PATIENCE = 5


class Matrices:
    """A cut's pairs by row number."""

    def __init__(self, frames: Frames) -> None:
        self.frames = frames
        self.user_ids = frames.firsts["user_id"].unique().sort()
        self.item_ids = frames.firsts["item_id"].unique().sort()
        self.user_rows = self.user_ids.search_sorted(frames.firsts["user_id"]).to_numpy().astype(np.int32)
        self.item_rows = self.item_ids.search_sorted(frames.firsts["item_id"]).to_numpy().astype(np.int32)
        self.asked = self.user_ids.search_sorted(frames.returning["user_id"].unique().sort()).to_numpy().astype(int)

    def decayed(self, half_life: float) -> sparse.csr_matrix:
        """Each pair's weight halves every `half_life` windows."""
        weights = 0.5 ** (self.frames.firsts["age"].to_numpy() / (half_life * self.frames.cut.window))
        return sparse.csr_matrix((np.maximum(weights, 1e-9), (self.user_rows, self.item_rows)))

    def lists(self, item_rows: np.ndarray) -> pl.DataFrame:
        """From a row of items for each returning user, in which -1 is no item."""
        users, places = np.nonzero(item_rows >= 0)
        user_ids = self.user_ids.gather(self.asked[users])
        return pl.DataFrame([user_ids, self.item_ids.gather(item_rows[users, places]), pl.Series("rank", places + 1)])


def als_lists(matrices: Matrices, half_life: float, alpha: float, regularization: float, factors: int) -> pl.DataFrame:
    from implicit.cpu.als import AlternatingLeastSquares

    confidence = (alpha * matrices.decayed(half_life)).astype(np.float32)
    model = AlternatingLeastSquares(factors, regularization, iterations=10, num_threads=1, random_state=0)
    model.fit(confidence, show_progress=False)
    return matrices.lists(model.recommend(matrices.asked, confidence[matrices.asked], N=K)[0])


def neighbours_lists(
    matrices: Matrices, weighting: int, half_life: float, history_half_life: float, neighbours: int
) -> pl.DataFrame:
    """`weighting` is 0 for plain co-occurrence, 1 for the cosine and 2 for BM25."""
    from implicit import nearest_neighbours

    kinds = nearest_neighbours.ItemItemRecommender, nearest_neighbours.CosineRecommender
    model = (*kinds, nearest_neighbours.BM25Recommender)[weighting](K=neighbours, num_threads=1)
    model.fit(matrices.decayed(half_life), show_progress=False)
    histories = matrices.decayed(history_half_life)[matrices.asked]
    return matrices.lists(model.recommend(matrices.asked, histories, N=K)[0])


def tuned(
    make_lists: Callable[..., pl.DataFrame], grid: dict[str, tuple], before: Frames, frames: Frames
) -> tuple[pl.DataFrame, Chosen]:
    """Coordinate ascent from each setting's first value, until no one change helps."""
    matrices = Matrices(before)
    scores = {}

    def validation_score(settings: Chosen) -> float:
        key = tuple(settings.values())
        if key not in scores:
            scores[key] = ndcg(make_lists(matrices, **settings), before.returning)
        return scores[key]

    best = {name: values[0] for name, values in grid.items()}
    previous = None
    while best != previous:
        previous = best
        for name, values in grid.items():
            best = max([best, *({**best, name: value} for value in values)], key=validation_score)
    return make_lists(Matrices(frames), **best), {**best, "tried": len(scores), "validation": validation_score(best)}


class SASRec:
    """RecTools' SASRec with a full softmax on one thread, trained an epoch at a time."""

    def __init__(self, frames: Frames) -> None:
        import pandas as pd
        import torch
        from pytorch_lightning import Trainer, seed_everything
        from rectools.dataset import Dataset
        from rectools.models import SASRecModel

        torch.set_num_threads(1)
        seed_everything(0, verbose=False)
        quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
        rows = frames.firsts.select("user_id", "item_id", weight=1.0, datetime=pl.from_epoch("timestamp"))
        self.frames = frames
        self.dataset = Dataset.construct(pd.DataFrame({column.name: column.to_numpy() for column in rows}))
        # About nine in ten histories fit. Every sequence is padded to this length, so a longer one would cost epochs.
        lengths = rows["user_id"].value_counts()["count"]
        self.model = SASRecModel(
            n_factors=64,
            n_heads=2,
            session_max_len=int(min(lengths.quantile(0.9), 100)),
            loss="softmax",
            lr=0.003,
            deterministic=True,
            get_trainer_func=lambda: Trainer(accelerator="cpu", enable_model_summary=False, **quiet),
        )

    def train_an_epoch(self) -> None:
        self.model.fit_partial(self.dataset, min_epochs=1, max_epochs=1)

    def lists(self) -> pl.DataFrame:
        users = self.frames.returning["user_id"].unique().to_list()
        lists = self.model.recommend(users, self.dataset, K, filter_viewed=True, on_unsupported_targets="ignore")
        return pl.DataFrame({name: lists[name].tolist() for name in ("user_id", "item_id", "rank")})


def sasrec(before: Frames, frames: Frames) -> tuple[pl.DataFrame, Chosen]:
    """Early stopping on the earlier window chooses the epochs, within its share of the time."""
    start = time.process_time()
    share = before.firsts.height / (before.firsts.height + frames.firsts.height)
    model = SASRec(before)
    scores = []
    converged = False
    spent = 0.0
    while not converged and spent * (1 + 1 / max(len(scores), 1)) < share * SASREC_SECONDS:
        model.train_an_epoch()
        scores.append(ndcg(model.lists(), before.returning))
        converged = len(scores) - 1 - int(np.argmax(scores)) >= SASREC_PATIENCE
        spent = time.process_time() - start
        print(f"  epoch {len(scores)}: {scores[-1]:.4f} after {spent:.0f} s", flush=True)
    epochs = int(np.argmax(scores)) + 1
    model = SASRec(frames)
    for _ in range(epochs):
        model.train_an_epoch()
    return model.lists(), {"epochs": epochs, "converged": converged, "validation": max(scores)}


PEERS = {
    "als": partial(tuned, als_lists, ALS_GRID),
    "neighbours": partial(tuned, neighbours_lists, NEIGHBOURS_GRID),
    "sasrec": sasrec,
}


def saved_lists(folder: Path, cut: Cut) -> dict[str, pl.DataFrame]:
    """The lists for returning users of each peer that has been run on the cut."""
    paths = {peer: folder / peer / f"{cut.name}.parquet" for peer in PEERS}
    return {peer: pl.read_parquet(path) for peer, path in paths.items() if path.exists()}


def main(data: Path, folder: Path, peers: list[str]) -> None:
    for cut in CUTS:
        for peer in peers:
            path = folder / peer / f"{cut.name}.parquet"
            if path.exists():
                continue
            start = time.process_time()
            lists, chosen = PEERS[peer](load(data, cut.earlier()), load(data, cut))
            chosen["cpu_seconds"] = round(time.process_time() - start)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.with_suffix(".json").write_text(json.dumps(chosen))
            # A run that is stopped must not leave a file that the next would take as done.
            lists.write_parquet(path.with_suffix(".part"))
            path.with_suffix(".part").replace(path)
            print(peer, cut.name, chosen, flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:] or ["als", "neighbours"])
