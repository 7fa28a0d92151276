"""How kernels are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np

Function = TypeVar("Function", bound=Callable[..., Any])

# Gives a value one integer type, so that a helper is compiled once however it is called.
as_index = cast(Callable[[Any], int], np.intp)


def kernel[Function: Callable[..., Any]](function: Function, **options: object) -> Function:
    """Compile to serial code that releases the GIL.

    Numba's own thread layers kill a forked child or abort under threads, so `workers` supplies the threads.
    """
    compile_ = numba.njit
    try:
        return cast(Function, compile_(function, nogil=True, error_model="numpy", cache=True, **options))
    except RuntimeError:  # Neither the install nor the home folder can hold a cache.
        return cast(Function, compile_(function, nogil=True, error_model="numpy", **options))


def loose_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """A kernel whose sums may be taken in any order, so that they vectorise."""
    return kernel(function, fastmath={"reassoc", "contract"})


def helper[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that only kernels call. It allocates nothing, so it skips reference counting."""
    options = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(Function, numba.njit(function, error_model="numpy", **options))
