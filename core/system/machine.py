"""The cores and the memory that this process may use.

In a container or a Slurm job, psutil reports the whole host. The limits that count are in the files of
the process's control groups (cgroups), or in Slurm's variables where the cluster does not enforce them.
"""

import os
from contextlib import suppress
from pathlib import Path, PurePosixPath

import psutil

_MEMBERSHIP = Path("/proc/self/cgroup")
_MOUNT = Path("/sys/fs/cgroup")


def cores() -> int:
    """Return how many physical cores this process can keep busy. It is at least 1."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    limits = [allowed, psutil.cpu_count(logical=False), _slurm_cpus()]
    for group in _cgroups("cpu"):
        quota = _numbers(group / "cpu.max")  # Version 2 has the quota and its period in one file.
        quota = quota or _numbers(group / "cpu.cfs_quota_us") + _numbers(group / "cpu.cfs_period_us")
        if len(quota) == 2:
            limits.append(max(quota[0] // quota[1], 1))  # Rounded down, since throttled threads stall.
    return min(filter(None, limits))


def memory() -> int:
    """Return how many bytes of memory this process and its children may use, whatever is in use now."""
    megabytes = _variable("SLURM_MEM_PER_NODE")
    megabytes = megabytes or _variable("SLURM_MEM_PER_CPU") * _variable("SLURM_CPUS_ON_NODE")
    limits = [psutil.virtual_memory().total, megabytes * 2**20]
    for group in _cgroups("memory"):
        limits += _numbers(group / "memory.max") + _numbers(group / "memory.limit_in_bytes")
    return min(filter(None, limits))


def used_memory() -> int:
    """Return how many bytes this process has taken for itself."""
    used = psutil.Process().memory_info()
    return used.rss - getattr(used, "shared", 0)  # Linux counts mapped files, whose pages it can take back.


def free_memory() -> int:
    """Return how many more bytes this process can take now, before the system would end it."""
    unused = psutil.virtual_memory().available + psutil.swap_memory().free
    return max(min(memory() - used_memory(), unused), 0)


def _slurm_cpus() -> int:
    return _variable("SLURM_CPUS_PER_TASK") or _variable("SLURM_CPUS_ON_NODE")


def _variable(name: str) -> int:
    """Return an environment variable as a whole number, or 0 if it is none."""
    value = os.environ.get(name, "")
    return int(value) if value.isdecimal() else 0


def _cgroups(controller: str) -> list[Path]:
    """Return the folders of this process's cgroup and of all above it, since the limit of each applies.

    A container mounts its own group as the root, so some of these folders may not exist.
    """
    folders: list[Path] = []
    with suppress(OSError, ValueError):
        for line in _MEMBERSHIP.read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers or controller in controllers.split(","):  # Version 2 names no controller.
                root = _MOUNT / controller if controllers else _MOUNT
                group = PurePosixPath(path.lstrip("/"))
                folders += [root / folder for folder in (group, *group.parents)]
    return folders


def _numbers(path: Path) -> list[int]:
    """Return the positive numbers in a cgroup file. "max" and -1, which mean no limit, are left out."""
    with suppress(OSError):
        return [int(word) for word in path.read_text().split() if word.isdecimal() and int(word)]
    return []
