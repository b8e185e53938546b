"""The signals that ask a run to stop, and the deadline by which a process that hangs ends all the same."""

import os
import signal
import subprocess
import sys
from collections.abc import Generator
from contextlib import contextmanager, suppress
from threading import Event

from ..errors import InputError

STOP_SECONDS = 20.0
"""How long a step may go on after SIGTERM. Slurm and Kubernetes kill a job 30 seconds after that signal."""
SAVE_SECONDS = 600.0
"""How long the checkpoint and closing the environments may then take."""
LEAVE_SECONDS = 3.0
"""How long a process that was told to exit at once is given before it is killed."""

_HEARD = 255
"""The byte, among the numbers of signals, which tells the watchdog that the run is stopping."""

# Python runs no handler while compiled code hangs, and no thread if that code holds the GIL. So another
# process keeps the time. It reads the number of each signal from the pipe of `signal.set_wakeup_fd`.
_WATCHDOG = f"""
import os, select, signal, sys, time
parent, (stop, save, leave) = int(sys.argv[1]), map(float, sys.argv[2:])
for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
    signal.signal(number, signal.SIG_IGN)
deadline, asked, heard, leaving = None, False, False, False
while os.getppid() == parent:
    if select.select([0], [], [], 0.1 if deadline else None)[0]:
        number = (os.read(0, 1) or sys.exit())[0]
        if number == signal.SIGINT and asked and not leaving:
            deadline, leaving = time.monotonic() + leave, True
        elif number in (signal.SIGTERM, signal.SIGHUP) and not deadline:
            deadline = time.monotonic() + (save if heard else stop)
        elif number == {_HEARD} and not leaving:
            deadline, heard = deadline and time.monotonic() + save, True
        asked |= number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    elif deadline and time.monotonic() > deadline:
        os.kill(parent, signal.SIGKILL if leaving else signal.SIGINT)
        if leaving:
            sys.exit("Killed the run, which did not answer. Any earlier checkpoint is whole.")
        deadline, leaving = time.monotonic() + leave, True
"""


def stop_signals() -> list[signal.Signals]:
    """List the signals that stop a run. Under `nohup`, SIGHUP is not among them."""
    hangup = getattr(signal, "SIGHUP", None)
    is_heeded = hangup is not None and signal.getsignal(hangup) != signal.SIG_IGN
    return [signal.SIGINT, signal.SIGTERM, *([hangup] if hangup and is_heeded else [])]


def stop_seconds() -> float:
    text = os.environ.get("RLRUN_STOP_SECONDS") or STOP_SECONDS
    with suppress(ValueError):
        if float(text) > 0:
            return float(text)
    raise InputError(f"RLRUN_STOP_SECONDS must be a number of seconds above 0, not {text!r}.")


class _Stop(Event):
    """An event that tells the watchdog once the run has seen it set, and so is not hanging in a step."""

    pipe: int | None = None

    def is_set(self) -> bool:
        is_set = super().is_set()
        if is_set and self.pipe is not None:
            pipe, self.pipe = self.pipe, None
            with suppress(OSError):
                os.write(pipe, bytes([_HEARD]))
        return is_set


_wakeup_pipes: list[int] = []


def _disown_pipes() -> None:
    """Close the watchdog's pipe in a forked child, so that a signal to the child does not stop the run."""
    while _wakeup_pipes:
        signal.set_wakeup_fd(-1)
        os.close(_wakeup_pipes.pop())


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_disown_pipes)


@contextmanager
def stop_with_deadline() -> Generator[Event]:
    """Yield the event for the handlers of `stop_signals` to set. Call it in the main thread.

    If nothing looks at the event in time, the process gets SIGINT, like a second Ctrl-C, and then SIGKILL.
    """
    stop, seconds = _Stop(), (stop_seconds(), SAVE_SECONDS, LEAVE_SECONDS)
    if sys.platform == "win32":
        yield stop
        return
    reading, writing = os.pipe()
    arguments = [sys.executable, "-IS", "-c", _WATCHDOG, *map(str, (os.getpid(), *seconds))]
    watchdog = subprocess.Popen(arguments, stdin=reading, stdout=subprocess.DEVNULL, start_new_session=True)
    with watchdog:
        os.close(reading)
        os.set_blocking(writing, False)
        previous, stop.pipe = signal.set_wakeup_fd(writing, warn_on_full_buffer=False), writing
        _wakeup_pipes.append(writing)
        try:
            yield stop
        finally:
            if writing in _wakeup_pipes:
                stop.pipe = None
                signal.set_wakeup_fd(previous)
                _wakeup_pipes.remove(writing)
                os.close(writing)
                watchdog.kill()
