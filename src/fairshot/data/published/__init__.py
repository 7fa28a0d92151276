"""Published data sets, from a local copy or a checksummed download. Each has its publisher's terms."""

from dataclasses import dataclass
from pathlib import Path

import polars as pl

from fairshot.data.published import layouts
from fairshot.data.published.downloads import DOWNLOADS, fetch
from fairshot.errors import FairshotError, unknown
from fairshot.io.files import claim_folder
from fairshot.io.forks import ForkSafe
from fairshot.io.output import write_table
from fairshot.io.reader import Location


@dataclass(frozen=True)
class Published(ForkSafe):
    """`user_id, item_id` with any `rating` or `weight` and `timestamp`; and `item_id` with content."""

    interactions: pl.DataFrame
    items: pl.DataFrame

    def save(self, out: Location) -> None:
        """Write interactions.parquet and items.parquet."""
        paths = {name: Path(out, f"{name}.parquet") for name in ("interactions", "items")}
        claim_folder(Path(out), "dataset", paths.values())
        for name, path in paths.items():
            write_table([getattr(self, name)], path)


LOADERS = {
    "ml-100k": layouts.movielens_100k,
    "ml-1m": layouts.movielens_1m,
    "ml-20m": layouts.movielens_20m,
    "citeulike-a": layouts.citeulike,
    "xing": layouts.xing,
    "amazon-magazine": layouts.amazon_magazine,
    "lastfm": layouts.lastfm,
}
_ALSO_NEEDS = {"ml-1m": ["ml-20m"]}  # For the tag genome.


def load_dataset(name: str, data: Location, *, download: bool = False, mirror: str | None = None) -> Published:
    """Read a data set from its publisher's files.

    Args:
        name: `ml-100k`, `ml-1m`, `ml-20m`, `citeulike-a`, `xing`, `amazon-magazine` or `lastfm`.
        data: The folder that the files are in, or under.
        download: Whether to fetch missing files into it.
        mirror: An address to fetch from in place of the publisher's, with the same layout.
    """
    if name not in LOADERS:
        raise unknown("data set", name, LOADERS)
    folder = layouts.Folder(Path(data), name)
    try:
        return Published(*LOADERS[name](folder))
    except layouts.MissingError:
        if not download:
            raise
        if name not in DOWNLOADS:
            raise FairshotError(f"{name} has no public download with a checksum. Put its files in {data}.") from None
    for wanted in [name, *_ALSO_NEEDS.get(name, [])]:
        fetch(wanted, Path(data), mirror)
    return Published(*LOADERS[name](folder))
