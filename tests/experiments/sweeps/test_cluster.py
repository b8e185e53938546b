"""With a real scheduler and real worker processes, which listen on 127.0.0.1 alone."""

import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from threading import Event

import psutil
import pytest
from distributed import LocalCluster
from run_kit import assert_same_run, record, rl, write_config
from search_kit import BOWL, table, write_search
from sweep_kit import Traps, is_gone, started, wait_until

from rlrun.core.errors import InputError
from rlrun.core.system import cluster as cluster_module
from rlrun.experiments import resume_sweep, sweep

WORKER = """
import asyncio, sys
from distributed import Worker

async def main():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "dashboard": False}
    async with Worker(sys.argv[1], nthreads=int(sys.argv[2]), local_directory=".", **options) as worker:
        await worker.finished()

asyncio.run(main())
"""


class Dask:
    def __init__(self, stack, folder):
        self.stack, self.folder, self.workers = stack, folder, {}
        options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_port": 0}
        self.cluster = stack.enter_context(
            LocalCluster(n_workers=0, scheduler_kwargs={"dashboard": False}, **options)
        )
        self.address = self.cluster.scheduler_address

    def add_workers(self, *threads):
        for count in threads:
            command = [sys.executable, "-c", WORKER, self.address, str(count)]
            worker = self.stack.enter_context(subprocess.Popen(command, cwd=self.folder))
            self.stack.callback(worker.kill)
            self.workers[worker.pid] = worker
        wait_until(lambda: len(self.cluster.scheduler.workers) == len(self.workers))
        processes = [psutil.Process(), *map(psutil.Process, self.workers)]
        sockets = [each for process in processes for each in process.net_connections()]
        assert {each.laddr.ip for each in sockets if each.status == "LISTEN"} == {"127.0.0.1"}


@pytest.fixture
def dask(tmp_path_factory):
    with ExitStack() as stack:
        yield Dask(stack, tmp_path_factory.mktemp("workers"))


@pytest.mark.slow
def test_a_run_whose_worker_is_killed_continues_from_its_checkpoint(dask, tmp_path, unbroken):
    """With no failure allowed, this is the death after which Dask itself gives up."""
    dask.cluster.scheduler.allowed_failures = 0
    dask.add_workers(1, 1)
    traps, out, stop = Traps(tmp_path), tmp_path / "out", Event()
    arguments = write_config(tmp_path), [traps.grid("crawl")], out
    with ThreadPoolExecutor() as threads:
        try:
            result = threads.submit(sweep, *arguments, seeds=2, cluster=dask.address, stop=stop)
            victim = traps.wait_for(2)[0]
            logs = {path: path.read_bytes()[:500] for path in out.rglob("metrics.jsonl")}
            dask.workers[victim.ppid()].kill()
            wait_until(lambda: is_gone(victim))
            traps.disarm()
            result = result.result(120)
        finally:
            stop.set()
    assert result.failed == []
    # A run that had started again would have logged other times.
    assert [path.read_bytes()[:500] == start for path, start in logs.items()] == [True, True]
    assert_same_run(out / "seed=0", unbroken())
    assert_same_run(out / "seed=1", unbroken("seed=1"))


@pytest.mark.slow
def test_runs_in_the_threads_of_one_worker_stop_with_their_sweep(dask, tmp_path, unbroken):
    dask.add_workers(2)
    traps, out = Traps(tmp_path), tmp_path / "out"
    arguments = [write_config(tmp_path), traps.grid("crawl"), "train.threads=1,2", "--out", out]
    runs = [out / f"train.threads={threads}/seed=0" for threads in (1, 2)]
    with started("sweep", *arguments, "--cluster", dask.address) as process:
        traps.wait_for(2)  # Each has a process, and so limits on threads, of its own.
        process.send_signal(signal.SIGINT)
        assert process.wait() == 130
    assert all(record(run)["status"] == "interrupted" and record(run)["steps"] >= 130 for run in runs)

    traps.disarm()
    assert resume_sweep(out, cluster=dask.address).failed == []
    assert_same_run(runs[0], unbroken())
    assert_same_run(runs[1], unbroken("train.threads=2"))


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
def test_workers_without_the_storage_are_found_before_anything_is_written(dask, tmp_path, monkeypatch):
    dask.add_workers(1)
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=r"1 of 1 workers.*under the same path"):
        sweep(write_config(tmp_path), [], "/proc/self/cwd/out", cluster=dask.address)  # Differs by process.
    assert [path.name for path in tmp_path.iterdir()] == ["small.yaml"]


def test_a_bad_address_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(cluster_module, "_CONNECT_SECONDS", 0.2)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for address in (f"tcp://127.0.0.1:{closed.getsockname()[1]}", "nothing://127.0.0.1", ""):
            with pytest.raises(InputError, match="Give the address"):
                sweep(write_config(tmp_path), [], tmp_path / "out", cluster=address)
    assert not (tmp_path / "out").exists()


@pytest.mark.slow
def test_a_searchs_trials_run_on_the_workers_and_a_crash_fails_one(dask, tmp_path):
    dask.add_workers(2)
    body = f"""if params['x'] == 0.5: os._exit(3)
    print(os.getppid(), file=CALLS.with_name('parents').open('a'), flush=True)
    {BOWL}"""
    done = rl(
        "train", write_search(tmp_path, body, count=2), "--cluster", dask.address, "--out", tmp_path / "run"
    )
    assert done.returncode == 0, done.stderr
    assert [row["error"] for row in table(tmp_path / "run") if row["error"]] == [
        "its process exited with code 3"
    ]
    assert set(map(int, (tmp_path / "parents").read_text().split())) == set(dask.workers)
