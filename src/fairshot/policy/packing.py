"""A policy's contents as named arrays and two tables, and back, with every size checked."""

import io
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np
import polars as pl
import safetensors.numpy
from pydantic import TypeAdapter
from scipy import sparse

from fairshot.arrays import Arrays, Sparse, kept_entries, pattern, within
from fairshot.data.dataset import Dataset
from fairshot.data.ids import Vocabulary
from fairshot.models.features.encoders import Encoder, Features
from fairshot.policy.contents import Contents
from fairshot.policy.summary import Summary
from fairshot.ranking.scorer import Product, Terms

Loaded = TypeVar("Loaded", bound=Contents)

SUFFIXES = {"arrays": "safetensors", "users": "parquet", "items": "parquet", "encoders": "json"}
_TERMS = "history", "features", "items"
_ENCODERS = TypeAdapter(list[Encoder])


def pack(policy: Contents) -> dict[str, Callable[[Path], object]]:
    """What writes each part to a path."""
    data = policy.data
    liked = np.ones(data.seen.nnz, bool) if data.likes.nnz == data.seen.nnz else within(data.seen, data.likes)
    arrays: Arrays = {"scored_rows": policy.scored_rows, "liked": liked, "prices": policy.prices, "owed": policy.owed}
    arrays |= _sparse_arrays("met", data.seen) | _sparse_arrays("features", policy.features.matrix)
    for name, scorer in ("scorer", policy.scorer), ("model", policy.model_scorer):
        arrays |= {f"{name}.users": scorer.users, f"{name}.items": scorer.items} | _sparse_arrays(
            f"{name}.offers", scorer.offers
        )
        for part in _TERMS:
            arrays |= _sparse_arrays(f"{name}.terms.{part}", getattr(scorer.terms, part, None))
    for name, kept in ("weights", policy.weights), ("memory", policy.memory):
        arrays |= {f"{name}.{key}": array for key, array in kept.items()}
    return {
        "arrays": partial(
            safetensors.numpy.save_file, {name: np.ascontiguousarray(array) for name, array in arrays.items()}
        ),
        "users": partial(_write_parquet, data.users.ids.to_frame("user_id")),
        "items": partial(_write_parquet, data.facts.with_columns(item_id=data.items.ids)),
        "encoders": lambda path: path.write_bytes(_ENCODERS.dump_json(policy.features.encoders)),
    }


def _write_parquet(frame: pl.DataFrame, path: Path) -> None:
    buffer = io.BytesIO()
    frame.write_parquet(buffer)
    path.write_bytes(buffer.getvalue())


def _sparse_arrays(name: str, matrix: Sparse | None) -> Arrays:
    if matrix is None:
        return {}
    parts = {"data": matrix.data, "indices": matrix.indices, "indptr": matrix.indptr, "shape": np.array(matrix.shape)}
    return {f"{name}.{part}": array for part, array in parts.items()}


def unpack[Loaded: Contents](summary: Summary, files: dict[str, Path], kind: type[Loaded], version: str) -> Loaded:
    """Raises ValueError or KeyError where the parts do not fit together."""
    arrays = safetensors.numpy.load_file(files["arrays"])
    items = pl.read_parquet(files["items"].read_bytes())
    seen = _sparse(arrays, "met")
    users = pl.read_parquet(files["users"].read_bytes())["user_id"]
    ids_are_text = users.dtype == items["item_id"].dtype == pl.String
    _require(seen.shape == (len(users), items.height) and arrays["liked"].shape == (seen.nnz,) and ids_are_text)
    likes = pattern(seen if arrays["liked"].all() else kept_entries(seen, arrays["liked"].astype(bool)))
    data = Dataset(Vocabulary(users), Vocabulary(items["item_id"]), seen, likes, items.drop("item_id"))
    features = Features(_optional(arrays, "features"), _ENCODERS.validate_json(files["encoders"].read_bytes()))
    weights, memory = (
        {key.removeprefix(prefix): array for key, array in arrays.items() if key.startswith(prefix)}
        for prefix in ("weights.", "memory.")
    )
    model = _scorer(arrays, "model")
    fair = _scorer(arrays, "scorer")
    policy = kind(
        summary,
        data,
        features,
        model,
        weights,
        arrays["scored_rows"],
        fair,
        memory,
        arrays["prices"],
        arrays["owed"],
        version=version,
    )
    rows = policy.scored_rows
    _require(rows.ndim == 1 and rows.dtype.kind == "i" and bool(np.all((rows >= 0) & (rows < len(users)))))
    _require(model.shape == seen.shape and fair.shape == (len(rows) + 1, len(policy.job.pool_rows)))
    _require(
        policy.prices.shape == (items.height,) and (features.matrix is None or features.matrix.shape[0] == items.height)
    )
    return policy


def _require(agree: bool) -> None:
    """The kernels do not check their bounds, so sizes must agree before anything is ranked."""
    if not agree:
        raise ValueError("its arrays do not fit together")


def _sparse(arrays: Arrays, name: str) -> Sparse:
    rows, columns = map(int, arrays[f"{name}.shape"])
    matrix = sparse.csr_array(
        (arrays[f"{name}.data"], arrays[f"{name}.indices"], arrays[f"{name}.indptr"]), (rows, columns)
    )
    matrix.check_format()
    return matrix


def _optional(arrays: Arrays, name: str) -> Sparse | None:
    return _sparse(arrays, name) if f"{name}.data" in arrays else None


def _scorer(arrays: Arrays, name: str) -> Product:
    users = arrays[f"{name}.users"]
    items = arrays[f"{name}.items"]
    offers = _optional(arrays, f"{name}.offers")
    _require(users.ndim == 2 and items.shape[1:] == users.shape[1:] and users.dtype == items.dtype == np.float32)
    _require(offers is None or offers.shape == (len(users), len(items)))
    if f"{name}.terms.items.data" not in arrays:
        return Product(users, items, None, offers)
    terms = Terms(*(_sparse(arrays, f"{name}.terms.{part}") for part in _TERMS))
    past, features = terms.features.shape
    _require(terms.history.shape == (len(users), past) and terms.items.shape == (len(items), features))
    return Product(users, items, terms, offers)
