"""A generated bookshop, with the popularity bias of a real one."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fairshot.ranking import workers

_GENRES = {
    "Crime": "murder detective alibi witness heist verdict harbour motive",
    "Romance": "summer wedding letters promise heart cottage waltz rival",
    "Fantasy": "dragon crown sorcerer kingdom blade prophecy raven quest",
    "Science fiction": "orbit android colony signal starship nebula clone engine",
    "History": "empire siege dynasty revolution treaty voyage legion archive",
    "Cookery": "kitchen bread spice harvest supper noodle orchard ferment",
    "Travel": "island railway desert pilgrim atlas coast mountain border",
    "Science": "atom genome climate number brain fossil quantum tide",
    "Poetry": "elegy sonnet rain silence river lantern psalm winter",
    "Gardening": "seed meadow compost rose hedge bee greenhouse moss",
}
_BOOKS_AN_AUTHOR = 6
_NEW_SHARE = 0.3
_LIKES_A_USER = 60
TODAY = "2026-06-01"
SEASON_DAYS = 60
_SEASONS = 7
_DEAD_STOCK = 0.05


@dataclass(frozen=True)
class Shop:
    """The catalogue, the likes so far, and the later ones."""

    items: pl.DataFrame
    interactions: pl.DataFrame
    truth: pl.DataFrame


def generate_shop(users: int = 4000, items: int = 2000, seed: int = 0) -> Shop:
    """Readers have tastes in genres, themes and age. A few genres and authors draw most of the likes.

    It has no times. The truth is the likes of some books that are left out of the interactions.
    """
    generator = np.random.default_rng(seed)
    genres = np.array(list(_GENRES))
    words = np.array([themes.split() for themes in _GENRES.values()])
    authors = max(1, items // _BOOKS_AN_AUTHOR)
    author = generator.integers(authors, size=items)
    genre = generator.integers(len(genres), size=authors)[author]
    second = np.where(generator.random(items) < 0.35, generator.integers(len(genres), size=items), genre)
    themes = generator.random((items, words.shape[1])).argsort(axis=1)[:, :3]
    year = 2026 - generator.exponential(12, items).astype(int)
    fame = generator.normal(0, 0.7, authors)[author]
    appeal = np.linspace(1.2, -1.2, len(genres))[genre] + fame + generator.normal(0, 0.3, items)
    recency = (year - year.mean()) / (year.std() + 1)

    likes = []
    for block in workers.blocks(users, 512):
        size = block.stop - block.start
        taste = generator.normal(0, 1.1, (size, len(genres)))
        interest = generator.normal(0, 0.4, (size, *words.shape))
        utility = (
            appeal + 0.7 * taste[:, genre] + 0.3 * taste[:, second] + generator.normal(0, 0.4, (size, 1)) * recency
        )
        weights = np.exp(utility + interest[:, genre[:, None], themes].sum(axis=2))
        rates = (
            generator.lognormal(np.log(_LIKES_A_USER), 0.7, (size, 1)) * weights / weights.sum(axis=1, keepdims=True)
        )
        likes.append(np.argwhere(generator.random(rates.shape) < -np.expm1(-rates)) + np.array([block.start, 0]))
    user_rows, item_rows = np.concatenate(likes).T

    item_ids = pl.Series([f"book-{row:05}" for row in range(items)])
    catalogue = pl.DataFrame(
        {
            "item_id": item_ids,
            "title": [
                "The {} of the {} and the {}".format(*map(str.title, row)) for row in words[genre[:, None], themes]
            ],
            "author": [f"Author {number + 1}" for number in author],
            "genres": ["|".join(dict.fromkeys(pair)) for pair in zip(genres[genre], genres[second], strict=True)],
            "written": year,
            "pages": np.round(generator.lognormal(5.7, 0.3, items)).astype(int),
        }
    )
    pairs = pl.DataFrame(
        {
            "user_id": "reader-" + pl.Series(user_rows).cast(pl.String).str.zfill(5),
            "item_id": item_ids.gather(item_rows),
        }
    )
    new = (generator.random(items) < _NEW_SHARE)[item_rows]
    return Shop(catalogue, pairs.filter(~new), pairs.filter(new))


def in_time(shop: Shop, seed: int = 0) -> Shop:
    """The same tastes over time. Books come out in seasons of 60 days, sell most at first, and fade.

    Readers keep joining, this season's books have yet to sell, and some old ones never did. The truth is this season.
    """
    generator = np.random.default_rng(seed)
    count = shop.items.height
    listed = -SEASON_DAYS * generator.integers(_SEASONS, size=count)
    fading = generator.lognormal(np.log(SEASON_DAYS), 0.6, count)
    sells = (listed == 0) | (generator.random(count) > _DEAD_STOCK)
    likes = pl.concat([shop.interactions, shop.truth]).sort("user_id", "item_id")
    items = likes["item_id"].str.extract(r"(\d+)").cast(int).to_numpy()
    users = likes["user_id"].rle_id().to_numpy()
    joined = generator.uniform(-2 * _SEASONS * SEASON_DAYS, SEASON_DAYS, users.max() + 1)
    days = listed[items] + generator.exponential(fading[items])
    likes = likes.with_columns(timestamp=_moments(days), day=days).filter(sells[items] & (days > joined[users]))
    catalogue = shop.items.with_columns(listed=_moments(listed).dt.date())
    past = likes.filter(pl.col("day") < 0).sort("day")
    return Shop(catalogue, past.drop("day"), likes.filter(pl.col("day").is_between(0, SEASON_DAYS)).drop("day"))


def _moments(days: NDArray[Any]) -> pl.Series:
    return pl.Series(np.datetime64(TODAY, "ms") + (86400 * days).astype("timedelta64[s]"))
