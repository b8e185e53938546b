"""Child processes that do not outlive this one, however it ends."""

import json
import os
import signal
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from typing import NoReturn

# The server moves its pipes off stdin and stdout before it imports anything that might read or print.
_SERVER = """
import json, os, sys
pipes = os.dup(0), os.dup(1)
os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
os.dup2(2, 1)
sys.stdout = sys.stderr
sys.path[:] = json.loads(sys.argv.pop())
from {module} import serve
serve(*pipes)
"""


class KillWithParent:
    """Has Linux kill a child's process group when this process ends. Elsewhere it does nothing.

    The child inherits the reading end of a pipe, and need only leave it open. When the writing end closes,
    the system sends SIGKILL to the group.
    """

    def __init__(self) -> None:
        self._ends = os.pipe() if sys.platform == "linux" else ()
        self.fds = self._ends[:1]
        """The descriptors that the child must inherit, through `Popen`'s `pass_fds`."""

    def tie(self, group: int) -> None:
        """Choose the process group to kill, or none with 0."""
        if sys.platform == "linux":
            import fcntl

            with suppress(OSError):
                fcntl.fcntl(self._ends[0], fcntl.F_SETOWN, -group)
                fcntl.fcntl(self._ends[0], fcntl.F_SETSIG, signal.SIGKILL)
                fcntl.fcntl(self._ends[0], fcntl.F_SETFL, os.O_ASYNC)

    def close(self) -> None:
        for end in reversed(self._ends):
            os.close(end)


def start_server(
    module: str, lifeline: KillWithParent, environment: Mapping[str, str] | None = None
) -> subprocess.Popen[bytes]:
    """Start a Python process that calls `serve(orders, answers)` of a module, with its pipes' descriptors."""
    process = subprocess.Popen(
        [sys.executable, "-P", "-c", _SERVER.format(module=module), json.dumps(list(map(str, sys.path)))],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=environment,
        pass_fds=lifeline.fds,
        start_new_session=True,  # Ctrl-C is for the parent.
    )
    # It also ends itself when its stdin closes, but cannot while a simulator's C code holds the GIL.
    lifeline.tie(process.pid)
    return process


def kill_group(server: subprocess.Popen[bytes]) -> None:
    """Kill a server, and whatever an environment in it has started."""
    if sys.platform == "win32":
        server.kill()
    else:
        with suppress(OSError):
            os.killpg(server.pid, signal.SIGKILL)


def end_own_group() -> NoReturn:
    """End a server at once, and whatever an environment in it has started."""
    if sys.platform != "win32":
        os.killpg(0, signal.SIGKILL)
    os._exit(1)


def how_it_ended(code: int) -> str:
    """Return a process's return code as the rest of a sentence about that process."""
    if code >= 0:
        return f"exited with code {code}"
    name = next((known.name for known in signal.Signals if known == -code), f"signal {-code}")
    return f"was killed by {name}{', as happens when memory runs out' * (name == 'SIGKILL')}"
