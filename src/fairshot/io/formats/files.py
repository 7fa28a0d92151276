"""Which format a file is in, and its bytes within the limits."""

import gzip
import re
import zlib
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import unquote

import polars as pl
import webencodings

from fairshot.errors import FairshotError
from fairshot.io.formats.delimited import read_delimited
from fairshot.io.formats.grid import Grid, check_width
from fairshot.io.formats.json_lines import read_json_lines
from fairshot.io.formats.workbooks import SIGNATURES, read_workbook
from fairshot.io.headers import Role
from fairshot.io.limits import LONGEST_LINE, MOST_EXPANSION, most_unpacked

_CHUNK = 2**22
_PARQUET = ".parquet", ".pq"


def read_file(path: Path, roles: Sequence[Role], encoding: str) -> Grid:
    """The table in a file, or in a folder of Parquet files. `roles` mark its header row."""
    try:
        if path.is_dir() or path.suffix.lower() in _PARQUET:
            return _read_parquet(path)
        data = _read_bytes(path)
    except (OSError, EOFError, zlib.error) as error:
        raise FairshotError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}.") from None
    if data.startswith(SIGNATURES):
        return read_workbook(data, str(path), roles)
    try:
        text, _ = webencodings.decode(data, encoding, errors="strict")
    except LookupError:
        raise FairshotError(f"There is no encoding named {encoding!r}.") from None
    except UnicodeDecodeError as error:
        row = data.count(b"\n", 0, error.start) + 1
        raise FairshotError(
            f"{path}, row {row}, is not {encoding.upper()} text. Save the file as CSV UTF-8, or name its encoding, "
            "as in --encoding windows-1252."
        ) from None
    del data
    if re.match(r'\s*\{\s*"', text):
        return read_json_lines(text, str(path))
    return read_delimited(text, str(path), roles)


def _read_bytes(path: Path) -> bytes:
    """Read a piece at a time, so that a file past a limit is refused before it fills the memory."""
    with path.open("rb") as raw:
        packed = raw.peek(2).startswith(b"\x1f\x8b")
        file = gzip.GzipFile(fileobj=raw) if packed else raw
        chunks = list[bytes]()
        line = 0
        while chunk := file.read(_CHUNK):
            end = max(chunk.rfind(b"\n"), chunk.rfind(b"\r"))
            line = line + len(chunk) if end < 0 else len(chunk) - end - 1
            if line > LONGEST_LINE:
                row = sum(earlier.count(b"\n") for earlier in chunks) + 1
                raise FairshotError(f"{path}, row {row}, is longer than the limit of {LONGEST_LINE:,} bytes.")
            chunks.append(chunk)
            if packed and _CHUNK * (len(chunks) - 1) > most_unpacked(raw.tell()):
                raise FairshotError(f"{path} unpacks to over {MOST_EXPANSION} times its size. Unpack it first.")
    return b"".join(chunks)


def _read_parquet(path: Path) -> Grid:
    files = [path]
    if path.is_dir():
        # Spark and others leave marks such as _SUCCESS, and unfinished parts under _temporary.
        found = (file for file in sorted(path.rglob("*")) if file.suffix.lower() in _PARQUET and file.is_file())
        files = [file for file in found if not any(part[0] in "._" for part in file.relative_to(path).parts)]
        if not files:
            raise FairshotError(f"{path} is a folder with no Parquet file in it.")
    parts = []
    for file in files:
        try:
            with file.open("rb") as opened:
                check_width(str(file), len(pl.read_parquet_schema(opened)))
                part = pl.read_parquet(opened)
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
            raise FairshotError(f"{file} is not a readable Parquet file: {str(error).splitlines()[0]}") from None
        parts.append(part.with_columns(**_partition(file.relative_to(path), part.columns)))
    try:
        frame = pl.concat(parts, how="diagonal_relaxed")
    except pl.exceptions.PolarsError as error:
        raise FairshotError(f"The files in {path} do not make one table: {str(error).splitlines()[0]}") from None
    return Grid(frame.columns, frame)


def _partition(file: Path, columns: list[str]) -> dict[str, pl.Expr]:
    """The columns that a partitioned table keeps in its folders' names, as text, so that 007 stays 007."""
    pairs = (map(unquote, part.split("=", 1)) for part in file.parts[:-1] if "=" in part)
    return {
        key: pl.lit(None if value == "__HIVE_DEFAULT_PARTITION__" else value, pl.String)
        for key, value in pairs
        if key not in columns
    }
