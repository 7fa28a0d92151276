"""Sentence embeddings of the catalogue's text."""

from functools import lru_cache
from typing import Any

import numpy as np
import polars as pl

from fairshot.arrays import Floats
from fairshot.errors import FairshotError, require


@lru_cache(maxsize=1)
def _model(name: str) -> Any:
    library = require("sentence_transformers", "semantic")
    try:
        return library.SentenceTransformer(name, trust_remote_code=False)
    except (OSError, ValueError) as error:
        raise FairshotError(f"Cannot load the sentence model {name}: {str(error).splitlines()[0]}") from None


def embeddings(model: str, texts: pl.Series) -> Floats:
    """A unit vector for each text, and zeros for a missing one. `model` is a hub's name or a folder."""
    distinct = texts.drop_nulls().unique().sort()
    vectors = (
        _model(model).encode(["", *distinct], normalize_embeddings=True, show_progress_bar=False).astype(np.float32)
    )
    vectors[0] = 0
    embedded: Floats = vectors[texts.rank("dense").fill_null(0).to_numpy()]
    return embedded
