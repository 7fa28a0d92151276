"""`fairshot.top_k` against its peers, in one run, in milliseconds: python benchmarks/top_k.py PYTHON [DATA]

PYTHON is an interpreter that has ScaNN, which needs 3.13. With DATA, which holds ml1m-cold and hetrec2011-lastfm-2k,
it also times real vectors.
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import faiss
import numpy as np
import torch
from implicit.cpu.topk import topk as implicit_topk
from threadpoolctl import threadpool_limits

import fairshot

SHAPES = ((112_292, 3_041, 100, 100), (112_292, 3_041, 100, 10), (10_000, 100_000, 64, 100), (10_000, 100_000, 64, 10))
OTHER_SHAPES = ((1, 100_000, 64, 10), (100, 1_000, 16, 10), (2_000, 20_000, 512, 10), (5_000, 20_000, 8, 1_000))
REPEATS = 2
BLOCK = 1024
# Its brute force is exact. Building its searcher is not counted.
SCANN = """
import sys, time, numpy as np, scann
users, items = np.load("users.npy"), np.load("items.npy")
k, times = int(sys.argv[1]), []
while len(times) < 2 or sum(times) < 1:
    start = time.perf_counter()
    searcher = scann.scann_ops_pybind.builder(items, k, "dot_product").score_brute_force().build()
    built = time.perf_counter()
    columns = [searcher.search_batched(users[at : at + 256])[0] for at in range(0, len(users), 256)]
    times.append(time.perf_counter() - start)
    searching = time.perf_counter() - built if len(times) == 1 else min(searching, time.perf_counter() - built)
np.save("columns.npy", np.vstack(columns))
print(searching)
"""


def with_torch(users: np.ndarray, items: np.ndarray, k: int, threads: int) -> np.ndarray:
    torch.set_num_threads(threads)
    transposed = torch.from_numpy(items).T
    return torch.cat(
        [torch.mm(part, transposed).topk(k).indices for part in torch.from_numpy(users).split(BLOCK)]
    ).numpy()


def with_implicit(users: np.ndarray, items: np.ndarray, k: int, threads: int) -> np.ndarray:
    # implicit asks for a serial BLAS beside its own threads.
    with threadpool_limits(1, "blas"):
        return implicit_topk(items, users, k, num_threads=threads)[0]


def with_faiss(users: np.ndarray, items: np.ndarray, k: int, threads: int) -> np.ndarray:
    faiss.omp_set_num_threads(threads)
    index = faiss.IndexFlatIP(items.shape[1])
    index.add(items)
    return index.search(users, k)[1]


def with_scann(python: str, users: np.ndarray, items: np.ndarray, k: int) -> tuple[float, np.ndarray]:
    """On one thread."""
    with tempfile.TemporaryDirectory() as folder:
        np.save(Path(folder, "users.npy"), users)
        np.save(Path(folder, "items.npy"), items)
        seconds = subprocess.check_output([python, "-c", SCANN, str(k)], cwd=folder, stderr=subprocess.DEVNULL)
        return float(seconds), np.load(Path(folder, "columns.npy"))


def with_fairshot(users: np.ndarray, items: np.ndarray, k: int, threads: int) -> np.ndarray:
    return fairshot.top_k(users, items, k, threads=threads)[0]


def product_alone(users: np.ndarray, items: np.ndarray, k: int, threads: int) -> None:
    for first in range(0, len(items), 4096):
        for start in range(0, len(users), BLOCK):
            users[start : start + BLOCK] @ items[first : first + 4096].T


def fastest(work: Callable[..., np.ndarray | None], *arguments: object) -> tuple[float, np.ndarray | None]:
    times = []
    while len(times) < REPEATS or sum(times) < 1:
        start = time.perf_counter()
        columns = work(*arguments)
        times.append(time.perf_counter() - start)
    return min(times), columns


def largest_gap(users: np.ndarray, items: np.ndarray, ours: np.ndarray, theirs: np.ndarray) -> float:
    """Where two sets of lists differ, how far apart the two items' float64 scores are."""
    rows, places = np.nonzero(ours != theirs)
    gaps = (users[rows].astype(float) * (items[ours[rows, places]].astype(float) - items[theirs[rows, places]])).sum(
        axis=1
    )
    return float(np.abs(gaps).max(initial=0))


def cases(data: str | None) -> Iterator[tuple[str, np.ndarray, np.ndarray, int, tuple[int, ...]]]:
    for *counts, width, k in (shapes := SHAPES + OTHER_SHAPES):
        generator = np.random.default_rng(0)
        users, items = (generator.standard_normal((rows, width), np.float32) for rows in counts)
        yield "", users, items, k, (1, 2) if (*counts, width, k) == shapes[0] else (1,)
    if data:
        yield (
            "Heater, ",
            *(np.load(Path(data, f"ml1m-cold/vectors/heater.{side}.npy")) for side in ("users", "items")),
            100,
            (1,),
        )
        scorer = fairshot.fit(Path(data, "hetrec2011-lastfm-2k/user_artists.dat"), method="none").state.model.scorer
        yield "ALS on Last.fm, ", scorer.users, scorer.items, 20, (1,)


def main(python: str, data: str | None = None) -> None:
    print("| shape, k | threads | fairshot | torch | implicit | FAISS | ScaNN | product alone | ratio | same | gap |")
    for name, users, items, k, thread_counts in cases(data):
        for threads in thread_counts:
            with threadpool_limits(threads):
                ours, *peers, product = (
                    fastest(work, users, items, k, threads)
                    for work in (with_fairshot, with_torch, with_implicit, with_faiss, product_alone)
                )
            peers.append(with_scann(python, users, items, k) if threads == 1 else (np.inf, ours[1]))
            same = min((ours[1] == columns).mean() for _, columns in peers)
            gap = max(largest_gap(users, items, ours[1], columns) for _, columns in peers)
            times = " | ".join(
                f"{1000 * seconds:,.{int(seconds < 0.1) + int(seconds < 0.001)}f}"
                for seconds, _ in (ours, *peers, product)
            )
            ratio = min(seconds for seconds, _ in peers) / ours[0]
            shape = f"{name}{len(users):,} × {len(items):,} × {items.shape[1]}, {k:,}"
            times = times.replace("inf", "")
            print(f"| {shape} | {threads} | {times} | {ratio:.2f} | {same:.3%} | {gap:.0e} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
