"""Makes a program's independent calls on several cores, without ever spinning and without the GIL.

The helper threads sleep between jobs, and the caller takes back each job that its helper has not begun.
So beside other busy processes, the calls take about as long as they would on one thread.
"""

import ctypes
import threading
from collections.abc import Sequence
from contextlib import suppress
from contextvars import ContextVar
from functools import cache
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from .jit import intrinsic, lean_kernel
from .program import Call, Program, address_of

THREADS = ContextVar("threads", default=1)
"""How many threads the programs that are built now may use."""

# A helper's desk is a row of numbers. The first three point to Python's locks, which need no GIL.
_FREE, _OFFERED, _DONE, _JOB, _STATUS = range(5)
_NO_WAIT, _WAIT = 0, 1
_ACQUIRE = address_of(ctypes.pythonapi.PyThread_acquire_lock)
_RELEASE = address_of(ctypes.pythonapi.PyThread_release_lock)


def side_by_side(calls: Sequence[Call]) -> Call:
    """Return one call that makes all of these, none of which may touch what another writes."""
    return calls[0] if len(calls) == 1 else _SideBySide(calls)


class _SideBySide(Call):
    def __init__(self, calls: Sequence[Call]) -> None:
        self._programs = [Program([call]) for call in calls]
        jobs = np.array([address_of(program.run) for program in self._programs], np.int64)
        super().__init__(_share, jobs, _helpers(len(calls) - 1), _ACQUIRE, _RELEASE)


@cache
def _helpers(count: int) -> np.ndarray:
    """Start helper threads for the life of the process, and return their desks."""
    desks, new_lock = np.zeros((count, 5), np.int64), ctypes.pythonapi["PyThread_allocate_lock"]
    new_lock.restype = ctypes.c_int64
    acquire = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_int)(_ACQUIRE)
    for desk in desks:
        desk[:_JOB] = [new_lock() for _ in range(_JOB)]
        for lock in desk[[_OFFERED, _DONE]].tolist():
            acquire(lock, _NO_WAIT)
        serve = Program([Call(_serve, desk, _ACQUIRE, _RELEASE)])
        with suppress(RuntimeError):  # Where no thread may be started, the caller does every job.
            threading.Thread(target=serve, name="rlrun-helper", daemon=True).start()
    return desks


@intrinsic
def _call(typing: Any, address: Any, pointer: Any, flag: Any) -> Any:
    """Call the C function `int f(void *, int)` at an address. It may also take or return less."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = ir.FunctionType(ir.IntType(32), [ir.IntType(64), ir.IntType(32)])
        return builder.call(builder.inttoptr(values[0], kind.as_pointer()), values[1:])

    return types.int32(types.int64, types.int64, types.int32), generate


@lean_kernel
def _serve(desk: np.ndarray, acquire: int, release: int) -> int:
    while _call(acquire, desk[_OFFERED], _WAIT):
        desk[_STATUS] = _call(desk[_JOB], 0, 0)
        _call(release, desk[_DONE], 0)
    return 0


@lean_kernel
def _share(jobs: np.ndarray, desks: np.ndarray, acquire: int, release: int) -> int:
    """Offer each job but the last to a helper, unless another thread is using the helpers."""
    has_helpers = _call(acquire, desks[0, _FREE], _NO_WAIT)
    if has_helpers:
        for i in range(len(desks)):
            desks[i, _JOB] = jobs[i]
            _call(release, desks[i, _OFFERED], 0)
    failures = _call(jobs[-1], 0, 0)
    for i in range(len(desks)):
        if not has_helpers or _call(acquire, desks[i, _OFFERED], _NO_WAIT):
            failures += _call(jobs[i], 0, 0)
        else:
            _call(acquire, desks[i, _DONE], _WAIT)
            failures += desks[i, _STATUS]
    if has_helpers:
        _call(release, desks[0, _FREE], 0)
    if failures:
        raise RuntimeError
    return 0
