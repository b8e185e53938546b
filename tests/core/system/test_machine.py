"""The limits of containers and Slurm jobs, on a pretended host of 64 cores and 512 GB."""

import os
from threading import Event
from types import SimpleNamespace

import psutil
import pytest
from run_kit import small_run, write_config

from rlrun.core.errors import ConfigError
from rlrun.core.system import machine
from rlrun.experiments.sweeps.grid import Grid
from rlrun.experiments.sweeps.plan import job_count, plan_sweep
from rlrun.training import check

GB = 10**9
V1 = "7:pids:/{0}\n4:cpu,cpuacct:/{0}\n2:memory:/{0}\n0::/{0}\n"


@pytest.fixture
def host(tmp_path, monkeypatch):
    def limited(membership="", files=None, **variables):
        for name, text in {"membership": membership, **(files or {})}.items():
            (tmp_path / "cgroup" / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "cgroup" / name).write_text(f"{text}\n" if name != "membership" else text)
        for name, value in variables.items():
            monkeypatch.setenv(f"SLURM_{name}", str(value))
        return machine.cores(), machine.memory()

    for name in [name for name in os.environ if name.startswith("SLURM_")]:
        monkeypatch.delenv(name)
    monkeypatch.setattr(machine, "_MOUNT", tmp_path / "cgroup")
    monkeypatch.setattr(machine, "_MEMBERSHIP", tmp_path / "cgroup" / "membership")
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: range(128), raising=False)
    monkeypatch.setattr(psutil, "cpu_count", lambda logical=True: 128 if logical else 64)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=512 * GB))
    return limited


CGROUPS = {
    "no limit": ("0::/\n", {"cpu.max": "max 100000", "memory.max": "max"}, (64, 512 * GB)),
    "a container": ("0::/\n", {"cpu.max": "400000 100000", "memory.max": 8 * GB}, (4, 8 * GB)),
    "part of a core": ("0::/\n", {"cpu.max": "50000 100000"}, (1, 512 * GB)),
    "more than the host has": ("0::/\n", {"cpu.max": "900 1", "memory.max": 900 * GB}, (64, 512 * GB)),
    "a job above its step": (
        "0::/slurm/job_7/step_0\n",
        {
            "slurm/job_7/step_0/memory.max": "max",
            "slurm/job_7/step_0/cpu.max": "250000 100000",
            "slurm/job_7/memory.max": 3 * GB,
            "slurm/job_8/memory.max": 1 * GB,
            "slurm/memory.max": 400 * GB,
        },
        (2, 3 * GB),
    ),
    "version 1, mounted at the container's group": (
        V1.format("docker/abc"),
        {
            "cpu/cpu.cfs_quota_us": 150_000,
            "cpu/cpu.cfs_period_us": 50_000,
            "memory/memory.limit_in_bytes": GB,
        },
        (3, GB),
    ),
    "version 1, with no limit": (
        V1.format("user"),
        {
            "cpu/user/cpu.cfs_quota_us": -1,
            "cpu/user/cpu.cfs_period_us": 100_000,
            "memory/user/memory.limit_in_bytes": 9223372036854771712,
        },
        (64, 512 * GB),
    ),
    "files that make no sense": ("what\n", {"memory.max": "?"}, (64, 512 * GB)),
}


@pytest.mark.parametrize(("membership", "files", "expected"), CGROUPS.values(), ids=CGROUPS)
def test_the_tightest_cgroup_counts(host, membership, files, expected):
    assert host(membership, files) == expected


def test_a_system_without_cgroups_has_the_whole_host(host):
    assert (machine.cores(), machine.memory()) == (64, 512 * GB)


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({"CPUS_PER_TASK": 2, "CPUS_ON_NODE": 8, "MEM_PER_NODE": 4096}, (2, 2**32)),
        ({"CPUS_ON_NODE": 8, "MEM_PER_CPU": 1024}, (8, 2**33)),
        ({"CPUS_PER_TASK": "", "MEM_PER_NODE": 0}, (64, 512 * GB)),
    ],
)
def test_slurm_counts_where_it_sets_no_cgroup(host, variables, expected):
    assert host(**variables) == expected


def test_threads_the_refusal_and_a_sweep_all_keep_to_the_limits(host, tmp_path):
    host("0::/\n", {"cpu.max": "300000 100000", "memory.max": GB})
    large = ["agent.network.hidden=[512,512]", "train.batch_size=64", "train.threads=auto"]
    assert check(write_config(tmp_path), large).config["train"]["threads"] == 3
    with pytest.raises(ConfigError, match=r"buffer\.capacity: .* has 1\.0 GB"):
        small_run(tmp_path / "run", "buffer.capacity=1e8")
    manifest = plan_sweep(write_config(tmp_path), Grid.parse([], 10, False), None, False, Event()).manifest
    assert job_count(manifest, None, 10) == 2  # A worker takes 400 MB.
    host("0::/\n", {"memory.max": 8 * GB})
    assert job_count(manifest, None, 10) == 3


@pytest.mark.parametrize(("limit", "available", "free"), [(8, 100, 6), (8, 2, 3), (1, 100, 0)])
def test_free_memory_is_what_both_the_limit_and_the_host_leave(host, monkeypatch, limit, available, free):
    host("0::/\n", {"memory.max": limit * GB})
    used, whole = SimpleNamespace(rss=5 * GB, shared=3 * GB), SimpleNamespace(total=512 * GB)
    whole.available = available * GB
    monkeypatch.setattr(psutil.Process, "memory_info", lambda process: used)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: whole)
    monkeypatch.setattr(psutil, "swap_memory", lambda: SimpleNamespace(free=GB))
    assert machine.free_memory() == free * GB
