"""Threads that share their work without spinning, and whose results do not depend on who does it."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import product
from types import SimpleNamespace

import numpy as np
import pytest
from run_kit import assert_same_run, small_run, stopped_run
from threadpoolctl import threadpool_info

from rlrun.agents.learners.compiled import matmul
from rlrun.core.kernels import blas, parallel
from rlrun.core.kernels.jit import lean_kernel
from rlrun.core.kernels.program import Call, Program
from rlrun.core.system import openmp
from rlrun.engine.factory.threads import limit_threads
from rlrun.training import resume


def operands(rows, depth, columns, orders="CC"):
    rng = np.random.default_rng(0)
    a, b = (rng.standard_normal(shape, np.float32) for shape in ((rows, depth), (depth, columns)))
    return a.copy(orders[0]), b.copy(orders[1]), np.full((rows, columns), np.nan, np.float32)


@pytest.mark.parametrize("threads", [1, 3])
def test_a_product_in_blocks_is_the_product(threads):
    shapes = [(70, 9, 5), (5, 9, 70), (1, 40, 50), (50, 40, 1), (40, 1, 33), (1, 7, 1)]
    for shape, orders in product(shapes, ["CC", "CF", "FC", "FF"]):
        a, b, out = operands(*shape, orders)
        with limit_threads(threads, with_torch=False):
            Program([blas.product(a, b, out)])()
        np.testing.assert_allclose(out, a.astype(float) @ b, atol=1e-5, err_msg=f"{shape} {orders}")


def test_a_product_is_the_same_whether_the_helpers_are_free_taken_or_missing(monkeypatch):
    def products(times):
        a, b, out = operands(96, 200, 130)
        with limit_threads(3, with_torch=False):
            program, found = Program([blas.product(a, b, out)]), set()
            for _ in range(times):
                out[:] = np.nan
                program()
                found.add(out.tobytes())
        return found

    alone = products(1)
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(products, [100] * 3)) == [alone] * 3
    monkeypatch.setattr(parallel, "_helpers", parallel._helpers.__wrapped__)
    monkeypatch.setattr(threading.Thread, "start", lambda thread: None)
    assert products(2) == alone


@lean_kernel
def require(condition):
    if not condition:
        raise ValueError
    return 0


@pytest.mark.parametrize("failing", [0, 1])
def test_a_failure_in_any_job_fails_the_program(failing):
    with pytest.raises(RuntimeError, match="kernel failed"):
        Program([parallel.side_by_side([Call(require, job != failing) for job in range(2)])])()


def test_the_spinning_threads_of_blas_are_off_during_a_run_and_back_after_it():
    def spinning():
        return [
            each["num_threads"] for each in threadpool_info() if each.get("threading_layer") == "pthreads"
        ]

    import scipy.linalg  # noqa: F401

    before = spinning()
    with limit_threads(2, with_torch=True):
        assert set(spinning()) <= {1}
    assert spinning() == before


def test_threads_sleep_from_the_first_busy_period_until_five_are_calm(monkeypatch):
    free = [2, 1.9, 1.1, 2, 2, 1.5, 2, 2, 2, 2, 2, 2, 1, 1]
    asleep, seen, loads = [], [], iter(free)

    @contextmanager
    def team(libraries):
        asleep.append(True)
        yield
        asleep.pop()

    def wait(seconds):
        seen.append(int(bool(asleep)))
        return len(seen) > len(free)

    monkeypatch.setattr(openmp, "_sleeping_team", team)
    monkeypatch.setattr(openmp, "_Load", lambda: SimpleNamespace(free_cores=lambda: next(loads)))
    openmp._watch([], 2, SimpleNamespace(wait=wait))
    assert seen[:15] == [0, 0, 0, 1, 1, 1, 1, 1, 1, 1, 1, 0, 0, 1, 1] and not asleep


def test_free_cores_are_the_idle_ones_and_the_processs_own(monkeypatch):
    now = SimpleNamespace(seconds=0.0)
    rates = [0.25, 0.0, 1.0]  # The process may not use the third core.
    clocks = SimpleNamespace(monotonic=lambda: now.seconds, process_time=lambda: 1.25 * now.seconds)
    monkeypatch.setattr(openmp, "time", clocks)
    monkeypatch.setattr("os.sched_getaffinity", lambda pid: {0, 1}, raising=False)
    monkeypatch.setattr(
        "psutil.cpu_times", lambda percpu: [SimpleNamespace(idle=r * now.seconds, iowait=0) for r in rates]
    )
    load = openmp._Load()
    for now.seconds in (2.0, 6.0):
        assert load.free_cores() == 1.5


@pytest.mark.slow
def test_a_run_whose_products_are_shared_resumes_exactly(tmp_path, monkeypatch):
    monkeypatch.setattr(matmul, "LARGE", 2**12)
    shared = ["agent.network.hidden=[48,48]", "train.threads=2", "train.steps=100"]
    whole = small_run(tmp_path / "whole", *shared).run_dir
    stopped_run(tmp_path / "broken", 70, *shared)
    assert_same_run(resume(tmp_path / "broken").run_dir, whole)


@pytest.mark.slow
@pytest.mark.parametrize(("stride", "padding"), [(1, 1), (2, 0)])
def test_a_narrow_convolution_has_torchs_own_gradients_and_gives_its_threads_back(stride, padding):
    import torch

    from rlrun.agents.networks import narrow

    draws = torch.Generator().manual_seed(0)
    given = [
        torch.randn(*shape, generator=draws).requires_grad_() for shape in [(5, 3, 9, 9), (8, 3, 3, 3), (8,)]
    ]
    with limit_threads(2, with_torch=True):
        ours, plain = (each(*given, stride, padding) for each in (narrow.conv2d, torch.nn.functional.conv2d))
        gradients = [torch.autograd.grad(each.square().sum(), given) for each in (ours, plain)]
        assert "Narrow" in ours.grad_fn.name() and torch.get_num_threads() == 2
    torch.testing.assert_close(*gradients, rtol=1e-4, atol=1e-3)
