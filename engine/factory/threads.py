"""Holds a run to its number of threads."""

import threading
from collections.abc import Generator
from contextlib import ExitStack, contextmanager

from threadpoolctl import ThreadpoolController

from ...core.kernels.parallel import THREADS
from ...core.system.openmp import yielding_to_others

_limits = ExitStack()
_limits_lock = threading.Lock()
_limiting: list[int] = []


@contextmanager
def limit_threads(threads: int, with_torch: bool, with_scipy: bool = True) -> Generator[None]:
    """Give torch and the compiled learner this many threads while the context lasts.

    BLAS has one limit for the whole process, so it is put back only when the last run in the process ends.
    """
    if with_scipy:
        import scipy.linalg  # noqa: F401 (loads the compiled learner's BLAS, so that it can be limited)
    with ExitStack() as stack:
        stack.callback(THREADS.set, THREADS.get())
        THREADS.set(threads)
        if with_torch:
            import torch

            stack.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(threads)
            stack.enter_context(yielding_to_others(threads))
        for_torch = threads if with_torch else 1
        with _limits_lock:
            _limiting.append(for_torch)
            _limit_blas(for_torch)
        try:
            yield
        finally:
            with _limits_lock:
                _limiting.remove(for_torch)
                _limit_blas(_limiting[-1]) if _limiting else _limits.close()


def _limit_blas(for_torch: int) -> None:
    """Hold BLAS to one thread, as `core/kernels/blas.py` explains, unless it is torch's, on OpenMP."""
    controller = ThreadpoolController()
    for library in controller.select(user_api="blas").info():
        threads = 1 if library.get("threading_layer") == "pthreads" else for_torch
        if library["num_threads"] != threads:
            _limits.enter_context(controller.select(filepath=library["filepath"]).limit(limits=threads))
