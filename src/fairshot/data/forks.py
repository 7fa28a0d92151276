"""Polars' threads do not survive a fork, and a child that waits for them waits for ever."""

import os
from functools import cache

from fairshot.errors import FairshotError

_first_process = cache(os.getpid)


def refuse_forked_child() -> None:
    """Raise, rather than hang, in a process forked from one that has already read tables."""
    if _first_process() != os.getpid():
        raise FairshotError(
            "This process was forked after fairshot had been used, and Polars would hang in it. "
            "Start workers with spawn or forkserver, or fit and load only after the fork."
        )
