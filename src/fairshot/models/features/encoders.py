"""Item features from the catalogue's columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl
from pydantic import BaseModel, model_validator
from scipy import sparse

from fairshot.arrays import Flags, Floats, Ints, Sparse, sample, scaled_rows
from fairshot.data.catalogue import Column
from fairshot.data.kinds import Kind
from fairshot.errors import FairshotError
from fairshot.models.features.leaks import leaking_columns
from fairshot.models.features.semantic import SentenceModel

_MOST_TOKENS = 2**15
_BUMPS, _KNOTS = 8, 512
_DENSE_WIDTH, _VECTORS_FOR_AXES = 128, 1500


class Encoder(BaseModel):
    """How one column became features, so that later items get the same ones.

    `weights` has the rarity of each of the `tokens`, or the quantile of each of a number's `knots`. Vectors have
    `axes`, of which the first is their centre; sentence embeddings also a `model`: a hub's name, or none for a folder.
    The model's `revision` on the hub and its `fingerprint` keep another from taking its place.
    """

    name: str
    kind: Kind
    separator: str | None = None
    tokens: list[str] = []
    knots: list[float] = []
    weights: list[float] = []
    axes: list[list[float]] = []
    model: str | None = None
    revision: str | None = None
    fingerprint: list[float] = []

    @model_validator(mode="after")
    def _weights_fit(self) -> Self:
        if len(self.weights) != len(self.tokens) + len(self.knots):
            raise ValueError("an encoder's weights do not fit")
        return self

    @classmethod
    def of(cls, column: Column) -> Encoder:
        """Tokens are the commonest that some items share, but not all; their rarity is 1 + log(items / holders)."""
        if column.kind == "vector":
            return cls.of_vectors(column)
        encoder = cls(name=column.name, kind=column.kind, separator=column.separator)
        values = column.values
        if values.dtype.is_float():
            knots, counts = np.unique(values.drop_nulls().to_numpy(), return_counts=True)
            if len(knots) > 1:
                kept = np.unique(np.linspace(0, len(knots) - 1, _KNOTS).round().astype(int))
                encoder.knots = knots[kept].tolist()
                encoder.weights = ((np.cumsum(counts) - counts / 2) / counts.sum())[kept].tolist()
            return encoder
        holders = (
            _token_rows(values).unique().group_by("token").len().filter(pl.col("len").is_between(2, len(values) - 1))
        )
        holders = holders.sort("len", "token", descending=[True, False]).head(_MOST_TOKENS).sort("token")
        encoder.tokens = holders["token"].to_list()
        encoder.weights = np.round(1 + np.log(len(values) / holders["len"].to_numpy()), 7).tolist()
        return encoder

    @classmethod
    def of_vectors(cls, column: Column, model: SentenceModel | None = None) -> Encoder:
        """The main directions of a column of vectors, or of a text column's sentence embeddings."""
        rows = sample(column.values.is_not_null().arg_true().to_numpy(), _VECTORS_FOR_AXES, 0)
        vectors = _vectors(column, model, rows)
        centre = vectors.mean(axis=0)
        axes = np.linalg.svd(vectors - centre, full_matrices=False)[2][:_DENSE_WIDTH]
        return cls(
            name=column.name,
            kind=column.kind,
            axes=np.vstack([centre, axes]).astype(float).round(7).tolist(),
            model=model.name if model else None,
            revision=model.commit() if model else None,
            fingerprint=model.fingerprint() if model else [],
        )

    def with_model(self, model: str | None) -> Encoder:
        """This encoder with its sentence model named again."""
        if not self.axes or self.kind != "text":
            return self
        if not (model or self.model):
            raise FairshotError("The policy's sentence model was in a folder. Name it again with --semantic.")
        named = self if model in (None, "", self.model) else self.model_copy(update={"model": model, "revision": None})
        if self.fingerprint:  # A policy of 0.1.0 has none.
            SentenceModel(named.model or "", named.revision).require(self.fingerprint)
        return named

    def encode(self, column: Column) -> Sparse:
        """A row of unit length for each item that has any feature."""
        if self.axes:
            vectors = _vectors(
                column, SentenceModel(self.model, self.revision) if self.model else None, np.arange(len(column.values))
            )
            axes = np.array(self.axes, np.float32)
            if vectors.shape[1] != axes.shape[1]:
                raise FairshotError(
                    f"The vectors of {self.name} are {vectors.shape[1]} wide, but the policy's are {axes.shape[1]}."
                )
            block = sparse.csr_array((vectors - axes[0]) @ axes[1:].T * vectors.any(axis=1, keepdims=True))
        else:
            block = self._bumps(column.values) if self.knots else self._tf_idf(column.values)
        return scaled_rows(block, 1 / np.sqrt(np.maximum(block.power(2).sum(axis=1), 1e-12)))

    def _bumps(self, values: pl.Series) -> Sparse:
        """Overlapping bumps along the values' order, so that near values look alike whatever their unit or skew."""
        quantiles = np.interp(values.to_numpy(), self.knots, self.weights)
        distances = np.abs(quantiles[:, None] * (_BUMPS - 1) - np.arange(_BUMPS))
        heights: Floats = np.where(distances < 3, np.exp(-(distances**2) / 2), 0).astype(np.float32)
        return sparse.csr_array(heights)

    def _tf_idf(self, values: pl.Series) -> Sparse:
        """(1 + log count) × rarity."""
        vocabulary = pl.Series("token", self.tokens, pl.String).to_frame().with_row_index("column")
        pairs = _token_rows(values).join(vocabulary, on="token")
        entries = np.ones(pairs.height, np.float32), (pairs["row"].to_numpy(), pairs["column"].to_numpy())
        weights = sparse.csr_array(entries, shape=(len(values), len(self.tokens)))
        weights.data = (1 + np.log(weights.data)) * np.array(self.weights, np.float32)[weights.indices]
        return weights


def _vectors(column: Column, model: SentenceModel | None, rows: Ints) -> Floats:
    """Zeros where the cell is empty."""
    if model and column.text is not None:
        return model.embeddings(column.text.gather(rows))
    vectors: Floats = np.nan_to_num(column.values.gather(rows).to_numpy())
    return vectors


def _token_rows(values: pl.Series) -> pl.DataFrame:
    return values.to_frame("token").with_row_index("row").explode("token").drop_nulls()


def encode(encoders: Sequence[Encoder], columns: Sequence[Column]) -> Sparse:
    """A row of about unit length for each item, in which every column has an equal say."""
    blocks = [encoder.encode(column) for encoder, column in zip(encoders, columns, strict=True)]
    return sparse.csr_array(sparse.hstack(blocks, format="csr") * np.float32(len(blocks) ** -0.5))


@dataclass(frozen=True)
class Features:
    """The items' features and how they were made."""

    matrix: Sparse | None
    encoders: list[Encoder]


def item_features(
    columns: list[Column], warm: Flags, counts: Ints, semantic: str | None = None
) -> tuple[Features, dict[str, str]]:
    """Encode each column by its kind, and say what became of each. `counts` are the items' numbers of interactions."""
    leaks = leaking_columns(columns, warm, counts)
    encoders = []
    used = []
    fates = dict[str, str]()
    for column in columns:
        fates[column.name] = column.kind
        if column.kind in ("identifier", "empty") or not column.values.count() or column.name in leaks:
            fates[column.name] += f"{leaks.get(column.name, '')}, left out"
        elif (encoder := Encoder.of(column)).weights or encoder.axes:
            encoders.append(encoder)
            used.append(column)
        else:
            fates[column.name] += " that tells no items apart or together, left out"
    if semantic:
        if not (texts := [column for column in columns if column.kind == "text"]):
            raise FairshotError("--semantic needs a catalogue (--items) with a column of text.")
        encoders = encoders + [Encoder.of_vectors(column, SentenceModel(semantic)) for column in texts]
        used = used + texts
    matrix = encode(encoders, used) if used else None
    if semantic and Path(semantic).exists():  # A policy names no file outside its folder.
        encoders = [encoder.model_copy(update={"model": None}) for encoder in encoders]
    return Features(matrix, encoders), fates
