"""`fit`: from a user's tables to a policy."""

from collections.abc import Mapping, Sequence
from typing import Unpack

from fairshot import progress as bars
from fairshot.data.inputs import Sources
from fairshot.data.vectors import VectorSource
from fairshot.io.reader import Reader, Reading, Source
from fairshot.policy.options import Options
from fairshot.policy.policy import Policy
from fairshot.policy.preparation import prepare
from fairshot.ranking import workers


def fit(
    interactions: Source,
    *,
    items: Source | None = None,
    user_vectors: VectorSource | None = None,
    item_vectors: VectorSource | None = None,
    scores: Source | None = None,
    holdout: Source | None = None,
    model: str | None = None,
    method: str | None = None,
    pool: str = "all",
    max_loss: float = 1.0,
    provider: str | None = None,
    k: int = 20,
    warm_after: int = 1,
    set: Mapping[str, object] | None = None,
    seed: int = 0,
    threads: int | None = None,
    ignore_column: str | Sequence[str] = (),
    semantic: str | None = None,
    progress: bool = True,
    **reading: Unpack[Reading],
) -> Policy:
    """Fit a policy from interactions, and any catalogue (`items`), vectors or `scores` of your own model.

    Tables are paths or data frames. The keywords are the options of `fairshot fit`; `set` is a dictionary.
    `policy.summary` says what was read, chosen, expected and seen on the holdout.
    """
    plain = {"pool": pool, "k": k, "max_loss": max_loss, "warm_after": warm_after, "seed": seed, "provider": provider}
    options = Options.parse(plain | {"min_rating": reading.get("min_rating")})
    with workers.using(threads), bars.showing(progress):
        prepared = prepare(
            Reader(**reading),
            Sources(interactions, items, user_vectors, item_vectors, scores, holdout),
            options,
            model=model,
            method=method,
            settings=set,
            ignore_columns=[ignore_column] if isinstance(ignore_column, str) else ignore_column,
            semantic=semantic,
        )
        return prepared.policy(method, set)
