"""The one way that kernels are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit
from numba.core.cpu import CPUTargetOptions

Function = TypeVar("Function", bound=Callable[..., Any])

_UNCOUNTED = {"_nrt": False} if hasattr(CPUTargetOptions, "_nrt") else {}
"""The option is not a public one, so a later numba may lack it."""


def kernel(function: Function) -> Function:
    """Compile with numba, and cache the result on disk.

    Kernels that call each other must share a file, because the cache does not notice a change in another.
    There is no fast-math: it would let cached and freshly compiled code round differently.
    """
    return _compiled(function)


def lean_kernel(function: Function) -> Function:
    """A `kernel` that makes and returns no array, and calls only its like.

    It needs no reference counts, which for a short kernel cost as much as its work.
    """
    return _compiled(function, **_UNCOUNTED)


def _compiled(function: Function, **options: Any) -> Function:
    try:
        return cast(Function, njit(cache=True, error_model="numpy", **options)(function))
    except RuntimeError:  # numba found no folder that it may write to
        return cast(Function, njit(error_model="numpy", **options)(function))
