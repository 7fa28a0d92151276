"""Each publisher's layout, read into interactions and items."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from scipy import sparse

from fairshot.arrays import entry_rows
from fairshot.data.catalogue import read_catalogue
from fairshot.errors import FairshotError
from fairshot.io.reader import Reader

Tables = tuple[pl.DataFrame, pl.DataFrame]

_LATIN = "latin1"
_DEEPEST = 4


class MissingError(FairshotError):
    """A file of the data set is not there."""


@dataclass(frozen=True)
class Folder:
    """A folder that holds one data set or many."""

    path: Path
    name: str

    def find(self, file: str, beside: Path | None = None) -> Path | None:
        """The file beside another, or else the least deep one of that name, with those under our own name first."""
        if beside:
            return path if (path := beside.with_name(file)).is_file() else None
        for top in self.path / self.name, self.path:
            for depth in range(_DEEPEST):
                if found := sorted(top.glob("*/" * depth + file)):
                    return found[0]
        return None

    def need(self, file: str, beside: Path | None = None) -> Path:
        if found := self.find(file, beside):
            return found
        raise MissingError(f"{self.name} needs {file}, which is not in {beside.parent if beside else self.path}.")


def _pairs(path: Path, user: str | None = None, item: str | None = None) -> pl.DataFrame:
    reader = Reader(user, item)
    table = reader.read(path, "interactions", reader.user, reader.item, third=reader.value)
    columns = {"user_id": table.ids(reader.user), "item_id": table.ids(reader.item)}
    for role in reader.value, reader.time:
        if column := table.find(role):
            columns[column.lower()] = pl.Series(table.numbers(column), dtype=pl.Int64 if role is reader.time else None)
    return pl.DataFrame(columns)


def _items(path: Path, encoding: str | None = None) -> pl.DataFrame:
    catalogue = read_catalogue(Reader(encoding=encoding), path)
    return catalogue.table.frame.rename({catalogue.id_column: "item_id"})


def _lines(path: Path) -> pl.Series:
    return pl.Series(path.read_text(_LATIN).removesuffix("\n").split("\n")).str.strip_chars()


def _counted_lists(path: Path, row: str, entry: str) -> pl.DataFrame:
    """A line for each row number: a count, then that many numbers."""
    entries = _lines(path).str.split(" ").list.slice(1)
    return entries.to_frame(entry).with_row_index(row).explode(entry).drop_nulls().cast(pl.String)


def movielens_100k(folder: Folder) -> Tables:
    ratings = folder.need("u.data")
    films = _items(folder.need("u.item", ratings), _LATIN)
    genres = _lines(folder.need("u.genre", ratings))
    flags = [
        pl.when(pl.col(str(at)) == "1").then(pl.lit(line.split("|")[0]))
        for at, line in enumerate(filter(None, genres), 6)
    ]
    return _pairs(ratings, "1", "2"), films.select(
        "item_id", title="2", released="3", genres=pl.concat_list(flags).list.drop_nulls()
    )


def _with_genome(folder: Folder, ratings: pl.DataFrame, films: pl.DataFrame) -> Tables:
    """As in Zhu et al., only the films that the tag genome covers are kept."""
    path = folder.need("genome-scores.csv")
    table = Reader().read(path, "genome")
    scores = pl.DataFrame(
        {"item_id": table.frame[table.named("movieId")]}
        | {name: table.numbers(table.named(name)) for name in ("tagId", "relevance")}
    )
    genome = scores.sort("tagId").group_by("item_id").agg(genome=pl.col("relevance").cast(pl.Float32))
    films = films.join(genome, on="item_id", maintain_order="left").join(
        ratings, on="item_id", how="semi", maintain_order="left"
    )
    return ratings.join(films, on="item_id", how="semi", maintain_order="left"), films


def movielens_1m(folder: Folder) -> Tables:
    ratings = folder.need("ratings.dat")
    films = _items(folder.need("movies.dat", ratings), _LATIN).select("item_id", title="2", genres="3")
    return _with_genome(folder, _pairs(ratings, "1", "2"), films)


def movielens_20m(folder: Folder) -> Tables:
    genome = folder.need("genome-scores.csv")
    return _with_genome(folder, _pairs(folder.need("ratings.csv", genome)), _items(folder.need("movies.csv", genome)))


def citeulike(folder: Folder) -> Tables:
    """The titles and abstracts are used where raw-data.csv is there."""
    tagged = folder.need("item-tag.dat")
    names = _lines(folder.need("tags.dat", tagged)).to_frame("tags").with_row_index("tag").cast(pl.String)
    tags = (
        _counted_lists(tagged, "item_id", "tag")
        .join(names, on="tag", maintain_order="left")
        .group_by("item_id")
        .agg("tags")
    )
    items = (
        pl.DataFrame({"item_id": np.arange(len(_lines(tagged)))})
        .cast(pl.String)
        .join(tags, "item_id", "left", maintain_order="left")
    )
    if path := folder.find("raw-data.csv", tagged):
        texts = pl.read_csv(path, infer_schema=False, encoding="utf8-lossy")
        texts = texts.select(
            item_id=(pl.col("doc.id").cast(int) - 1).cast(pl.String), title="raw.title", abstract="raw.abstract"
        )
        items = items.join(texts, "item_id", "left", maintain_order="left")
    return _counted_lists(folder.need("users.dat", tagged), "user_id", "item_id"), items


def xing(folder: Folder) -> Tables:
    """The release of Zhu et al. (SIGIR 2020), with its tables put together again. A job's features become tokens."""
    content = folder.need("item_content.npz")
    others = [
        folder.find(f"{part}_{kind}.csv", content)
        for part in ("vali", "test")
        for kind in ("item", "user", "user_item")
    ]
    views = pl.concat(
        _pairs(path).select("user_id", "item_id") for path in [folder.need("train.csv", content), *others] if path
    )
    views = views.with_columns(pl.all().str.replace(r"\.0$", "")).unique(maintain_order=True)
    features = sparse.csr_array(sparse.load_npz(content))
    cells = pl.DataFrame({"item_id": entry_rows(features), "column": features.indices, "value": features.data}).cast(
        pl.String
    )
    items = cells.group_by("item_id", maintain_order=True).agg(features=pl.col("column") + "=" + pl.col("value"))
    return views, items.join(views, on="item_id", how="semi", maintain_order="left")


def amazon_magazine(folder: Folder) -> Tables:
    """Rated magazines that the metadata lacks are kept, with no content."""
    path = folder.need("Magazine_Subscriptions.csv")
    ratings = _pairs(path, "2", "1")
    described = _items(folder.need("meta_Magazine_Subscriptions.json.gz", path))
    described = described.select("item_id", "title", "brand", "category", "description")
    return ratings, ratings.select(pl.col("item_id").unique()).join(
        described, on="item_id", how="full", coalesce=True
    ).sort("item_id")


def lastfm(folder: Folder) -> Tables:
    plays = folder.need("user_artists.dat")
    artists = _items(folder.need("artists.dat", plays)).select("item_id", "name")
    if (tagged := folder.find("user_taggedartists.dat", plays)) and (named := folder.find("tags.dat", plays)):
        pairs, names = (Reader(encoding=_LATIN).read(path, "tags").frame for path in (tagged, named))
        tags = pairs.join(names, on="tagID").group_by(item_id="artistID").agg(tags=pl.col("tagValue").sort())
        artists = artists.join(tags, "item_id", "left", maintain_order="left")
    return _pairs(plays), artists
