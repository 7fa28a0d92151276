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
from inspect import getmembers_static
from operator import attrgetter
from pathlib import Path
from types import FunctionType
from typing import cast

import cloudpickle

from fairshot import at_fork
from fairshot.errors import FairshotError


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

    def call(self, request: bytes) -> tuple[object, Exception | None, list[Warning]]:
        assert self.process.stdin
        assert self.process.stdout
        try:
            pickle.dump(request, self.process.stdin)
            self.process.stdin.flush()
            return pickle.load(self.process.stdout)  # type: ignore[no-any-return]
        except EOFError, BrokenPipeError:
            raise FairshotError("The helper of this forked worker died, perhaps for lack of memory.") from None


_idle: dict[tuple[int, int], _Helper] = {}  # By process and thread.


def _request(*call: object) -> bytes:
    """The helper cannot import the caller's script, so its models and methods go by value, as a policy may name any."""
    classes = {
        name: value
        for name, value in vars(sys.modules["__main__"]).items()
        if isinstance(value, type) and any(base.__module__.startswith("fairshot.") for base in value.__mro__)
    }
    try:
        return cast(bytes, cloudpickle.dumps((Path.cwd(), classes, *call)))
    except (TypeError, pickle.PicklingError) as error:
        advice = "Start workers with spawn or forkserver."
        raise FairshotError(f"This forked worker cannot hand its call to a helper: {error}. {advice}") from None


def fork_safe[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Make a public function or method work in a forked worker."""

    @wraps(function)
    def safe(*arguments: P.args, **keywords: P.kwargs) -> R:
        if not at_fork.lost_threads:
            return function(*arguments, **keywords)
        request = _request(function.__module__, function.__qualname__, arguments, keywords)
        key = os.getpid(), threading.get_ident()
        # A helper goes back only when it has answered, so that an interrupted call cannot leave its answer behind.
        helper = _idle.pop(key, None) or _Helper()
        result, error, notes = helper.call(request)
        _idle[key] = helper
        for note in notes:
            warnings.warn(note, stacklevel=2)
        if error:
            raise error
        return cast(R, result)

    return safe


class ForkSafe:
    """The base of the public classes that use Polars: it guards their public methods, and the view in a notebook."""

    def __init_subclass__(cls) -> None:
        for name, member in getmembers_static(cls):
            if isinstance(member, FunctionType) and (not name.startswith("_") or name == "_repr_html_"):
                setattr(cls, name, fork_safe(member))


def answer() -> None:
    """The helper's loop."""
    requests = sys.stdin.buffer
    replies = sys.stdout.buffer
    sys.stdout = sys.stderr
    while True:
        try:
            request = pickle.load(requests)
        except EOFError:
            return
        result = error = None
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", UserWarning)
            try:
                folder, classes, module, name, arguments, keywords = pickle.loads(request)
                vars(sys.modules["__main__"]).update(classes)
                os.chdir(folder)
                result = attrgetter(name)(import_module(module))(*arguments, **keywords)
            except Exception as raised:
                error = raised
        cloudpickle.dump((result, error, [note.message for note in caught]), replies)
        replies.flush()
