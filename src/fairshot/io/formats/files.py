"""Which format a file is in, and its bytes within the limits."""

import codecs
import gzip
import re
import zlib
from collections.abc import Sequence
from io import BufferedReader
from pathlib import Path

import webencodings

from fairshot.errors import FairshotError
from fairshot.io.formats import parquet
from fairshot.io.formats.delimited import read_delimited
from fairshot.io.formats.foreign import refuse_foreign
from fairshot.io.formats.grid import Grid
from fairshot.io.formats.json_lines import read_json_lines
from fairshot.io.formats.workbooks import SIGNATURES, read_workbook
from fairshot.io.headers import Role
from fairshot.io.limits import LONGEST_LINE, MOST_EXPANSION, most_unpacked

_CHUNK = 2**22


def read_file(path: Path, roles: Sequence[Role], encoding: str) -> Grid:
    """The table in a file, or in a folder of Parquet files. `roles` mark its header row."""
    try:
        if path.is_dir():
            return parquet.read_folder(path)
        with path.open("rb") as raw:
            start = raw.peek(16)
            if start.startswith(parquet.SIGNATURE):
                return parquet.read_one(raw, path)
            refuse_foreign(str(path), start)
            data = _read_bytes(raw, path)
    except (OSError, EOFError, zlib.error) as error:
        raise FairshotError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}.") from None
    if data.startswith(SIGNATURES):
        return read_workbook(data, str(path), roles)
    try:
        text, _ = webencodings.decode(data, _encoding(encoding), errors="strict")
    except UnicodeError as error:
        row = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise FairshotError(
            f"{path}, row {row}, is not {encoding.upper()} text. Save the file as CSV UTF-8, or name its encoding, "
            f"as in --encoding windows-1252 or, for this file alone, --encoding {path.name}=windows-1252."
        ) from None
    del data
    if re.match(r'\s*\{\s*"', text):
        return read_json_lines(text, str(path), nested=len(roles) > 1)
    if re.match(r'\s*\[\s*\{\s*"', text):
        raise FairshotError(f"{path} is one JSON array. Write it as JSON lines, an object a line: jq -c '.[]' does.")
    return read_delimited(text, str(path), roles)


def _encoding(name: str) -> webencodings.Encoding:
    """By its name on the web or in Python."""
    if known := webencodings.lookup(name):
        return known
    try:
        "".encode(name)  # Refuses a codec that is not for text, such as zlib.
    except LookupError, UnicodeError:
        raise FairshotError(f"There is no encoding named {name!r}.") from None
    codec = codecs.lookup(name)
    return webencodings.lookup(codec.name) or webencodings.Encoding(name, codec)


def _read_bytes(raw: BufferedReader, path: Path) -> bytes:
    """Read a piece at a time, so that a file past a limit is refused before it fills the memory."""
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
