"""The saved policy: a folder with a versioned manifest and four data files. Nothing in it is ever executed.

Data files are named by their SHA-256 and the manifest is replaced last, so a save is one atomic step.
"""

import hashlib
import json
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Literal

import polars as pl
import safetensors
from filelock import FileLock
from pydantic import BaseModel, StringConstraints

from fairshot.data.files import PARTIAL, partial_path, replacing, writing
from fairshot.errors import FairshotError
from fairshot.policy.contents import Contents
from fairshot.policy.packing import SUFFIXES, Loaded, pack, unpack
from fairshot.policy.summary import Summary

VERSION = 1
MANIFEST = "manifest.json"
_FORMAT = "fairshot-policy"
_LOCK = ".lock"
_DATA_FILE = re.compile(rf"({'|'.join(SUFFIXES)})-[0-9a-f]{{64}}\.({'|'.join(SUFFIXES.values())})")
_LONGEST_MANIFEST = 2**24
_READ_TRIES = 5

Digest = Annotated[str, StringConstraints(pattern="^[0-9a-f]{64}$")]


class _Manifest(BaseModel):
    format: Literal["fairshot-policy"] = "fairshot-policy"
    version: int
    sha256: dict[Literal["arrays", "users", "items", "encoders"], Digest]
    summary: Summary


def _file_name(part: str, digest: str) -> str:
    return f"{part}-{digest}.{SUFFIXES[part]}"


def check_destination(folder: Path) -> None:
    """Refuse a place that holds anything but a policy, or what a killed save left."""
    with writing(folder):
        if not folder.exists():
            return
        names = [entry.name for entry in folder.iterdir()] if folder.is_dir() else [folder.name]
        if all(name == _LOCK or name.endswith(PARTIAL) for name in names) or any(map(_DATA_FILE.fullmatch, names)):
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


def save(policy: Contents, folder: Path) -> None:
    """Write the policy, in place of any that is there."""
    check_destination(folder)
    files = pack(policy)
    digests = {part: hashlib.sha256(data).hexdigest() for part, data in files.items()}
    manifest = _Manifest.model_validate({"version": VERSION, "sha256": digests, "summary": policy.summary})
    named = {_file_name(part, digests[part]): data for part, data in files.items()}
    named[MANIFEST] = manifest.model_dump_json(indent=2).encode()
    with writing(folder):
        if folder.exists():
            _write(named, folder)
            return
        # A first save appears all at once, or not at all.
        staging = partial_path(folder)
        try:
            _write(named, staging)
            staging.rename(folder)
        finally:
            shutil.rmtree(staging, ignore_errors=True)


def _write(files: dict[str, bytes], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    # Without the lock, one of two saves could clear away the other's files.
    with _lock(folder):
        for name, data in files.items():
            with replacing(folder / name) as file:
                file.write(data)
        for entry in folder.iterdir():
            if (
                entry.name not in files
                and (_DATA_FILE.fullmatch(entry.name) or entry.name.endswith(PARTIAL))
                and entry.is_file()
            ):
                entry.unlink()


def load(folder: Path, kind: type[Loaded]) -> Loaded:
    """Read a policy, and refuse one that is damaged or from a later format."""
    _require_policy(folder)
    try:
        manifest, files = _read(folder)
        return unpack(
            manifest.summary, files, kind, hashlib.sha256(manifest.model_dump_json().encode()).hexdigest()[:16]
        )
    except FairshotError:
        raise
    except PermissionError as error:
        raise FairshotError(f"Cannot read the policy {folder}: {error.strerror}.") from None
    except (
        OSError,
        ValueError,
        KeyError,
        TypeError,
        RecursionError,
        safetensors.SafetensorError,
        pl.exceptions.PolarsError,
    ) as error:
        raise FairshotError(f"The policy {folder} is damaged: {str(error).splitlines()[0]}. Fit it again.") from None


def _read(folder: Path, tries: int = _READ_TRIES) -> tuple[_Manifest, dict[str, bytes]]:
    if (folder / MANIFEST).stat().st_size > _LONGEST_MANIFEST:
        raise ValueError(f"its manifest is over the limit of {_LONGEST_MANIFEST:,} bytes")
    fields = json.loads((folder / MANIFEST).read_bytes())
    if isinstance(fields, dict) and fields.get("format") == _FORMAT and fields.get("version", VERSION) != VERSION:
        raise FairshotError(
            f"The policy {folder} has format version {fields['version']}, "
            f"but this fairshot reads version {VERSION}. Upgrade fairshot."
        )
    manifest, files = _Manifest.model_validate(fields), dict[str, bytes]()
    for part, digest in manifest.sha256.items():
        path = folder / _file_name(part, digest)
        try:
            if path.exists() and not path.is_file():
                raise ValueError(f"its {part} file is not a plain file")
            files[part] = path.read_bytes()
        except FileNotFoundError:
            if tries == 1:
                raise ValueError(f"its {part} file is missing") from None
            return _read(folder, tries - 1)  # A save may have replaced the policy since the manifest was read.
        if hashlib.sha256(files[part]).hexdigest() != digest:
            raise ValueError(f"its {part} file does not match its checksum")
    return manifest, files
