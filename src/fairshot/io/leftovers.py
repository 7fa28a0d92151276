"""Unfinished files, and clearing away those that a killed process left."""

import os
import re
import secrets
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

PARTIAL = ".partial"
_OURS = re.compile(rf"\..+\.[0-9a-f]{{12}}\{PARTIAL}", re.DOTALL)
_BLOCKS_FOLDER = re.compile(rf"\.\w{{8}}\{PARTIAL}")  # As `tempfile` names it, for the blocks of a Parquet file.
_LOCK_TRIES = 20
_LOCK_PAUSE = 0.005
_SURELY_DEAD = 86400  # Seconds.


def partial_path(path: Path) -> Path:
    """A fresh hidden name beside `path`. Use it inside `working_in`."""
    return path.with_name(f".{path.name[:50]}.{secrets.token_hex(6)}{PARTIAL}")


@contextmanager
def opened_folder(folder: Path) -> Iterator[int | None]:
    """Its descriptor, or None where a folder cannot be opened: on Windows, or with no right to list it."""
    try:
        descriptor = os.open(folder, os.O_RDONLY)
    except OSError:
        yield None
        return
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def lock_folder(descriptor: int | None, *, shared: bool = False, wait: bool = False) -> bool:
    """Whether the lock was taken. It lasts until the descriptor is closed or the process dies."""
    if sys.platform == "win32" or descriptor is None:
        return False
    import fcntl

    try:
        fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | (0 if wait else fcntl.LOCK_NB))
    except OSError:
        return False
    return True


@contextmanager
def working_in(folder: Path) -> Iterator[None]:
    """Clear leftovers from a folder, and keep others from taking this process's unfinished files for such.

    Every writer holds a shared lock on the folder, so whoever gets the exclusive one knows that none is alive.
    """
    folder.mkdir(parents=True, exist_ok=True)
    _clear(folder)
    with opened_folder(folder) as descriptor:
        # `_clear` holds its lock for an instant. One that lasts is the user's own, as in `flock FOLDER fairshot`.
        for _ in range(0 if descriptor is None else _LOCK_TRIES):
            if lock_folder(descriptor, shared=True):
                break
            time.sleep(_LOCK_PAUSE)
        yield


def _clear(folder: Path) -> None:
    with suppress(OSError):  # What cannot be cleared must not stop the write.
        # Listed before the lock is tried, as a writer may start just after.
        if not (found := [path for path in folder.glob(f".*{PARTIAL}") if _is_ours(path)]):
            return
        with opened_folder(folder) as descriptor:
            idle = lock_folder(descriptor)
        for path in found:
            if idle or time.time() - path.lstat().st_mtime > _SURELY_DEAD:
                remove(path)


def _is_ours(path: Path) -> bool:
    if _BLOCKS_FOLDER.fullmatch(path.name) and path.is_dir():
        return all(re.fullmatch(r"\d+\.parquet", entry.name) for entry in path.iterdir())
    return bool(_OURS.fullmatch(path.name))


def remove(path: Path) -> None:
    """Remove a file or a folder, as far as that can be done."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path, ignore_errors=True)
    else:
        with suppress(OSError):
            path.unlink()
