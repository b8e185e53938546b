"""The inside of a worker process: its parent's orders, its answers, its log and its signals."""

import logging
import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from queue import SimpleQueue
from threading import Event, Thread
from typing import Any

from ..usercode import global_random
from ..usercode.code import UserCode
from .stopping import stop_signals
from .workers import QUIT, STOP, read_message, write_message


class Parent:
    """The process that started this worker. `orders` and `answers` are the descriptors of the two pipes."""

    def __init__(self, orders: int, answers: int) -> None:
        self._orders, self._answers = os.fdopen(orders, "rb"), os.fdopen(answers, "wb")
        logging.getLogger(UserCode.__module__).disabled = True  # The parent speaks of the stored code itself.
        global_random.claim()

    def orders(self, stop: Event | None = None) -> Iterator[Any]:
        """Return the orders up to the one to quit. If the parent dies, this process ends at once.

        With `stop`, a thread listens while this one works, and sets the event on the order to stop. Without
        it, no order pays for passing between threads.
        """
        if stop is None:
            return iter(self._next_order, QUIT)
        inbox = SimpleQueue[Any]()

        def listen() -> None:
            while True:
                if (order := self._next_order()) == STOP:
                    stop.set()
                else:
                    inbox.put(order)

        Thread(target=listen, daemon=True).start()
        return iter(inbox.get, QUIT)

    def _next_order(self) -> Any:
        if message := read_message(self._orders):
            return message[0]
        if sys.platform != "win32":
            os.killpg(0, signal.SIGKILL)  # The group holds whatever an environment has started.
        os._exit(1)

    def send(self, value: Any, payload: bytes = b"") -> None:
        if self._answers.closed:
            return
        try:
            write_message(self._answers, value, payload)
        except BrokenPipeError:  # The parent wants no more answers, and may still say to quit.
            with suppress(BrokenPipeError):
                self._answers.close()


def divert_log(level: int, take: Callable[[logging.LogRecord], None]) -> None:
    """Give rlrun's log records of at least `level` to `take` alone, so that the parent can show them."""

    class Handler(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            take(record)

    logger = logging.getLogger("rlrun")
    logger.addHandler(Handler(level))
    logger.setLevel(level)
    logger.propagate = False


def outlast_signals(stop: Event | None = None) -> None:
    """Survive the signals that a batch system sends to every process of a job. They only set `stop`."""
    owner = os.getpid()

    def handle(number: int, frame: object) -> None:
        if os.getpid() != owner:  # A simulator's forked process inherits this handler, and must still end.
            os._exit(128 + number)
        if stop:
            stop.set()

    for number in stop_signals():
        signal.signal(number, handle)
