"""The decorators that compile kernels with numba."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import extending, njit
from numba.core.cpu import CPUTargetOptions

from .cache import KernelCache, note_source

Function = TypeVar("Function", bound=Callable[..., Any])

_NO_REFERENCE_COUNTS = {"_nrt": False} if hasattr(CPUTargetOptions, "_nrt") else {}
"""numba's option that turns reference counting off. It is not public, so a later version may lack it."""


def kernel(function: Function) -> Function:
    """Compile with numba, and cache the result on disk.

    There is no fast-math: it would let cached and freshly compiled code round differently.
    """
    return _compiled(function)


def lean_kernel(function: Function) -> Function:
    """Compile like `kernel`, but without reference counting, which can double a short kernel's time.

    The function must not create or return an array, and may call only other lean kernels.
    """
    return _compiled(function, **_NO_REFERENCE_COUNTS)


def intrinsic(define: Callable[..., Any]) -> Callable[..., Any]:
    """Define an operation for kernels by the instructions that it emits, as numba's `intrinsic` does."""
    note_source(define)
    return cast(Any, extending.intrinsic(prefer_literal=True))(define)


def _compiled(function: Function, **options: Any) -> Function:
    options["error_model"] = "numpy"
    compiled: Any = njit(**options)(function)
    compiled._cache = KernelCache(function, options)
    return compiled
