"""Giving freed memory back to the system."""

import ctypes
import sys

_trim = getattr(ctypes.CDLL(None), "malloc_trim", None) if sys.platform == "linux" else None


def release_memory() -> None:
    """glibc keeps what a thread has freed, so a server would stay as large as it ever was."""
    if _trim:
        _trim(0)
