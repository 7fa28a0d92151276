"""Replacing several files of a folder in one step.

No system call does that, so for a moment each name is a symbolic link through one more link, which is turned from the
old files to the new. The names then become plain files again. Wherever a kill falls, they all give the same set.
"""

import os
import stat
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from fairshot.io.files import rename, sync_file, sync_folder, writing
from fairshot.io.leftovers import lock_folder, opened_folder, remove, working_in

_WORKSPACE = ".fairshot-replacing"
_CURRENT = "current"


@contextmanager
def replacing_together(folder: Path, names: Sequence[str]) -> Iterator[Path]:
    """A folder to write files of these names in. They then take the place of those in `folder`."""
    workspace = folder / _WORKSPACE
    with writing(folder), working_in(folder), _taking_turns(workspace):
        _settle(folder, names)
        try:
            (new := workspace / "new").mkdir()
            for name in names:
                (new / name).touch()
                if (folder / name).exists():  # As private as the file that it replaces, from its first byte.
                    (new / name).chmod((folder / name).stat().st_mode | stat.S_IWUSR)
            yield new
            for name in names:
                sync_file(new / name)
            sync_folder(new)
            _switch(folder, names)
        finally:
            _settle(folder, names)
            with suppress(OSError):
                workspace.rmdir()


@contextmanager
def _taking_turns(workspace: Path) -> Iterator[None]:
    while True:
        workspace.mkdir(exist_ok=True)
        with opened_folder(workspace) as descriptor:
            lock_folder(descriptor, wait=True)
            try:
                status = workspace.stat()
            except FileNotFoundError:  # The last holder removed it.
                continue
            if descriptor is None or os.path.samestat(status, os.fstat(descriptor)):
                yield
                return


def _switch(folder: Path, names: Sequence[str]) -> None:
    workspace = folder / _WORKSPACE
    try:
        (old := workspace / "old").mkdir()
        for name in names:
            if (folder / name).exists():
                (old / name).hardlink_to((folder / name).resolve())
        (workspace / _CURRENT).symlink_to("old")
        (workspace / "probe").hardlink_to(workspace / "new" / names[0])  # `_settle` will need hard links.
    except OSError:
        # On a file system with no links, a kill can leave some files missing, but never old ones beside new.
        for name in names:
            (folder / name).unlink(missing_ok=True)
        for name in names:
            rename(workspace / "new" / name, folder / name)
        return
    sync_folder(old)
    sync_folder(workspace)
    links = {folder / name: Path(_WORKSPACE, _CURRENT, name) for name in names} | {workspace / _CURRENT: Path("new")}
    for path, target in links.items():
        (link := workspace / "link").symlink_to(target)
        rename(link, path)


def _settle(folder: Path, names: Sequence[str]) -> None:
    """Make each link the plain file that it leads to, and empty the workspace."""
    workspace = folder / _WORKSPACE
    for path in (folder / name for name in names):
        if path.is_symlink() and path.readlink() == Path(_WORKSPACE, _CURRENT, path.name):
            if path.exists():
                remove(plain := workspace / "plain")
                plain.hardlink_to(path.resolve())
                rename(plain, path)
            else:
                path.unlink()
    for entry in workspace.iterdir():
        remove(entry)
