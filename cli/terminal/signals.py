"""Turns Ctrl-C, SIGTERM and SIGHUP into a request that training stop where its state is whole."""

import os
import signal
from collections.abc import Callable, Generator, Sequence
from contextlib import contextmanager, suppress
from threading import Event
from types import FrameType

from ...core.system.stopping import stop_seconds, stop_signals, stop_with_deadline

_SHOW_CURSOR = b"\x1b[?25h"


def _say(text: bytes) -> None:
    # Not print: a signal may arrive in the middle of one, and its buffer is not re-entrant.
    with suppress(OSError):  # Ctrl-C also ends whatever reads the pipe.
        os.write(2, text)


@contextmanager
def stop_on_signal(before_leaving: Callable[[str], None]) -> Generator[Event]:
    """Yield an event that the first signal sets. SIGINT after that calls `before_leaving`, and exits."""
    owner, numbers, was_asked = os.getpid(), stop_signals(), False

    def leave_now(frame: FrameType | None) -> None:
        place = f", in {frame.f_code.co_filename}, line {frame.f_lineno}" if frame else ""
        message = (
            f"Stopped at once{place}. Any earlier checkpoint is whole, and `rl resume` continues from it."
        )
        try:
            _say(_SHOW_CURSOR * os.isatty(2) + f"\n{message}\n".encode(errors="replace"))
            before_leaving(message)
        finally:
            os._exit(130)

    def on_signal(number: int, frame: FrameType | None) -> None:
        nonlocal was_asked
        if os.getpid() != owner:  # A simulator's forked worker inherits this handler, and must still end.
            if number == signal.SIGTERM:
                os._exit(128 + number)
        elif not was_asked:
            was_asked = True
            stop.set()
            limit = (
                "" if number == signal.SIGINT else f", as does a step that takes over {stop_seconds():g} s"
            )
            _say(f"\nSaving a checkpoint. Ctrl-C now exits at once, without it{limit}.\n".encode())
        elif number == signal.SIGINT:  # Schedulers often send SIGTERM more than once.
            leave_now(frame)

    with stop_with_deadline() as stop, _handling(numbers, on_signal):
        yield stop


@contextmanager
def interrupt_on_signal() -> Generator[Event]:
    """Make each signal that stops a run act like Ctrl-C, so that work with no checkpoint cleans up.

    It yields an event that is then set, since a library may swallow the `KeyboardInterrupt`.
    """
    owner, numbers, stop = os.getpid(), stop_signals(), Event()

    def on_signal(number: int, frame: FrameType | None) -> None:
        if os.getpid() != owner:  # A simulator's forked worker inherits this handler, and must still end.
            os._exit(128 + number)
        # A repeated SIGTERM must not cut the cleaning short.
        if number == signal.SIGINT or not stop.is_set():
            stop.set()
            raise KeyboardInterrupt

    with _handling(numbers, on_signal):
        yield stop


@contextmanager
def _handling(numbers: Sequence[int], handler: Callable[[int, FrameType | None], None]) -> Generator[None]:
    previous = [signal.signal(number, handler) for number in numbers]
    try:
        yield
    finally:
        for number, before in zip(numbers, previous, strict=True):
            signal.signal(number, before)
