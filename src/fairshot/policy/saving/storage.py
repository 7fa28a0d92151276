"""The saved policy: a folder with a versioned manifest and four data files. Nothing in it is ever executed.

Data files are named by their SHA-256 and the manifest is replaced last, so a save is one atomic step.
The manifest that it replaces is kept under a name made from the new one's, so a rollback is one rename.
"""

import hashlib
import json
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
from fairshot.io.files import rename, replacing, sync_file, writing
from fairshot.io.leftovers import PARTIAL, partial_path, working_in
from fairshot.policy.saving.packing import SUFFIXES, pack, unpack
from fairshot.policy.state import PolicyState
from fairshot.policy.summary import Summary

VERSION = 2
MANIFEST = "manifest.json"
_FORMAT = "fairshot-policy"
_KNOWN = range(1, VERSION + 1)
_LOCK = ".lock"
_DATA_FILE = re.compile(rf"({'|'.join(SUFFIXES)})-[0-9a-f]{{64}}\.({'|'.join(SUFFIXES.values())})")
_EARLIER_MANIFEST = re.compile(r"before-[0-9a-f]{16}\.json")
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


def _version(manifest: bytes) -> str:
    return hashlib.sha256(manifest).hexdigest()[:16]


def _before(folder: Path, manifest: bytes) -> Path:
    """Where the manifest that came before this one is kept."""
    return folder / f"before-{_version(manifest)}.json"


def _is_ours(name: str) -> bool:
    """A data file, an earlier manifest, or what a killed save left: safetensors has a temporary file of its own."""
    unfinished = name.endswith(PARTIAL) or re.fullmatch(r"\.tmp\w{6}", name)
    return bool(_DATA_FILE.fullmatch(name) or _EARLIER_MANIFEST.fullmatch(name) or unfinished)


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
        with working_in(folder.parent):
            staging = partial_path(folder)
            try:
                _write(policy, staging)
                rename(staging, folder)
            finally:
                shutil.rmtree(staging, ignore_errors=True)


def _write(policy: PolicyState, folder: Path) -> None:
    # Without the lock, one of two saves could clear away the other's files.
    with working_in(folder), _lock(folder):
        try:
            state, parts = pack(policy)
            digests = {part: _write_part(folder, part, write) for part, write in parts.items()}
            fields = {"version": VERSION, "sha256": digests, "summary": policy.summary, "state": state}
            manifest = _Manifest.model_validate(fields).model_dump_json(indent=2).encode()
            if len(manifest) > _LONGEST_MANIFEST:
                raise OSError(f"its manifest would be over the limit of {_LONGEST_MANIFEST:,} bytes")
            _keep_for_rollback(folder, manifest)
            with replacing(folder / MANIFEST) as file:
                file.write(manifest)
        finally:
            _remove_unused(folder)


@contextmanager
def _unfinished(path: Path) -> Iterator[Path]:
    partial = partial_path(path)
    try:
        yield partial
    finally:
        partial.unlink(missing_ok=True)


def _write_part(folder: Path, part: str, write: Callable[[Path], object]) -> str:
    """Gives the part's digest, which names its file. It is as private as the manifest that it will replace."""
    with _unfinished(folder / part) as partial:
        partial.touch()
        mode = (folder / MANIFEST if (folder / MANIFEST).exists() else partial).stat().st_mode
        try:
            write(partial)
        except safetensors.SafetensorError as error:
            raise OSError(str(error)) from None
        sync_file(partial)
        partial.chmod(mode)
        rename(partial, folder / _file_name(part, digest := _digest(partial)))
    return digest


def _data_files(manifest: Path) -> set[str]:
    """Those that a manifest names; none if it is missing or damaged."""
    try:
        return {_file_name(*entry) for entry in json.loads(manifest.read_bytes())["sha256"].items()}
    except FileNotFoundError, ValueError, KeyError, TypeError, AttributeError, RecursionError:
        return set()


def _earlier_manifest(folder: Path) -> Path | None:
    """That of the policy before this one. A damaged manifest cannot name it, and then the newest is taken."""
    if _data_files(current := folder / MANIFEST):
        return path if (path := _before(folder, current.read_bytes())).is_file() else None
    kept = (path for path in folder.iterdir() if _EARLIER_MANIFEST.fullmatch(path.name))
    return max(kept, key=lambda path: path.stat().st_mtime_ns, default=None)


def _keep_for_rollback(folder: Path, successor: bytes) -> None:
    """Saving the same policy again, as a job that is run twice does, leaves the earlier one in place."""
    kept = folder / MANIFEST if _data_files(folder / MANIFEST) else _earlier_manifest(folder)
    if kept and kept.read_bytes() != successor:
        with _unfinished(kept) as partial:
            partial.write_bytes(kept.read_bytes())
            sync_file(partial)
            shutil.copystat(kept, partial)  # Its time is the policy's age.
            rename(partial, _before(folder, successor))


def _remove_unused(folder: Path) -> None:
    """All but the files of the policy and of the one before it."""
    if (folder / MANIFEST).exists() and not _data_files(folder / MANIFEST):
        return  # It may yet be put right.
    manifests = [path for path in (folder / MANIFEST, _earlier_manifest(folder)) if path]
    used = {name for path in manifests for name in (path.name, *_data_files(path))}
    unused = [path for path in folder.iterdir() if path.name not in used and _is_ours(path.name) and path.is_file()]
    # Manifests go first, so that a kill leaves none whose files are missing.
    for path in sorted(unused, key=lambda path: not _EARLIER_MANIFEST.fullmatch(path.name)):
        path.unlink(missing_ok=True)


def roll_back(folder: Path) -> PolicyState:
    """Put back the policy that the last save replaced, if it still loads, and give it."""
    with locked(folder):
        _remove_unused(folder)  # A killed save may have left the manifest from before the earlier one.
        if (earlier := _earlier_manifest(folder)) is None:
            raise FairshotError(
                f"{folder} has no earlier policy to go back to. It keeps one, from before its last update or fit, "
                "until a rollback uses it."
            )
        policy, _ = _load(earlier, f"earlier policy in {folder}")
        rename(earlier, folder / MANIFEST)
        _remove_unused(folder)
    return policy


def load(folder: Path) -> tuple[PolicyState, str]:
    """A policy, and a name that changes whenever it does. It refuses one that is damaged or from a later format."""
    _require_policy(folder)
    return _load(folder / MANIFEST, f"policy {folder}")


def _load(manifest: Path, name: str) -> tuple[PolicyState, str]:
    try:
        return _read(manifest, _READ_TRIES)
    except _LaterFormatError:
        raise
    except PermissionError as error:
        raise FairshotError(f"Cannot read the {name}: {error.strerror}.") from None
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
        raise FairshotError(f"The {name} is damaged: {str(error).splitlines()[0]}. Fit it again.") from None


def _read(source: Path, tries: int) -> tuple[PolicyState, str]:
    folder = source.parent
    if source.stat().st_size > _LONGEST_MANIFEST:
        raise ValueError(f"its manifest is over the limit of {_LONGEST_MANIFEST:,} bytes")
    fields = json.loads(text := source.read_bytes())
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
        return unpack(manifest.version, manifest.summary, manifest.state, files), _version(text)
    except ValueError, FileNotFoundError:
        if tries == 1 or all(path.is_file() for path in files.values()):
            raise
        return _read(source, tries - 1)  # A save may have replaced the policy since the manifest was read.
