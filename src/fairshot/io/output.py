"""Tables out, in the format that the file's name ends in."""

import gzip
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO, cast

import polars as pl

from fairshot.errors import FairshotError
from fairshot.io.files import PARTIAL, replacing
from fairshot.io.formats.workbooks import write_workbook
from fairshot.io.formulas import guarded

_FORMATS = ".csv", ".tsv", ".jsonl", ".csv.gz", ".tsv.gz", ".jsonl.gz", ".parquet", ".xlsx"
_LARGEST_EXACT = 2**53 - 1


def format_of(path: Path, endings: Collection[str] = _FORMATS) -> str:
    """The format that the name ends in."""
    for ending in endings:
        if path.name.lower().endswith(ending):
            return ending
    raise FairshotError(f"Cannot tell a format from the name {path}. End it in one of: {', '.join(endings)}.")


def write_table(blocks: Iterable[pl.DataFrame], path: Path) -> list[str]:
    """Write one block or more, holding one at a time. Gives any notes for the user."""
    ending = format_of(path)
    with replacing(path) as file:
        if ending == ".xlsx":
            write_workbook(blocks, file, str(path))
        elif ending == ".parquet":
            with _spooled(blocks, path.parent) as parts:  # Polars cannot append to Parquet.
                pl.scan_parquet(parts, glob=False).sink_parquet(file)
        else:
            if ending.startswith(".jsonl"):
                blocks = _exact_in_javascript(blocks, path.parent)
            packed = ending.endswith(".gz")
            with gzip.GzipFile("", "wb", 3, file, mtime=0) if packed else nullcontext(file) as text:
                if _write_text(blocks, cast(BinaryIO, text), ending.removesuffix(".gz")):
                    return [
                        f"Some text in {path} would run as a formula in a spreadsheet, so it has an apostrophe in "
                        "front, which fairshot takes off when it reads. Parquet, .jsonl and .xlsx need none."
                    ]
    return []


def _write_text(blocks: Iterable[pl.DataFrame], file: BinaryIO, ending: str) -> bool:
    """Gives whether any cell had to be guarded."""
    changed = False
    for number, block in enumerate(blocks):
        if ending == ".jsonl":
            file.write(block.write_ndjson().encode())
            continue
        safe = block.with_columns(guarded(column) for column in block if column.dtype == pl.String)
        changed = changed or not safe.equals(block)
        file.write(safe.write_csv(separator="," if ending == ".csv" else "\t", include_header=number == 0).encode())
    return changed


@contextmanager
def _spooled(blocks: Iterable[pl.DataFrame], beside: Path) -> Iterator[list[Path]]:
    """The blocks as temporary Parquet files."""
    with TemporaryDirectory(PARTIAL, ".", beside) as folder:
        parts = []
        for number, block in enumerate(blocks):
            parts.append(Path(folder, f"{number}.parquet"))
            block.write_parquet(parts[-1], compression="lz4")
        yield parts


def _exact_in_javascript(blocks: Iterable[pl.DataFrame], beside: Path) -> Iterator[pl.DataFrame]:
    """The blocks, with a column of ids as text if any of them is an integer that JavaScript would round."""
    blocks = iter(blocks)
    first = next(blocks)
    blocks = chain([first], blocks)
    integers = [name for name, kind in first.schema.items() if name.endswith("_id") and kind.is_integer()]
    if not integers:
        yield from blocks
        return
    # The longest id may be in the last block, and a column must have one type.
    with _spooled(blocks, beside) as parts:
        too_long = pl.col(integers).cast(pl.Int128).abs() > _LARGEST_EXACT
        found = pl.scan_parquet(parts, glob=False).select(too_long.any()).collect()
        for part in parts:
            yield pl.read_parquet(part, glob=False).cast({name: pl.String for name in integers if found[name].item()})
