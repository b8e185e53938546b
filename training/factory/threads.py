"""Holds a run to its number of threads."""

import threading
from collections.abc import Generator
from contextlib import ExitStack, contextmanager

from threadpoolctl import threadpool_limits

_limits = ExitStack()
_limits_lock = threading.Lock()
_limiting: list[int] = []


@contextmanager
def limit_threads(threads: int, with_torch: bool, with_scipy: bool = True) -> Generator[None]:
    """Limit the threads of BLAS and torch while the context lasts.

    BLAS has one limit for the whole process, so it is put back only when the last run in the process ends.
    """
    if with_scipy:
        import scipy.linalg  # noqa: F401 (loads the compiled learner's BLAS, so that it can be limited)
    with ExitStack() as stack:
        if with_torch:
            import torch

            stack.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(threads)
        with _limits_lock:
            _limiting.append(threads)
            _limits.enter_context(threadpool_limits(threads, "blas"))
        try:
            yield
        finally:
            with _limits_lock:
                _limiting.remove(threads)
                threadpool_limits(_limiting[-1], "blas") if _limiting else _limits.close()
