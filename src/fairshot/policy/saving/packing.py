"""A policy's state as JSON, named arrays and two tables, and back, with every size checked."""

import io
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import safetensors.numpy
from pydantic import TypeAdapter

from fairshot.arrays import Arrays, Flags, Floats, Ints, Sparse, kept_entries, pattern, within
from fairshot.data.dataset import Dataset
from fairshot.data.ids import Vocabulary
from fairshot.data.timeline import Timeline
from fairshot.methods import FittedMethod
from fairshot.models import FittedModel
from fairshot.models.features.encoders import Encoder, Features
from fairshot.policy.saving.migration import from_version_1, with_pool_prices
from fairshot.policy.state import PolicyState
from fairshot.policy.summary import Summary
from fairshot.policy.trials.record import Record
from fairshot.pricing.calibration import Calibrator
from fairshot.ranking.scorer import Product
from fairshot.ranking.workers import blocks
from fairshot.state import State

SUFFIXES = {"arrays": "safetensors", "users": "parquet", "items": "parquet", "encoders": "json"}
_CELLS_AT_ONCE = 2**19
_ENCODERS = TypeAdapter(list[Encoder])


@dataclass(frozen=True)
class Packed(State):
    """All of a policy that is numbers."""

    seen: Sparse
    liked: Flags  # By entry of `seen`.
    features: Sparse | None
    model: FittedModel
    newcomer: Product
    scored_rows: Ints
    method: FittedMethod
    owed: Floats
    timeline: Timeline | None = None
    record: Record | None = None
    calibrator: Calibrator | None = None


def pack(policy: PolicyState) -> tuple[Any, dict[str, Callable[[Path], object]]]:
    """The JSON for the manifest, and what writes each other part to a path."""
    data = policy.data
    liked = np.ones(data.seen.nnz, bool) if data.likes.nnz == data.seen.nnz else within(data.seen, data.likes)
    fitted = policy.model, policy.newcomer, policy.scored_rows, policy.method, policy.owed
    arrays: Arrays = {}
    saved = Packed(
        data.seen, liked, policy.features.matrix, *fitted, data.timeline, policy.record, policy.calibrator
    ).save(arrays, "policy")
    contiguous = {name: np.require(array, requirements="C") for name, array in arrays.items()}
    return saved, {
        "arrays": partial(safetensors.numpy.save_file, contiguous),
        "users": partial(_write_parquet, data.users.ids.to_frame("user_id")),
        "items": partial(_write_parquet, data.facts.with_columns(item_id=data.items.ids)),
        "encoders": lambda path: path.write_bytes(_ENCODERS.dump_json(policy.features.encoders)),
    }


def _write_parquet(frame: pl.DataFrame, path: Path) -> None:
    buffer = io.BytesIO()
    frame.write_parquet(buffer)
    path.write_bytes(buffer.getvalue())


def _read_arrays(path: Path) -> Arrays:
    """In pieces: safetensors holds Python's lock while it copies, which stalls a server that is loading an update."""
    arrays: Arrays = {}
    with safetensors.safe_open(path, "np") as file:
        for name in file.offset_keys():
            stored = file.get_slice(name)
            shape = stored.get_shape()
            if (cells := int(np.prod(shape))) <= _CELLS_AT_ONCE:
                arrays[name] = file.get_tensor(name)
                continue
            arrays[name] = np.empty(shape, stored[:1].dtype)
            for rows in blocks(shape[0], max(1, _CELLS_AT_ONCE * shape[0] // cells)):
                arrays[name][rows] = stored[rows]
    return arrays


def unpack(version: int, summary: Summary, saved: Any, files: dict[str, Path]) -> PolicyState:
    """Raises ValueError, KeyError or TypeError where the parts do not fit together."""
    arrays = _read_arrays(files["arrays"])
    items = pl.read_parquet(files["items"].read_bytes())
    users = pl.read_parquet(files["users"].read_bytes())["user_id"]
    if version == 1:
        summary = summary.changed(protect="mean", warm_after=None if summary.warm_after == 1 else summary.warm_after)
    packed = Packed(**from_version_1(summary, arrays)) if version == 1 else Packed.load(saved, arrays)
    seen = packed.seen
    rows = packed.scored_rows
    _require(
        seen.shape == (len(users), items.height) == packed.model.scorer.shape and packed.liked.shape == (seen.nnz,)
    )
    _require(users.dtype == items["item_id"].dtype == pl.String)
    _require(rows.ndim == 1 and rows.dtype.kind == "i" and bool(np.all((rows >= 0) & (rows < len(users)))))
    _require(packed.features is None or packed.features.shape[0] == items.height)
    _require(packed.timeline is None or packed.timeline.times.shape == (seen.nnz,))
    _require(packed.record is None or packed.record.fits(seen.shape))
    likes = pattern(seen if packed.liked.all() else kept_entries(seen, packed.liked.astype(bool)))
    data = Dataset(Vocabulary(users), Vocabulary(items["item_id"]), seen, likes, items.drop("item_id"), packed.timeline)
    features = Features(packed.features, _ENCODERS.validate_json(files["encoders"].read_bytes()))
    policy = PolicyState(
        summary,
        data,
        features,
        packed.model,
        packed.newcomer,
        rows,
        packed.method,
        packed.owed,
        packed.record,
        packed.calibrator,
    )
    pool_rows = policy.job.pool.rows
    _require(packed.method.scorer.shape[0] > len(rows) and packed.method.scorer.shape[1] == len(pool_rows))
    if version > 1:
        return policy
    # It may have no owner for an item with a blank provider. Those come first.
    owed = np.pad(policy.owed, (max(len(policy.job.owner_ids) - len(policy.owed), 0), 0))
    return replace(policy, method=with_pool_prices(policy.method, arrays["prices"], pool_rows), owed=owed)


def _require(agree: bool) -> None:
    """The kernels do not check their bounds, so sizes must agree before anything is ranked."""
    if not agree:
        raise ValueError("its arrays do not fit together")
