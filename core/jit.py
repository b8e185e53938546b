"""The decorators that compile kernels with numba."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

from numba import extending, njit
from numba.core.caching import FunctionCache
from numba.core.cpu import CPUTargetOptions
from numba.core.runtime.nrt import rtsys

Function = TypeVar("Function", bound=Callable[..., Any])

_NO_REFERENCE_COUNTS = {"_nrt": False} if hasattr(CPUTargetOptions, "_nrt") else {}
"""numba's option that turns reference counting off. It is not public, so a later version may lack it."""


def kernel(function: Function) -> Function:
    """Compile with numba, and cache the result on disk.

    Kernels that call each other must share a file, because the cache does not notice a change in another.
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
    return cast(Any, extending.intrinsic(prefer_literal=True))(define)


class _Cache(FunctionCache):
    """numba's cache, without its loading of the whole compiler and of SciPy, which only compiling needs.

    That would take a quarter of a run's start-up.
    """

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)  # Compiled code calls numba's runtime.
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)


def _compiled(function: Function, **options: Any) -> Function:
    compiled: Any = njit(error_model="numpy", **options)(function)
    with suppress(RuntimeError):  # numba found no folder that it may write to
        compiled._cache = _Cache(function)
    return compiled
