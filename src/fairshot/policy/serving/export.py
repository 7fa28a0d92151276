"""`export`: the policy as plain vectors, for any inner-product index."""

import secrets
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

from fairshot.arrays import Floats, entry_rows, pairs_matrix, sample
from fairshot.data.ids import as_given
from fairshot.errors import FairshotError
from fairshot.io.file_sets import replacing_together
from fairshot.io.files import writing
from fairshot.io.limits import WIDEST_VECTOR
from fairshot.policy.state import PolicyState
from fairshot.ranking.compression import compressed
from fairshot.ranking.engine import rank
from fairshot.ranking.kernels.pairs import among
from fairshot.ranking.low_rank import item_axes
from fairshot.ranking.scorer import Product

_MARK = "fairshot-export"
_FILES = "users.parquet", "items.parquet", "seen.parquet", "fallback.parquet"
_WIDTHS = 256, 512, 1024, 2000  # The last is the widest that pgvector indexes.
_ENOUGH_KEPT = 0.99
_USERS_TO_MEASURE = 512


@dataclass(frozen=True)
class Exported:
    """What was written. For a compressed scorer, `loss` says how its lists differ on a sample of users."""

    users: int
    items: int
    width: int
    loss: dict[str, float] | None
    notes: tuple[str, ...] = ()  # What the vectors leave out.

    def __str__(self) -> str:
        written = f"Wrote vectors {self.width:,} wide for {self.users:,} users and {self.items:,} items."
        written = " ".join([written, *self.notes])
        if not self.loss:
            return written if self.notes else f"{written} They give the policy's own lists."
        return (
            f"{written} The scorer had to be compressed: {self.loss['entries_kept']:.1%} of the lists' entries stay, "
            f"and the share of the pool that is in some sampled list goes from {self.loss['coverage_before']:.1%} "
            f"to {self.loss['coverage_after']:.1%}."
        )


def export(policy: PolicyState, folder: Path, width: int | None) -> Exported:
    """Write users.parquet and items.parquet; seen.parquet, the pairs to filter out; and the stranger's vector."""
    if policy.method.scorer.offers is not None:
        raise FairshotError("A policy fitted from --scores has no vectors to export. Write its lists with recommend.")
    if width is not None and not 1 <= width <= WIDEST_VECTOR:
        raise FairshotError(f"width must be from 1 to {WIDEST_VECTOR:,}, not {width}.")
    _check_folder(folder)
    rows = policy.ranker.scorer_rows(np.arange(len(policy.data.users)), policy.job.user_keys)
    whole = policy.method.scorer
    scorer = replace(whole, pairs=None, cap=None)
    notes = []
    if whole.cap:
        notes.append(f"Vectors cannot carry --max-per-provider {whole.cap.most}: apply it to what your index returns.")
    if whole.pairs is not None and whole.pairs.nnz:
        notes.append("Vectors carry what was learned of each item, but not which items each user has ignored.")
    loss = None
    if not len(policy.pool):
        scorer = Product(scorer.users, scorer.items)
    elif not scorer.is_dense or scorer.items.shape[1] > (width or WIDEST_VECTOR):
        scorer, loss = _compressed(policy, scorer, width)
    users = as_given(policy.data.users.ids, "user" in policy.summary.integer_ids)
    items = as_given(policy.pool.ids, "item" in policy.summary.integer_ids)
    tables = (
        {"user_id": users, "vector": _vectors(scorer.users[rows])},
        {"item_id": items, "vector": _vectors(scorer.items)},
        {"user_id": users.gather(entry_rows(policy.ranker.seen)), "item_id": items.gather(policy.ranker.seen.indices)},
        {"vector": _vectors(scorer.users[-1:])},
    )
    mark = {_MARK: secrets.token_hex(8)}  # Shows a reader which files belong together.
    with replacing_together(folder, _FILES) as new:
        for name, table in zip(_FILES, tables, strict=True):
            with (new / name).open("wb") as file:
                pl.DataFrame(table).write_parquet(file, compression="lz4", metadata=mark)
    return Exported(len(users), len(items), scorer.items.shape[1], loss, tuple(notes))


def _vectors(values: Floats) -> pl.Series:
    return pl.Series(np.ascontiguousarray(values)).cast(pl.List(pl.Float32))


def _check_folder(folder: Path) -> None:
    for path in (folder / name for name in _FILES):
        with writing(path):
            try:
                ours = not path.exists() or _MARK in pl.read_parquet_metadata(path)
            except pl.exceptions.PolarsError:
                ours = False
        if not ours:
            raise FairshotError(
                f"{path} is not from an earlier export, and would be overwritten. Choose another --out."
            )


def _compressed(policy: PolicyState, scorer: Product, width: int | None) -> tuple[Product, dict[str, float]]:
    """At this width, or else at the least that keeps nearly every entry."""
    k = policy.summary.k
    # The newcomers' rows come last, and have seen nothing, as the stranger has not.
    excluded = policy.ranker.seen[
        np.pad(policy.scored_rows, (0, scorer.shape[0] - len(policy.scored_rows)), constant_values=-1)
    ]
    users = sample(np.arange(scorer.shape[0]), _USERS_TO_MEASURE, 0)
    measured = scorer.for_users(users)
    true = rank(measured, k, excluded=excluded[users]).columns
    listed = pairs_matrix(np.nonzero(true >= 0)[0], true[true >= 0], measured.shape)
    for tried in [width] if width else _WIDTHS:
        axes = item_axes(scorer, tried)
        near = rank(compressed(measured, axes, k, excluded[users]), k, excluded=excluded[users]).columns
        kept = float(among(near, listed).sum() / max(listed.nnz, 1))
        if kept >= _ENOUGH_KEPT or tried >= min(scorer.shape):
            break
    before, after = (len(np.unique(columns[columns >= 0])) / len(policy.pool) for columns in (true, near))
    return compressed(scorer, axes, k, excluded), {
        "entries_kept": kept,
        "coverage_before": before,
        "coverage_after": after,
    }
