"""Writing files so that a failure or a kill leaves the old one whole."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import polars as pl

from fairshot.errors import FairshotError
from fairshot.io.leftovers import PARTIAL as PARTIAL
from fairshot.io.leftovers import opened_folder, partial_path, working_in


def sync_file(path: Path) -> None:
    """Wait until a file's bytes are on disk."""
    with path.open("r+b") as file:
        os.fsync(file.fileno())


def sync_folder(folder: Path) -> None:
    """Wait until a folder's names are on disk, where its file system can do that."""
    with opened_folder(folder) as descriptor, suppress(OSError):
        if descriptor is not None:
            os.fsync(descriptor)


def rename(source: Path, target: Path) -> None:
    """Give a file or a folder its name, in a way that outlasts a power cut."""
    source.replace(target)
    sync_folder(target.parent)


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn the system's errors into one that names what was being written."""
    try:
        yield
    except (OSError, pl.exceptions.ComputeError) as error:  # Polars reports a full disk as the second.
        raise FairshotError(f"Cannot write {path}: {getattr(error, 'strerror', None) or error}.") from None


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is whole and on disk."""
    with writing(path), working_in(path.parent):
        if path.exists() and not path.is_file():
            raise FairshotError(f"Cannot write {path}: something other than a file is there.")
        partial = partial_path(path)
        try:
            with partial.open("xb") as file:
                if path.exists():
                    partial.chmod(path.stat().st_mode)
                yield file
                file.flush()
                os.fsync(file.fileno())
            rename(partial, path)
        finally:
            partial.unlink(missing_ok=True)


def refuse_overwriting(outputs: Iterable[Path], inputs: Iterable[object]) -> None:
    """Refuse an output that is one of the inputs, or lies in an input folder."""
    sources = [Path(source) for source in inputs if isinstance(source, str | os.PathLike) and Path(source).exists()]
    for output in outputs:
        for source in sources:
            if source.resolve() in output.resolve().parents or (output.exists() and output.samefile(source)):
                raise FairshotError(f"Writing {output} would overwrite the input {source}. Choose another --out.")


def claim_folder(folder: Path, command: str, outputs: Iterable[Path]) -> None:
    """Refuse to replace files that an earlier use of this command did not write, and mark the folder for next time."""
    mark = folder / f".fairshot-{command}"
    if not mark.exists() and (taken := [path for path in outputs if path.exists()]):
        raise FairshotError(
            f"{taken[0]} is not from an earlier {command}, and would be overwritten. Choose another --out."
        )
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        mark.touch()
