"""The saved policy: a folder with a versioned manifest, arrays and two tables. Nothing in it is ever executed.

Data files are named by their SHA-256 and the manifest is replaced last, so a save is one atomic step.
"""

import hashlib
import io
import json
import re
import shutil
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import numpy as np
import polars as pl
import safetensors.numpy
from filelock import FileLock
from numpy.typing import NDArray
from pydantic import BaseModel, StringConstraints
from scipy import sparse

from fairshot.arrays import Sparse
from fairshot.data.files import PARTIAL, partial_path, replacing, writing
from fairshot.data.forks import refuse_forked_child
from fairshot.data.ids import Vocabulary
from fairshot.errors import FairshotError
from fairshot.policy.contents import Contents
from fairshot.policy.summary import Summary
from fairshot.ranking.scorer import Product, Terms

VERSION = 1
MANIFEST = "manifest.json"
_FORMAT = "fairshot-policy"
_LOCK = ".lock"
_SUFFIXES = {"arrays": "safetensors", "users": "parquet", "items": "parquet"}
_DATA_FILE = re.compile(r"(arrays|users|items)-[0-9a-f]{64}\.(safetensors|parquet)")
_TERMS = ("history", "features", "items")
_READ_TRIES = 5

Arrays = dict[str, NDArray[Any]]
Loaded = TypeVar("Loaded", bound=Contents)


class _Manifest(BaseModel):
    format: Literal["fairshot-policy"] = "fairshot-policy"
    version: int
    sha256: dict[Literal["arrays", "users", "items"], Annotated[str, StringConstraints(pattern="^[0-9a-f]{64}$")]]
    summary: Summary


def _file_name(part: str, digest: str) -> str:
    return f"{part}-{digest}.{_SUFFIXES[part]}"


def check_destination(folder: Path) -> None:
    """Refuse a place that holds anything but a policy."""
    with writing(folder):
        if not folder.exists() or (folder.is_dir() and not any(folder.iterdir())):
            return
        manifest = folder / MANIFEST
        ours = folder.is_dir() and any(_DATA_FILE.fullmatch(entry.name) for entry in folder.iterdir())
        if not ours and not (manifest.is_file() and _FORMAT.encode() in manifest.read_bytes()):
            raise FairshotError(f"{folder} exists and is not a policy. Choose a new or empty folder.")


def save(policy: Contents, folder: Path) -> None:
    """Write the policy, in place of any that is there."""
    check_destination(folder)
    arrays: Arrays = {"scorer_rows": policy.scorer_rows} | _sparse_arrays("seen", policy.seen)
    for name, scorer in (("scorer", policy.scorer), ("base", policy.base_scorer)):
        arrays |= {f"{name}.users": scorer.users, f"{name}.items": scorer.items}
        for part in _TERMS if scorer.terms else ():
            arrays |= _sparse_arrays(f"{name}.terms.{part}", getattr(scorer.terms, part))
    files = {
        "arrays": safetensors.numpy.save({name: np.ascontiguousarray(array) for name, array in arrays.items()}),
        "users": _id_table("user_id", policy.users),
        "items": _id_table("item_id", policy.items),
    }
    digests = {part: hashlib.sha256(data).hexdigest() for part, data in files.items()}
    manifest = _Manifest.model_validate({"version": VERSION, "sha256": digests, "summary": policy.summary})
    named = {_file_name(part, digests[part]): data for part, data in files.items()}
    named[MANIFEST] = manifest.model_dump_json(indent=2).encode()
    with writing(folder):
        if (folder / MANIFEST).exists():
            _write(named, folder)
            return
        # A first save appears all at once, or not at all.
        staging = folder if folder.exists() else partial_path(folder)
        try:
            _write(named, staging)
            if staging != folder:
                staging.rename(folder)
        finally:
            if staging != folder:
                shutil.rmtree(staging, ignore_errors=True)


def _write(files: dict[str, bytes], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    # Without the lock, one of two saves could clear away the other's files.
    with FileLock(folder / _LOCK):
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


def _id_table(header: str, vocabulary: Vocabulary) -> bytes:
    buffer = io.BytesIO()
    vocabulary.ids.to_frame(header).write_parquet(buffer)
    return buffer.getvalue()


def _sparse_arrays(name: str, matrix: Sparse) -> Arrays:
    parts = {"data": matrix.data, "indices": matrix.indices, "indptr": matrix.indptr, "shape": np.array(matrix.shape)}
    return {f"{name}.{part}": array for part, array in parts.items()}


def load(folder: Path, kind: type[Loaded]) -> Loaded:
    """Read a policy, and refuse one that is damaged or from a later format."""
    refuse_forked_child()
    if not (folder / MANIFEST).is_file():
        raise FairshotError(f"{folder} is not a policy: it has no {MANIFEST}. Make one with fairshot fit.")
    try:
        manifest, files = _read(folder)
        arrays = safetensors.numpy.load(files["arrays"])
        users, items = (Vocabulary(pl.read_parquet(files[part]).to_series()) for part in ("users", "items"))
        scorers = _scorer(arrays, "scorer"), _scorer(arrays, "base")
        policy = kind(manifest.summary, users, items, arrays["scorer_rows"], _sparse(arrays, "seen"), *scorers)
        _check_shapes(policy)
    except FairshotError:
        raise
    except PermissionError as error:
        raise FairshotError(f"Cannot read the policy {folder}: {error.strerror}.") from None
    except (OSError, ValueError, KeyError, safetensors.SafetensorError, pl.exceptions.PolarsError) as error:
        raise FairshotError(f"The policy {folder} is damaged: {str(error).splitlines()[0]}. Fit it again.") from None
    return policy


def _read(folder: Path, tries: int = _READ_TRIES) -> tuple[_Manifest, dict[str, bytes]]:
    fields = json.loads((folder / MANIFEST).read_bytes())
    if isinstance(fields, dict) and fields.get("format") == _FORMAT and fields.get("version", VERSION) != VERSION:
        raise FairshotError(
            f"The policy {folder} has format version {fields['version']}, "
            f"but this fairshot reads version {VERSION}. Upgrade fairshot."
        )
    manifest, files = _Manifest.model_validate(fields), dict[str, bytes]()
    for part, digest in manifest.sha256.items():
        try:
            files[part] = (folder / _file_name(part, digest)).read_bytes()
        except FileNotFoundError:
            if tries == 1:
                raise ValueError(f"its {part} file is missing") from None
            return _read(folder, tries - 1)  # A save may have replaced the policy since the manifest was read.
        if hashlib.sha256(files[part]).hexdigest() != digest:
            raise ValueError(f"its {part} file does not match its checksum")
    return manifest, files


def _sparse(arrays: Arrays, name: str) -> Sparse:
    rows, columns = map(int, arrays[f"{name}.shape"])
    matrix = sparse.csr_array(
        (arrays[f"{name}.data"], arrays[f"{name}.indices"], arrays[f"{name}.indptr"]), (rows, columns)
    )
    matrix.check_format()
    return matrix


def _scorer(arrays: Arrays, name: str) -> Product:
    has_terms = f"{name}.terms.items.data" in arrays
    terms = Terms(*(_sparse(arrays, f"{name}.terms.{part}") for part in _TERMS)) if has_terms else None
    return Product(arrays[f"{name}.users"], arrays[f"{name}.items"], terms)


def _check_shapes(policy: Contents) -> None:
    """The kernels do not check their bounds, so sizes must agree before anything is ranked."""
    users, items = len(policy.users), len(policy.items)
    agree = policy.seen.shape == (users, items) and policy.scorer_rows.shape == (users,)
    for scorer in policy.scorer, policy.base_scorer:
        agree &= scorer.items.shape == (items, *scorer.users.shape[1:]) and scorer.users.ndim == 2
        agree &= scorer.users.dtype == scorer.items.dtype == np.float32
        agree &= bool(np.all((policy.scorer_rows >= 0) & (policy.scorer_rows < len(scorer.users))))
        if terms := scorer.terms:
            agree &= terms.history.shape == (len(scorer.users), terms.features.shape[0])
            agree &= terms.items.shape == (items, terms.features.shape[1])
    if not agree:
        raise ValueError("its arrays do not fit together")
