"""Frees the memory of earlier runs in a process that trains one after another.

A run's parts refer to each other, so only the collector of cycles frees its buffer. Python starts it by the
number of new objects and not by their size, so a sweep's worker would keep the buffers of many runs.
"""

import gc

from .machine import used_memory

_WORTH_COLLECTING = 50_000_000
"""The growth in bytes that repays a collection, which can take as long as a small run."""

_least_used: int | None = None


def free_earlier_runs() -> None:
    """Collect the garbage if the process has grown well beyond its least size since the last collection."""
    global _least_used
    used = used_memory()
    if _least_used is None or used < _least_used:
        _least_used = used
    elif used > _least_used + _WORTH_COLLECTING:
        gc.collect()
        _least_used = used_memory()
