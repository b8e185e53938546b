"""Python processes that take one order after another, as lines of JSON, and never outlive their parent.

The pools of `multiprocessing` and `concurrent.futures` do not serve: one dead process breaks them, they run
the user's script again, and a Dask worker may not start them.
"""

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from queue import Empty, SimpleQueue
from threading import Lock, Thread
from time import monotonic
from typing import Any

from .processes import start_server

POLL_SECONDS = 0.05
STOP, QUIT = "stop", "quit"
"""The orders to abandon the present work, and to exit."""
_QUIT_SECONDS = 5.0
_DASKS_TRIMMING = ("MALLOC_TRIM_THRESHOLD_", "65536")
"""Dask's nanny sets this variable for its workers. A torch update that inherits it is up to twice as slow."""


class ServerDied(Exception):
    """The process has ended, and all its answers have been read."""


class Server:
    """A process that runs `serve(orders, answers)` of a module. `defaults` are environment variables."""

    def __init__(self, module: str, defaults: Mapping[str, str] | None = None) -> None:
        self._lines: SimpleQueue[bytes] = SimpleQueue()
        environment = {name: value for name, value in os.environ.items() if (name, value) != _DASKS_TRIMMING}
        self._tree = start_server(module, {**(defaults or {}), **environment})
        self.process = self._tree.root
        Thread(target=self._read, daemon=True).start()

    def _read(self) -> None:
        assert self.process.stdout
        with self.process.stdout as lines:
            for line in lines:
                if line.endswith(b"\n"):  # A death may cut one short.
                    self._lines.put(line)

    def is_alive(self) -> bool:
        return self.process.poll() is None

    def send(self, order: object) -> None:
        assert self.process.stdin
        with suppress(OSError):  # It has died, which `receive` finds out.
            self.process.stdin.write(json.dumps(order).encode() + b"\n")
            self.process.stdin.flush()

    def receive(self) -> Any:
        """Return the next answer, or None if none comes within a moment."""
        was_alive = self.is_alive()  # The pipe's end would not tell: a forked simulator keeps it open.
        try:
            return json.loads(self._lines.get(timeout=POLL_SECONDS))
        except Empty:
            if not was_alive:
                raise ServerDied from None
            return None

    def close(self, patience: float = _QUIT_SECONDS) -> None:
        """Let the process's exit hooks run, and then end whatever is left."""
        self.send(QUIT)
        self._tree.close(patience)


class IdleServers:
    """Servers that wait for an order, each under a key that says what it can do. Threads may share it."""

    def __init__(self) -> None:
        self._idle: list[tuple[Server, object, float]] = []
        self._lock = Lock()

    def put(self, server: Server, key: object = None) -> None:
        with self._lock:
            self._idle.append((server, key, monotonic()))

    def take(self, key: object = None) -> Server | None:
        with self._lock:
            for entry in [each for each in reversed(self._idle) if each[1] == key]:
                self._idle.remove(entry)
                if entry[0].is_alive():
                    return entry[0]
                entry[0].close()
        return None

    def close_idle(self, seconds: float = 0.0) -> None:
        """End the servers that have waited for at least so long."""
        with self._lock:
            leaving = [each for each in self._idle if monotonic() - each[2] >= seconds]
            self._idle = [each for each in self._idle if each not in leaving]
        for server, *_ in leaving:
            server.send(QUIT)
        for server, *_ in leaving:
            server.close()
