"""The keys that order equal scores. They come from the seed and the ids alone."""

import hashlib
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import polars as pl

from fairshot.arrays import Keys
from fairshot.io.id_columns import whole, whole_id


@dataclass(frozen=True)
class Ties:
    """A key for each user row and each item column."""

    users: Keys
    items: Keys

    @classmethod
    def by_position(cls, users: int, items: int, seed: int) -> Ties:
        """Keys for plain arrays, where the row number is the id."""
        return cls(_drawn(users, seed, 0), _drawn(items, seed, 1))


@lru_cache(maxsize=8)
def _drawn(size: int, seed: int, side: int) -> Keys:
    return np.random.PCG64([seed, side]).random_raw(size)


def id_keys(ids: pl.Series | list[str], side: str, seed: int) -> Keys:
    """A key for each id that is the same on every machine and in every release."""
    prefix = f"{seed}:{side}:"
    spelled = map(whole_id, ids) if isinstance(ids, list) else whole(ids).to_list()
    digests = (hashlib.blake2b((prefix + id_).encode(), digest_size=8).digest() for id_ in spelled)
    return np.frombuffer(bytearray().join(digests), "<u8")
