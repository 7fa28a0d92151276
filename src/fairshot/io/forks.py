"""Forked workers. The threads of Polars and OpenMP do not survive a fork, and a child that waits for them hangs.

So in a child of a process that had Polars loaded, calls are handed to a helper process that the child starts afresh.
"""

import os
import pickle
import subprocess
import sys
import threading
import warnings
from collections.abc import Callable
from functools import wraps
from importlib import import_module
from operator import attrgetter
from types import FunctionType
from typing import ParamSpec, TypeVar, cast

from fairshot import at_fork
from fairshot.errors import FairshotError

P = ParamSpec("P")
R = TypeVar("R")


class _Helper:
    """It ends when this process does, as its input then closes. Only these two processes see the pickles."""

    def __init__(self) -> None:
        paths = os.pathsep.join(path or "." for path in sys.path)
        self.process = subprocess.Popen(
            [sys.executable, "-c", f"from {__name__} import answer; answer()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": paths},
        )

    def call(self, *request: object) -> tuple[object, Exception | None, list[Warning]]:
        assert self.process.stdin
        assert self.process.stdout
        self.process.stdin.write(pickle.dumps((os.getcwd(), *request), pickle.HIGHEST_PROTOCOL))  # noqa: PTH109
        self.process.stdin.flush()
        return pickle.load(self.process.stdout)  # type: ignore[no-any-return]


_idle: dict[tuple[int, int], _Helper] = {}  # By process and thread.


def fork_safe[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Make a public function or method work in a forked worker."""

    @wraps(function)
    def safe(*arguments: P.args, **keywords: P.kwargs) -> R:
        if not at_fork.lost_threads:
            return function(*arguments, **keywords)
        key = os.getpid(), threading.get_ident()
        # A helper goes back only when it has answered, so that an interrupted call cannot leave its answer behind.
        helper = _idle.pop(key, None) or _Helper()
        try:
            result, error, notes = helper.call(function.__module__, function.__qualname__, arguments, keywords)
        except EOFError, BrokenPipeError:
            raise FairshotError("The helper of this forked worker died, perhaps for lack of memory.") from None
        _idle[key] = helper
        for note in notes:
            warnings.warn(note, stacklevel=2)
        if error:
            raise error
        return cast(R, result)

    return safe


class ForkSafe:
    """The base of the public classes that use Polars: it guards every public method."""

    def __init_subclass__(cls) -> None:
        for name, member in list(vars(cls).items()):
            if isinstance(member, FunctionType) and not name.startswith("_"):
                setattr(cls, name, fork_safe(member))


def answer() -> None:
    """The helper's loop."""
    requests = sys.stdin.buffer
    replies = sys.stdout.buffer
    sys.stdout = sys.stderr
    while True:
        try:
            folder, module, name, arguments, keywords = pickle.load(requests)
        except EOFError:
            return
        result = error = None
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", UserWarning)
            try:
                os.chdir(folder)
                result = attrgetter(name)(import_module(module))(*arguments, **keywords)
            except Exception as raised:
                error = raised
        pickle.dump((result, error, [note.message for note in caught]), replies, pickle.HIGHEST_PROTOCOL)
        replies.flush()
