"""Progress bars for long work. They show on a terminal or in a notebook, and go when the work is done."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

_bars: ContextVar[Progress | None] = ContextVar("bars", default=None)


@contextmanager
def showing(wanted: bool = True) -> Iterator[None]:
    """Draw the progress of the work inside on standard error."""
    console = Console(stderr=True)
    if not wanted or _bars.get() is not None or not (console.is_terminal or console.is_jupyter):
        yield
        return
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    with Progress(*columns, console=console, transient=True, redirect_stdout=False) as bars:
        token = _bars.set(bars)
        try:
            yield
        finally:
            _bars.reset(token)


@contextmanager
def stage(label: str) -> Iterator[None]:
    """A bar for work of unknown length."""
    for _ in track([None], label, None):
        yield


def track[T](steps: Iterable[T], label: str, total: int | None) -> Iterator[T]:
    """The steps, with a bar that advances after each."""
    bars = _bars.get()
    if bars is None:
        yield from steps
        return
    task = bars.add_task(label, total=total)
    try:
        for step in steps:
            yield step
            bars.advance(task)
    finally:
        bars.remove_task(task)
