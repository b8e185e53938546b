"""A worker process as its parent sees it, and the messages between them. `serving.py` is the other end.

The pools of `multiprocessing` and `concurrent.futures` do not serve: one dead process breaks them, they run
the user's script again, and a Dask worker may not start them.
"""

import json
import math
import os
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from threading import Event, Lock, Thread
from time import monotonic
from typing import IO, Any

from .processes import ProcessTree, how_it_ended

Message = tuple[Any, bytes]
"""A JSON value, and raw bytes such as those of observations."""
ShouldStop = Callable[[], bool]

STOP, QUIT = "stop", "quit"
"""The orders to abandon the present work, and to exit."""
_QUIT_SECONDS = 5.0
_WATCH_SECONDS = 0.1
_SUSPENDED_SECONDS = 0.5
"""A longer gap between two of the watchdog's rounds means that the job was suspended."""
_DASKS_TRIMMING = ("MALLOC_TRIM_THRESHOLD_", "65536")
"""Dask's nanny sets this variable for its workers. A torch update that inherits it is up to twice as slow."""

# The worker moves its pipes off stdin and stdout before it imports anything that might read or print.
_PROGRAM = """
import json, os, sys
pipes = os.dup(0), os.dup(1)
os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
os.dup2(2, 1)
sys.stdout = sys.stderr
sys.path[:] = json.loads(sys.argv.pop())
from {module} import serve
from {package}.serving import Parent
serve(Parent(*pipes))
"""


def write_message(pipe: IO[bytes], value: Any, payload: bytes = b"") -> None:
    """Write a line of JSON and then the payload. It takes one write, so that threads may share the pipe."""
    pipe.write(json.dumps([value, len(payload)]).encode() + b"\n" + payload)
    pipe.flush()


def read_message(pipe: IO[bytes]) -> Message | None:
    """Return the next message, or None if the other process has ended, perhaps in the middle of one."""
    if not (line := pipe.readline()).endswith(b"\n"):
        return None
    value, size = json.loads(line)
    payload = pipe.read(size)
    return (value, payload) if len(payload) == size else None


class WorkerDied(Exception):
    """The process has ended, and all its answers have been read. The text ends a sentence about it."""

    def __init__(self, code: int) -> None:
        super().__init__(how_it_ended(code))
        self.code = code


@dataclass
class _Wait:
    deadline: float
    should_stop: ShouldStop | None


class Worker:
    """A Python process that runs `serve(parent)` of a module, and never outlives this one.

    `defaults` are environment variables. `patience` is the seconds between telling the worker to stop and
    killing it. With None, it gets SIGTERM in place of the kill, and must keep a deadline of its own.
    """

    def __init__(self, module: str, defaults: Mapping[str, str], patience: float | None = 0.0) -> None:
        self.was_stopped = self.was_overdue = False
        """Whether it has been told to stop, and whether a late answer was the cause."""
        self._patience, self._kill_at = patience, math.inf
        self._wait: _Wait | None = None
        self._lock, self._has_ended = Lock(), Event()
        program, path = _PROGRAM.format(module=module, package=__package__), json.dumps([*map(str, sys.path)])
        inherited = {name: value for name, value in os.environ.items() if (name, value) != _DASKS_TRIMMING}
        self._tree = ProcessTree(
            [sys.executable, "-P", "-c", program, path],
            {**defaults, **inherited},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        self._process = self._tree.root
        assert self._process.stdin and self._process.stdout
        self._orders, self._answers = self._process.stdin, self._process.stdout
        Thread(target=self._watch, daemon=True).start()

    def is_alive(self) -> bool:
        return self._process.poll() is None

    def send(self, order: object) -> None:
        with suppress(OSError):  # It has died, which `receive` finds out.
            write_message(self._orders, order)

    def receive(self, seconds: float = math.inf, should_stop: ShouldStop | None = None) -> Message:
        """Return the next answer, or raise `WorkerDied`.

        The worker is told to stop after `seconds`, or once `should_stop` holds. It may answer all the same.
        """
        self._wait = _Wait(monotonic() + seconds, should_stop)
        try:
            if answer := read_message(self._answers):
                return answer
            raise WorkerDied(self._process.wait())
        finally:
            with self._lock:
                self._wait = None

    def _watch(self) -> None:
        """Keep the time beside `receive`, which so stays one blocking read, as a fast environment needs."""
        now = monotonic()
        while not self._has_ended.wait(_WATCH_SECONDS):
            before, now = now, monotonic()
            with self._lock:
                if (wait := self._wait) is None:
                    continue
                if now - before > _SUSPENDED_SECONDS:
                    wait.deadline += now - before
                if (is_alive := self.is_alive()) and not self.was_stopped:
                    self.was_overdue = now >= wait.deadline
                    if self.was_overdue or (wait.should_stop and wait.should_stop()):
                        self._stop(now)
                if now >= self._kill_at or not is_alive:
                    self._tree.kill()  # What a simulator has forked would keep the pipe open.
                    return

    def _stop(self, now: float) -> None:
        self.was_stopped = True
        if self._patience != 0:
            self.send(STOP)
        if self._patience is not None:
            self._kill_at = now + self._patience
        elif sys.platform != "win32":
            self._process.terminate()

    def dismiss(self) -> None:
        """Tell the worker to exit, also in the middle of an order."""
        self.send(QUIT)
        self._answers.close()  # An answer that fills the pipe would otherwise block the worker.

    def end(self, deadline: float) -> None:
        """Wait until `deadline` for the worker to exit, and then kill whatever is left."""
        self._has_ended.set()
        self._tree.close(max(0.0, deadline - monotonic()))


def close_workers(workers: Sequence[Worker], seconds: float = _QUIT_SECONDS) -> None:
    """End some workers, which get `seconds` to close their simulators and run their exit hooks."""
    for worker in workers:
        worker.dismiss()
    deadline = monotonic() + seconds
    for worker in workers:
        worker.end(deadline)


class WorkerPool:
    """Workers that wait for an order, each under a key that says what it can do. Threads may share it."""

    def __init__(self) -> None:
        self._idle: list[tuple[Worker, object, float]] = []
        self._numbered: dict[int, Worker] = {}
        self._lock = Lock()

    def start_numbered(self, start: Callable[[int], Worker]) -> Worker:
        """Call `start` with the lowest number that no living worker of this pool has."""
        with self._lock:
            living = {number for number, worker in self._numbered.items() if worker.is_alive()}
            number = min({*range(len(living) + 1)} - living)
            self._numbered[number] = start(number)
            return self._numbered[number]

    def put(self, worker: Worker, key: object) -> None:
        with self._lock:
            self._idle.append((worker, key, monotonic()))

    def take(self, key: object) -> Worker | None:
        with self._lock:
            for entry in [each for each in reversed(self._idle) if each[1] == key]:
                self._idle.remove(entry)
                if entry[0].is_alive():
                    return entry[0]
                close_workers([entry[0]])
        return None

    def close_idle(self, seconds: float = 0.0) -> None:
        """End the workers that have waited for at least so long."""
        with self._lock:
            leaving = [each for each in self._idle if monotonic() - each[2] >= seconds]
            self._idle = [each for each in self._idle if each not in leaving]
        close_workers([worker for worker, *_ in leaving])
