"""Processes that run one trial after another, so that a crash or a hang costs only its own trial."""

import math
from collections.abc import Callable
from contextlib import ExitStack
from time import monotonic

from ....core.errors import CutOff
from ....core.system.processes import how_it_ended, thread_limits
from ....core.system.servers import STOP, IdleServers, Server, ServerDied
from ....core.types import State
from .outcomes import Order, TrialOutcome

SERVER = f"{__package__}.server"
STARTED = "started"
"""The answer that the objective is imported, and that its trial's time now counts."""
_START_SECONDS = 300.0
"""How long importing an objective may take, if its trials have a time limit."""


class TrialProcesses(IdleServers):
    def run(self, job: State, order: Order, should_stop: Callable[[], bool]) -> TrialOutcome:
        """Run a trial in a process that is free. Raises `CutOff` once `should_stop` holds."""
        if not (server := self.take(job)):
            try:
                server = Server(SERVER, thread_limits(job["threads"]))
            except OSError as error:
                return TrialOutcome(0.0, error=f"cannot start a process: {error.strerror}")
            server.send(job)
        with ExitStack() as retiring:
            retiring.callback(server.close, job["patience"])
            retiring.callback(server.send, STOP)
            outcome, is_usable = _follow(server, order, job["timeout"] or math.inf, should_stop)
            if is_usable:
                retiring.pop_all()
                self.put(server, job)
        return outcome


def _follow(
    server: Server, order: Order, timeout: float, should_stop: Callable[[], bool]
) -> tuple[TrialOutcome, bool]:
    """Return a trial's outcome, and whether its process can take another."""
    server.send(order)
    began = monotonic()
    deadline = began + timeout + _START_SECONDS
    while monotonic() < deadline:
        if should_stop():
            raise CutOff
        try:
            answer = server.receive()
        except ServerDied:
            ending = how_it_ended(server.process.returncode)
            return TrialOutcome(
                round(monotonic() - began, 3), error=f"its process {ending}", has_died=True
            ), False
        if answer == STARTED:
            began = monotonic()
            deadline = began + timeout
        elif answer is not None:
            return TrialOutcome(*answer), True
    return TrialOutcome(timeout, error=f"it timed out after {timeout:g} s"), False
