"""Where the public data sets are, and their checksums."""

from dataclasses import dataclass
from pathlib import Path

from fairshot.errors import FairshotError

_GROUPLENS = "https://files.grouplens.org/datasets/"
_CITEULIKE = "https://raw.githubusercontent.com/js05212/citeulike-a/91b603922d7f2d3db18071d4798bf78c9c5d1680/"


@dataclass(frozen=True)
class Download:
    """Paths under one address, each with its checksum."""

    base: str
    files: dict[str, str]


DOWNLOADS = {
    "ml-100k": Download(
        _GROUPLENS, {"movielens/ml-100k.zip": "sha256:50d2a982c66986937beb9ffb3aa76efe955bf3d5c6b761f4e3a7cd717c6a3229"}
    ),
    "ml-1m": Download(_GROUPLENS, {"movielens/ml-1m.zip": "md5:c4d9eecfca2ab87c1945afe126590906"}),
    "ml-20m": Download(_GROUPLENS, {"movielens/ml-20m.zip": "md5:cd245b17a1ae2cc31bb14903e1204af3"}),
    "lastfm": Download(_GROUPLENS, {"hetrec2011/hetrec2011-lastfm-2k.zip": "md5:296d61afe4e8632b173fc2dd3be20ce2"}),
    "citeulike-a": Download(
        _CITEULIKE,
        {
            "users.dat": "md5:b384e22f3b6cd9d0c8e11a13066fe70e",
            "item-tag.dat": "md5:600433234dda44e846a40aeb2b211ca3",
            "tags.dat": "md5:406562795523497ec00aaa9121cc9b39",
            "raw-data.csv": "md5:ebef07c3e0eebd93b3adaf7ef710b58f",
        },
    ),
}


def fetch(name: str, folder: Path, mirror: str | None) -> None:
    """Download into `folder`/`name`. A file appears there only when it is whole and has its checksum."""
    import pooch

    download = DOWNLOADS[name]
    for path, checksum in download.files.items():
        url = f"{(mirror or download.base).rstrip('/')}/{path}"
        try:
            unpack = pooch.Unzip(extract_dir="raw") if path.endswith(".zip") else None
            pooch.retrieve(url, checksum, Path(path).name, folder / name, unpack)
        except ValueError as error:
            if "hash" in str(error):
                raise FairshotError(f"{url} does not have its checksum, and was not kept.") from None
            raise FairshotError(f"{url} cannot be fetched: {error}.") from None
        except OSError as error:
            raise FairshotError(f"Cannot download {url}: {error}") from None
