"""How kernels are compiled."""

import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, cast

import numba
import numpy as np

# Gives a value one integer type, so that a helper is compiled once however it is called.
as_index = cast(Callable[[Any], int], np.intp)


@cache
def _sources_checksum() -> str:
    """Of the release, this folder, and every other file that compiles anything."""
    package = Path(__file__).parents[2]
    checksum = zlib.crc32((package / "__init__.py").read_bytes())
    for path in sorted(package.rglob("*.py")):
        source = path.read_bytes()
        if path.parent == Path(__file__).parent or __name__.encode() in source:
            checksum = zlib.crc32(source, checksum)
    return f"{checksum:08x}"


def kernel[Function: Callable[..., Any]](function: Function, **options: object) -> Function:
    """Compile to serial code that releases the GIL.

    Numba's own thread layers kill a forked child or abort under threads, so `workers` supplies the threads.
    """
    # Numba watches a kernel's own file alone, not its helpers'. It files the cache under this name.
    function.__qualname__ += f"_{_sources_checksum()}"
    try:
        return cast(Function, numba.njit(function, nogil=True, error_model="numpy", cache=True, **options))
    except RuntimeError:  # Neither the install nor the home folder can hold a cache.
        return cast(Function, numba.njit(function, nogil=True, error_model="numpy", **options))


def loose_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """A kernel whose sums may be taken in any order, so that they vectorise."""
    return kernel(function, fastmath={"reassoc", "contract"})


def helper[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that only kernels call. It allocates nothing, so it skips reference counting."""
    options = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(Function, numba.njit(function, error_model="numpy", **options))
