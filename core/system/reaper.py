"""Finds and ends the processes that carry a tag, on Linux. As a script, it does so once its parent has ended.

A process inherits a tag from the one that starts it, in two ways. One is an environment variable. The other,
which also reaches a fork and a process with a cleared environment, is the value of a resource limit that
Linux has not enforced since version 2.4.25. A session or a process group of its own sheds neither.

The script runs without site-packages, so this module imports the standard library alone.
"""

import os
import select
import signal
import sys
import time
from collections.abc import Collection
from contextlib import suppress

VARIABLE = "RLRUN_TAG_"
"""The start of the name of a tag's environment variable."""
UNLIMITED = -1

_RLIMIT_LOCKS = 10
_GRACE_SECONDS = 1.0
_POLL_SECONDS = 0.5


def set_limit(pid: int, value: int) -> int:
    """Give a process a tag as its limit, where the system allows that. Returns the limit that it had."""
    if sys.platform == "linux":
        import resource

        with suppress(OSError, ValueError):
            return resource.prlimit(pid, _RLIMIT_LOCKS, (value, resource.prlimit(pid, _RLIMIT_LOCKS)[1]))[0]
    return UNLIMITED


def _carries(pid: int, tags: Collection[int]) -> bool:
    assert sys.platform == "linux"
    import resource

    with suppress(OSError), open(f"/proc/{pid}/environ", "rb") as file:  # noqa: PTH123 (slow to import)
        variables = file.read()
        is_named = any(f"{VARIABLE}{tag}=".encode() in variables for tag in tags)
        return is_named or resource.prlimit(pid, _RLIMIT_LOCKS)[0] in tags
    return False


def _tagged(tags: Collection[int]) -> set[int]:
    pids = (int(name) for name in os.listdir("/proc") if name.isdecimal())  # noqa: PTH208 (slow to import)
    return {pid for pid in pids if _carries(pid, tags)} - {os.getpid()}


def _send(number: int, pids: Collection[int]) -> None:
    for pid in pids:
        with suppress(OSError):
            os.kill(pid, number)


def kill_tagged(tags: Collection[int]) -> None:
    """Kill every process with one of the tags, and any that these start meanwhile."""
    killed: set[int] = set()
    while found := _tagged(tags) - killed:
        _send(signal.SIGKILL, found)
        killed |= found


def _outlive(parent: int) -> None:
    """Read tags from stdin, negative ones to forget, and end the processes that the parent leaves."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):  # A batch system signals every process.
        signal.signal(number, signal.SIG_IGN)
    tags: set[int] = set()
    with open(0, "rb", buffering=0) as orders:
        while True:
            if select.select([orders], [], [], _POLL_SECONDS)[0]:
                if not (line := orders.readline()):
                    break
                if (tag := int(line)) > 0:
                    tags.add(tag)
                else:
                    tags.discard(-tag)
            elif os.getppid() != parent:  # A fork by compiled code keeps the pipe open.
                break
    deadline = time.monotonic() + _GRACE_SECONDS
    _send(signal.SIGTERM, left := _tagged(tags))
    while (left := {pid for pid in left if _carries(pid, tags)}) and time.monotonic() < deadline:
        time.sleep(0.02)
    kill_tagged(tags)


if __name__ == "__main__":
    _outlive(int(sys.argv[1]))
