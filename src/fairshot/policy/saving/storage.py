"""The saved policy: a folder with a versioned manifest and four data files. Nothing in it is ever executed.

Data files are named by their SHA-256 and the manifest is replaced last, so a save is one atomic step.
"""

import hashlib
import json
import os
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Literal

import polars as pl
import safetensors
from filelock import FileLock
from pydantic import BaseModel, JsonValue, StringConstraints

from fairshot.errors import FairshotError
from fairshot.io.files import PARTIAL, partial_path, replacing, writing
from fairshot.policy.saving.packing import SUFFIXES, pack, unpack
from fairshot.policy.state import PolicyState
from fairshot.policy.summary import Summary

VERSION = 2
MANIFEST = "manifest.json"
_FORMAT = "fairshot-policy"
_KNOWN = range(1, VERSION + 1)
_LOCK = ".lock"
_DATA_FILE = re.compile(rf"({'|'.join(SUFFIXES)})-[0-9a-f]{{64}}\.({'|'.join(SUFFIXES.values())})")
_LONGEST_MANIFEST = 2**24
_READ_TRIES = 20

Digest = Annotated[str, StringConstraints(pattern="^[0-9a-f]{64}$")]


class _LaterFormatError(FairshotError):
    """Unlike any other error in reading, it is no sign of damage."""


class _Manifest(BaseModel):
    format: Literal["fairshot-policy"] = "fairshot-policy"
    version: int
    sha256: dict[Literal["arrays", "users", "items", "encoders"], Digest]
    summary: Summary
    state: JsonValue = None


def _file_name(part: str, digest: str) -> str:
    return f"{part}-{digest}.{SUFFIXES[part]}"


def _is_ours(name: str) -> bool:
    """A data file, or what a killed save left: safetensors has a temporary file of its own."""
    return bool(_DATA_FILE.fullmatch(name) or name.endswith(PARTIAL) or re.fullmatch(r"\.tmp\w{6}", name))


def check_destination(folder: Path) -> None:
    """Refuse a place that holds anything but a policy, or what a killed save left."""
    with writing(folder):
        if not folder.exists():
            return
        names = [entry.name for entry in folder.iterdir()] if folder.is_dir() else [folder.name]
        if all(name == _LOCK or _is_ours(name) for name in names) or any(map(_DATA_FILE.fullmatch, names)):
            return
        manifest = folder / MANIFEST
        if not (manifest.is_file() and _FORMAT.encode() in manifest.read_bytes()):
            raise FairshotError(f"{folder} exists and is not a policy. Choose a new or empty folder.")


def _require_policy(folder: Path) -> None:
    if not (folder / MANIFEST).is_file():
        raise FairshotError(f"{folder} is not a policy: it has no {MANIFEST}. Make one with fairshot fit.")


def _lock(folder: Path) -> FileLock:
    """One lock object a folder, so that a thread which holds it for an update can take it again to save."""
    return FileLock((folder / _LOCK).resolve(), is_singleton=True)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep other saves and updates of a policy waiting."""
    _require_policy(folder)
    with writing(folder), _lock(folder):
        yield


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def save(policy: PolicyState, folder: Path) -> None:
    """Write the policy, in place of any that is there."""
    check_destination(folder)
    with writing(folder):
        if folder.exists():
            _write(policy, folder)
            return
        # A first save appears all at once, or not at all.
        staging = partial_path(folder)
        try:
            _write(policy, staging)
            staging.rename(folder)
        finally:
            shutil.rmtree(staging, ignore_errors=True)


def _write(policy: PolicyState, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    # Without the lock, one of two saves could clear away the other's files.
    with _lock(folder):
        state, parts = pack(policy)
        digests = {part: _write_part(folder, part, write) for part, write in parts.items()}
        manifest = _Manifest.model_validate(
            {"version": VERSION, "sha256": digests, "summary": policy.summary, "state": state}
        )
        with replacing(folder / MANIFEST) as file:
            file.write(manifest.model_dump_json(indent=2).encode())
        kept = {_file_name(part, digest) for part, digest in digests.items()}
        for entry in folder.iterdir():
            if entry.name not in kept and _is_ours(entry.name) and entry.is_file():
                entry.unlink()


def _write_part(folder: Path, part: str, write: Callable[[Path], object]) -> str:
    """Gives the part's digest, which names its file. It is as private as the manifest that it will replace."""
    partial = partial_path(folder / part)
    try:
        partial.touch()
        mode = (folder / MANIFEST if (folder / MANIFEST).exists() else partial).stat().st_mode
        try:
            write(partial)
        except safetensors.SafetensorError as error:
            raise OSError(str(error)) from None
        with partial.open("r+b") as file:
            os.fsync(file.fileno())
        partial.chmod(mode)
        partial.replace(folder / _file_name(part, digest := _digest(partial)))
    finally:
        partial.unlink(missing_ok=True)
    return digest


def load(folder: Path) -> tuple[PolicyState, str]:
    """A policy, and a name that changes whenever it does. It refuses one that is damaged or from a later format."""
    _require_policy(folder)
    try:
        return _read(folder, _READ_TRIES)
    except _LaterFormatError:
        raise
    except PermissionError as error:
        raise FairshotError(f"Cannot read the policy {folder}: {error.strerror}.") from None
    except (
        OSError,
        ValueError,
        KeyError,
        TypeError,
        AttributeError,
        RecursionError,
        safetensors.SafetensorError,
        pl.exceptions.PolarsError,
    ) as error:
        raise FairshotError(f"The policy {folder} is damaged: {str(error).splitlines()[0]}. Fit it again.") from None


def _read(folder: Path, tries: int) -> tuple[PolicyState, str]:
    if (folder / MANIFEST).stat().st_size > _LONGEST_MANIFEST:
        raise ValueError(f"its manifest is over the limit of {_LONGEST_MANIFEST:,} bytes")
    fields = json.loads(text := (folder / MANIFEST).read_bytes())
    if isinstance(fields, dict) and fields.get("format") == _FORMAT and fields.get("version", 1) not in _KNOWN:
        raise _LaterFormatError(
            f"The policy {folder} has format version {fields['version']}, "
            f"but this fairshot reads up to version {VERSION}. Upgrade fairshot."
        )
    manifest = _Manifest.model_validate(fields)
    files = {str(part): folder / _file_name(part, digest) for part, digest in manifest.sha256.items()}
    try:
        for part, digest in manifest.sha256.items():
            if not files[part].is_file():
                raise ValueError(f"its {part} file is missing")
            if _digest(files[part]) != digest:
                raise ValueError(f"its {part} file does not match its checksum")
        return unpack(manifest.version, manifest.summary, manifest.state, files), hashlib.sha256(text).hexdigest()[:16]
    except ValueError, FileNotFoundError:
        if tries == 1 or all(path.is_file() for path in files.values()):
            raise
        return _read(folder, tries - 1)  # A save may have replaced the policy since the manifest was read.
