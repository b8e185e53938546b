"""Measures the memory that a copy of a task takes, and that a worker process takes for the task."""

import gc
import tracemalloc
from collections.abc import Callable
from contextlib import closing

from ...core.protocols import Envs
from ...core.spaces.interface import Interface
from ...core.system.machine import used_memory
from ...core.usercode.code import UserCode
from .envs import make_copies
from .section import GymEnv


def measure_task(config: GymEnv, code: UserCode, interface: Interface) -> list[int]:
    """Return a Gymnasium task's `copy_bytes` and `process_bytes`, in the process where the task runs."""
    process_bytes = 0
    if config.workers:  # This is a new process. Its first copy also pays for imports.
        with closing(make_copies(config, code, interface, [0], training=False)) as envs:
            envs.reset(0, 0)
            process_bytes = used_memory()
        if config.count <= config.workers:  # The simulator may not start twice in a process.
            return [0, process_bytes]
    copy_bytes = bytes_of_a_copy(lambda: make_copies(config, code, interface, [0], training=False))
    return [copy_bytes, max(process_bytes - copy_bytes, 0)]


def bytes_of_a_copy(make: Callable[[], Envs]) -> int:
    """Measure what closing a copy frees, which leaves out what copies share.

    Python's count misses native libraries, and the system's misses what the allocator keeps for reuse.
    """
    was_tracing = tracemalloc.is_tracing()
    was_frozen = gc.get_freeze_count() > 0
    gc.freeze()  # The collections then search only the copy's objects, and not all of torch's.
    tracemalloc.start()
    try:
        with closing(make()) as envs:
            envs.reset(0, 0)
            gc.collect()
            traced, resident = tracemalloc.get_traced_memory()[0], used_memory()
        del envs
        gc.collect()
        freed = resident - used_memory()
        # The system takes memory back in steps of up to a few megabytes, whoever had used it.
        return max(traced - tracemalloc.get_traced_memory()[0], freed if freed > 4 * 2**20 else 0, 0)
    finally:
        if not was_frozen:
            gc.unfreeze()
        if not was_tracing:
            tracemalloc.stop()
