"""Child processes that do not outlive this one, however it ends."""

import os
import signal
import subprocess
import sys
from collections.abc import Generator, Mapping, Sequence
from contextlib import contextmanager, suppress
from threading import RLock
from typing import Any

from . import reaper

_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
"""The last is for Apple's Accelerate, which nothing can limit once it is loaded."""


def thread_limits(threads: int) -> dict[str, str]:
    """Return the environment variables that hold a new process's numerical libraries to so many threads."""
    return dict.fromkeys(_THREAD_VARIABLES, str(threads))


def _new_tag() -> int:
    """Return a tag. It is so large that, as a limit, it would bound nothing."""
    return 2**62 + int.from_bytes(os.urandom(7))


class _Reaper:
    """The process that, on Linux, ends what this one leaves behind. It starts with the first tag."""

    def __init__(self) -> None:
        self.lock = RLock()
        self.own_tag = _new_tag()
        self.blocks, self.limit = 0, reaper.UNLIMITED
        """How many blocks of `ending_with_this_process` are open, and the limit before the first."""
        self._pipe: int | None = None

    def tell(self, tag: int) -> None:
        """Have it end the processes of a tag, or forget a negative one."""
        with self.lock, suppress(OSError):
            if sys.platform == "linux":
                self._pipe = self._start() if self._pipe is None else self._pipe
                os.write(self._pipe, b"%d\n" % tag)

    @staticmethod
    def _start() -> int:
        # It carries no tag, or whoever ends this process would end the reaper before it has done its work.
        environment = {
            name: text for name, text in os.environ.items() if not name.startswith(reaper.VARIABLE)
        }
        reading, writing = os.pipe()
        try:
            pid = os.posix_spawn(
                sys.executable,
                [sys.executable, "-IS", reaper.__file__, str(os.getpid())],
                environment,
                file_actions=[(os.POSIX_SPAWN_DUP2, reading, 0)],
                setpgroup=0,
            )
        finally:
            os.close(reading)
        reaper.set_limit(pid, reaper.UNLIMITED)
        return writing

    def disown(self) -> None:
        """Start afresh in a forked child, whose end is not its parent's."""
        if self._pipe is not None:
            os.close(self._pipe)
        self.__init__()


_reaper = _Reaper()
if sys.platform != "win32":
    os.register_at_fork(after_in_child=_reaper.disown)


@contextmanager
def ending_with_this_process() -> Generator[None]:
    """Let no process that starts within the block outlive this one, on Linux, even if this one is killed."""
    tag = _reaper.own_tag
    with _reaper.lock:
        _reaper.blocks += 1
        if _reaper.blocks == 1:
            _reaper.tell(tag)
            _reaper.limit, os.environ[f"{reaper.VARIABLE}{tag}"] = reaper.set_limit(os.getpid(), tag), "1"
    try:
        yield
    finally:
        with _reaper.lock:
            if tag == _reaper.own_tag:  # A forked child has none of its parent's blocks.
                _reaper.blocks -= 1
                if not _reaper.blocks:
                    reaper.set_limit(os.getpid(), _reaper.limit)
                    os.environ.pop(f"{reaper.VARIABLE}{tag}", None)


class ProcessTree:
    """A child process and whatever it starts, however that detaches. `options` are those of `Popen`.

    On Linux, they also end when this process does, even if it is killed.
    """

    def __init__(self, arguments: Sequence[str], environment: Mapping[str, str], **options: Any) -> None:
        self._tag = _new_tag()
        self._variable = f"{reaper.VARIABLE}{self._tag}"
        _reaper.tell(self._tag)
        # It has a session of its own, since Ctrl-C is for the parent.
        self.root: subprocess.Popen[Any] = subprocess.Popen(
            arguments, env={**environment, self._variable: "1"}, start_new_session=True, **options
        )
        reaper.set_limit(self.root.pid, self._tag)

    def _signal_group(self, name: str) -> None:
        if sys.platform != "win32":
            with suppress(OSError):
                os.killpg(self.root.pid, signal.Signals[name])

    def terminate(self) -> None:
        """Ask the child's process group to end."""
        self._signal_group("SIGTERM")

    def kill(self) -> None:
        self._signal_group("SIGKILL")
        self.root.kill()
        if sys.platform == "linux":
            reaper.kill_tagged([self._tag])
            return
        import psutil

        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if self._variable in process.environ():
                    process.kill()

    def close(self, patience: float) -> None:
        """Give the child some seconds to exit, and then kill whatever is left."""
        with suppress(subprocess.TimeoutExpired):
            self.root.wait(patience)
        self.kill()
        self.root.wait()
        if self.root.stdin:
            with suppress(OSError):
                self.root.stdin.close()
        _reaper.tell(-self._tag)


def how_it_ended(code: int) -> str:
    """Return a process's return code as the rest of a sentence about that process."""
    if code >= 0:
        return f"exited with code {code}"
    name = next((known.name for known in signal.Signals if known == -code), f"signal {-code}")
    hint = ", as happens when memory runs out" if name == "SIGKILL" else ""
    return f"was killed by {name}{hint}"
