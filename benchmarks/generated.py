"""Generated data of any size, with the skew of a real shop's."""

from pathlib import Path

import numpy as np
import polars as pl

WORDS, TASTES, USERS_AT_ONCE = 50_000, 5, 100_000


def generate(folder: Path, users: int, warm: int, new: int, interactions: int) -> None:
    """Write items.parquet, interactions.parquet with about that many distinct pairs, and truth.parquet.

    Items have a topic, which their words give away. Users keep mostly to a few topics. Activity and appeal are
    log-normal.
    """
    generator, items = np.random.default_rng(0), warm + new
    topics = int(np.clip(items // 200, 8, 200))
    topic = np.sort(generator.integers(topics, size=items))
    words = (generator.zipf(1.3, (items, 20)) + np.where(np.arange(20) < 8, 1 + topic[:, None], 0) * 211) % WORDS
    catalogue = {
        "item_id": np.arange(items),
        "description": [" ".join(f"w{word}" for word in row) for row in words],
        "category": [f"shelf {number // 3}" for number in topic],
        "price": generator.lognormal(3, 1, items).round(2),
    }
    pl.DataFrame(catalogue).write_parquet(folder / "items.parquet")
    appeal, later = np.cumsum(generator.lognormal(0, 1.5, items)), generator.permutation(items) < new
    edges, parts = np.r_[0, appeal][np.searchsorted(topic, np.arange(topics + 1))], []
    for first in range(0, users, USERS_AT_ONCE):
        count = min(USERS_AT_ONCE, users - first)
        wanted, activity = interactions * count // users, generator.lognormal(0, 1, count)
        user = np.repeat(np.arange(count), 1 + generator.poisson(2.6 * wanted * activity / activity.sum()))
        taste = (topics * generator.random((count, TASTES)) ** 2).astype(int)[
            user, generator.integers(TASTES, size=len(user))
        ]
        stray = generator.random(len(user)) < 0.3
        item = np.searchsorted(
            appeal, generator.uniform(edges[taste] * ~stray, np.where(stray, appeal[-1], edges[taste + 1]))
        )
        item[generator.choice(len(item), items, replace=False)] = np.arange(items)  # No item goes unliked by chance.
        user, item = np.divmod(np.unique(user * items + item), items)
        kept = generator.random(len(item)) < wanted / (~later[item]).sum()
        kept[np.unique(item, return_index=True)[1]] = True
        parts.append(pl.DataFrame({"user_id": first + user[kept], "item_id": item[kept], "later": later[item[kept]]}))
    pairs = pl.concat(parts)
    pairs.filter(later=False).drop("later").write_parquet(folder / "interactions.parquet")
    pairs.filter(later=True).drop("later").write_parquet(folder / "truth.parquet")
