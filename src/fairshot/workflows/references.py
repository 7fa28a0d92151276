"""Lists to measure others against: the best possible, chance, and the most popular."""

import warnings
from typing import Any, Unpack

import numpy as np
from scipy import sparse

from fairshot.arrays import column_sizes
from fairshot.data.ids import Vocabulary
from fairshot.data.interactions import read_interactions
from fairshot.errors import FairshotError, unknown
from fairshot.io.frames import as_kind, kind_of
from fairshot.io.reader import Reader, Reading, Source
from fairshot.policy.options import Options
from fairshot.policy.serving.batch import list_rows
from fairshot.ranking import workers
from fairshot.ranking.engine import rank
from fairshot.ranking.scorer import Product, Terms
from fairshot.ranking.ties import Ties, id_keys

KINDS = "optimal", "random", "popular"


def reference_lists(
    kind: str,
    truth: Source,
    *,
    interactions: Source | None = None,
    k: int = 100,
    seed: int = 0,
    **reading: Unpack[Reading],
) -> Any:
    """Lists of the truth's items; with `interactions`, of theirs too, less what each user has met.

    `optimal` reads the truth, and puts each user's matches first in a random order (Zhu et al., Table 2).

    Args:
        kind: `optimal`, `random` or `popular`.
        truth: The matches.
        interactions: The past, which `popular` needs.
        k: The length of a list.
        seed: For the order of ties.
        **reading: See `Reading`.
    """
    if kind not in KINDS:
        raise unknown("reference", kind, KINDS)
    if kind == "popular" and interactions is None:
        raise FairshotError("The popular reference needs --interactions.")
    options = Options.parse({"k": k, "seed": seed})
    reader = Reader(**reading)
    tables = [read_interactions(reader, truth, "truth").likes()]
    tables += [] if interactions is None else [read_interactions(reader, interactions, "interactions", tables[0].known)]
    reader.finish()
    for note in reader.notes:
        warnings.warn(note, stacklevel=3)
    users, items = (Vocabulary.of(*(table.known[side] for table in tables)) for side in ("user", "item"))
    matches, *seen = (table.matrix(users, items) for table in tables)
    scores = column_sizes(seen[0]) if kind == "popular" else np.zeros(len(items))
    each = sparse.eye_array(len(items), dtype=np.float32, format="csr")
    terms = Terms(matches, each, each) if kind == "optimal" else None
    scorer = Product(np.ones((len(users), 1), np.float32), scores.astype(np.float32)[:, None], terms)
    ties = Ties(id_keys(users.ids, "user", options.seed), id_keys(items.ids, "item", options.seed))
    with workers.using(None):
        ranked = rank(scorer, options.k, ties, excluded=seen[0] if seen else None)
    return as_kind(list_rows(ranked, users.ids, items.ids), kind_of(truth) or "polars")
