"""Sentence embeddings of the catalogue's text."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from fairshot.arrays import Floats
from fairshot.errors import FairshotError, require

_PROBE = "A new item deserves a fair shot."
_PROBE_WIDTH = 32
_LEAST_LIKENESS = 0.999  # Another device or precision moves an embedding less than this.


_last: dict[tuple[str, str | None], tuple[Any, str | None]] = {}


def _loaded(name: str, revision: str | None) -> tuple[Any, str | None]:
    """The model and, if it is from the hub, its commit. The last one is kept, under its commit too."""
    if found := _last.get((name, revision)):
        return found
    library = require("sentence_transformers", "semantic")
    try:
        model = library.SentenceTransformer(name, revision=revision, trust_remote_code=False)
    except (OSError, ValueError) as error:
        at = f" at its revision {revision}" if revision else ""
        raise FairshotError(f"Cannot load the sentence model {name}{at}: {str(error).splitlines()[0]}") from None
    commit = revision or _latest_commit(name)
    _last.clear()
    _last[name, revision] = _last[name, commit] = model, commit
    return model, commit


def _latest_commit(name: str) -> str | None:
    """The hub's cache keeps each commit's files in a folder of that name."""
    if Path(name).exists():
        return None
    cached = require("huggingface_hub", "semantic").try_to_load_from_cache
    folder = os.environ.get("SENTENCE_TRANSFORMERS_HOME")
    names = [name] if "/" in name else [f"sentence-transformers/{name}", name]  # As the library completes it.
    files = (cached(one, file, folder) for one in names for file in ("modules.json", "config.json"))
    return next((Path(file).parent.name for file in files if isinstance(file, str)), None)


@dataclass(frozen=True)
class SentenceModel:
    """`name` is a hub's name or a folder. With no `revision`, the hub gives its latest."""

    name: str
    revision: str | None = None

    def commit(self) -> str | None:
        """The revision that was loaded. A folder has none."""
        return _loaded(self.name, self.revision)[1]

    def embeddings(self, texts: pl.Series) -> Floats:
        """A unit vector for each text, and zeros for a missing one."""
        distinct = texts.drop_nulls().unique().sort()
        model = _loaded(self.name, self.revision)[0]
        vectors = model.encode(["", *distinct], normalize_embeddings=True, show_progress_bar=False).astype(np.float32)
        vectors[0] = 0
        embedded: Floats = vectors[texts.rank("dense").fill_null(0).to_numpy()]
        return embedded

    def fingerprint(self) -> list[float]:
        """The start of one sentence's embedding, which tells models apart wherever they are kept."""
        start = self.embeddings(pl.Series([_PROBE]))[0, :_PROBE_WIDTH]
        return [round(float(value), 6) for value in start / np.linalg.norm(start)]

    def require(self, fingerprint: list[float]) -> None:
        """Refuse to stand in for another model."""
        own = self.fingerprint()
        if len(own) != len(fingerprint) or np.dot(own, fingerprint) < _LEAST_LIKENESS:
            raise FairshotError(
                f"The sentence model {self.name} is not the one that the policy was fitted with, so its embeddings "
                "would not match the other items'. Name that one with --semantic, or fit again."
            )
