"""Formats that fairshot does not read. Each is refused by name, with the way out."""

from collections.abc import Sequence
from pathlib import Path

from fairshot.errors import FairshotError

_AS_PARQUET = "Export it as Parquet or CSV."
_AS_NPY = "Save the vectors as .npy, with numpy.save."
_SIGNATURES = {
    b"\x93NUMPY": ("a NumPy array", "Only vectors can be one, and their file's name must end in .npy."),
    **dict.fromkeys(
        (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05"),
        ("a pickle or an old PyTorch file, which could run code", f"{_AS_NPY} Export a table as Parquet or CSV."),
    ),
    b"\x89HDF": ("an HDF5 file", _AS_NPY),
    b"ARROW1\0": ("an Arrow or Feather file", _AS_PARQUET),
    b"Obj\x01": ("an Avro file", _AS_PARQUET),
    b"SQLite format 3\0": ("an SQLite database", _AS_PARQUET),
}
_TABLE_LOGS = {"_delta_log": "Delta Lake", ".hoodie": "Hudi", "metadata/*.metadata.json": "Iceberg"}


def refuse_foreign(name: str, start: bytes) -> None:
    """Refuse a file by its first bytes."""
    for signature, (what, advice) in _SIGNATURES.items():
        if start.startswith(signature):
            raise FairshotError(f"{name} is {what}. {advice}")


def not_a_workbook(name: str, members: Sequence[str]) -> FairshotError:
    """The error for another kind of zip archive."""
    if any(member.endswith("data.pkl") for member in members):
        return FairshotError(
            f"{name} is a PyTorch file, which could run code and is never opened. "
            "Save the vectors as .npy, with numpy.save(path, tensor.detach().cpu().numpy())."
        )
    if members and all(member.endswith(".npy") for member in members):
        return FairshotError(
            f"{name} is a NumPy .npz archive. Save the one array as .npy, with "
            f"numpy.save(path, numpy.load({name!r})[{members[0].removesuffix('.npy')!r}])."
        )
    return FairshotError(f"{name} is a zip archive, and no workbook. Unpack it first.")


def refuse_versioned(folder: Path) -> None:
    """Refuse a table, or a partition of one, whose log says which of its Parquet files still count."""
    root = folder.resolve()
    while root.name == "data" or "=" in root.name:
        if any(any(root.glob(log)) for log in _TABLE_LOGS):
            break
        root = root.parent
    for log, kind in _TABLE_LOGS.items():
        if any(root.glob(log)):
            raise FairshotError(
                f"{folder} is kept by {kind}, so its files include rows that were deleted or replaced. Export the "
                "table as plain Parquet or, in Python, give it as a data frame."
            )
