"""`fairshot.top_k` against torch, implicit and FAISS, in one run: python benchmarks/top_k.py"""

import time
from collections.abc import Callable

import faiss
import numpy as np
import torch
from implicit.cpu.topk import topk as implicit_topk
from threadpoolctl import threadpool_limits

import fairshot

SHAPES = ((112_292, 3_041, 100, 100), (112_292, 3_041, 100, 10), (10_000, 100_000, 64, 100))
REPEATS = 3
BLOCK = 1024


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


def with_fairshot(users: np.ndarray, items: np.ndarray, k: int, threads: int) -> np.ndarray:
    return fairshot.top_k(users, items, k, threads=threads)[0]


def product_alone(users: np.ndarray, items: np.ndarray, k: int, threads: int) -> None:
    for first in range(0, len(items), 4096):
        for start in range(0, len(users), BLOCK):
            users[start : start + BLOCK] @ items[first : first + 4096].T


def fastest(work: Callable[..., np.ndarray | None], *arguments: object) -> tuple[float, np.ndarray | None]:
    times = []
    for _ in range(REPEATS):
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


def main() -> None:
    print("| shape, k | threads | fairshot | torch | implicit | FAISS | product alone | ratio | same | gap |")
    for user_count, item_count, width, k in SHAPES:
        generator = np.random.default_rng(0)
        users, items = (generator.standard_normal((rows, width), np.float32) for rows in (user_count, item_count))
        for threads in (1, 2):
            with threadpool_limits(threads):
                ours, *peers, product = (
                    fastest(work, users, items, k, threads)
                    for work in (with_fairshot, with_torch, with_implicit, with_faiss, product_alone)
                )
            same = min((ours[1] == columns).mean() for _, columns in peers)
            gap = max(largest_gap(users, items, ours[1], columns) for _, columns in peers)
            times = " | ".join(f"{seconds:.2f} s" for seconds, _ in (ours, *peers, product))
            ratio = min(seconds for seconds, _ in peers) / ours[0]
            shape = f"{user_count:,} × {item_count:,} × {width}, {k}"
            print(f"| {shape} | {threads} | {times} | {ratio:.2f} | {same:.4%} | {gap:.0e} |", flush=True)


if __name__ == "__main__":
    main()
