"""Threads. Work is cut into blocks of a fixed size, so no result depends on how many threads there are."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from contextvars import ContextVar
from functools import cache

import scipy.linalg  # noqa: F401  SciPy brings a BLAS of its own, which must be loaded to be found.
from threadpoolctl import ThreadpoolController

from fairshot.errors import FairshotError

_pool: ContextVar[tuple[ThreadPoolExecutor, int] | None] = ContextVar("pool", default=None)
_controller = cache(ThreadpoolController)


class _SerialBlas:
    """Holds BLAS to one thread from the first caller's entry to the last caller's exit.

    threadpoolctl lets only the thread that set a limit lift it, and the first caller need not be the last to leave.
    So a thread of its own does both.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._callers = 0
        self._restore = ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._callers:
                keeper = self._restore.enter_context(ThreadPoolExecutor(1))
                limit = keeper.submit(_limit).result()
                self._restore.callback(lambda: keeper.submit(limit.__exit__, None, None, None).result())
            self._callers += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._callers -= 1
            if not self._callers:
                self._restore.close()


def _limit() -> AbstractContextManager[object]:
    limit: AbstractContextManager[object] = _controller().limit(limits=1, user_api="blas")
    return limit


serial_blas = _SerialBlas()


@cache
def _quota() -> int:
    import joblib  # Only now, as it takes a while and a caller may name the threads.

    return int(joblib.cpu_count())


def usable_cores() -> int:
    """The cores that this process may run on, within a container's CPU quota, which Python's own count ignores."""
    return min(os.process_cpu_count() or 1, _quota())


@contextmanager
def using(threads: int | None) -> Iterator[None]:
    """Run the `each` calls inside on this many threads; by default, on one a core."""
    if threads is None:
        threads = usable_cores()
    _check(threads)
    # The second limit is for a caller who holds one of their own, which no other thread can change.
    with serial_blas, _limit(), ThreadPoolExecutor(threads) as executor:
        token = _pool.set((executor, threads) if threads > 1 else None)
        try:
            yield
        finally:
            _pool.reset(token)


def alone(threads: int | None) -> AbstractContextManager[object]:
    """The same for a job of one block, which no thread could share. It starts none."""
    _check(threads)
    return _limit()


def _check(threads: int | None) -> None:
    if threads is not None and threads < 1:
        raise FairshotError(f"threads must be at least 1, not {threads}.")


def count() -> int:
    """How many threads the work in hand may use."""
    pool = _pool.get()
    return pool[1] if pool else 1


def each[T, R](work: Callable[[T], R], jobs: Iterable[T]) -> list[R]:
    """The result of each job, in order. Inside a job, or outside `using`, the jobs run one by one."""
    pool = _pool.get()
    jobs = list(jobs)
    if pool is None or len(jobs) == 1:
        return [work(job) for job in jobs]
    executor, threads = pool
    results: list[R] = []
    # A short queue lets an error or an interrupt end the work promptly.
    pending: deque[Future[R]] = deque()
    for job in jobs:
        pending.append(executor.submit(work, job))
        if len(pending) > 4 * threads:
            results.append(pending.popleft().result())
    return results + [future.result() for future in pending]


def blocks(length: int, size: int) -> list[slice]:
    """`range(length)` in slices of `size`."""
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]
