"""One worker process, as its parent sees it. It never outlives the parent, and no wait for it is endless."""

import logging
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from threading import Event, Thread
from time import monotonic
from typing import Any

from ...core.config.workers import WithWorkers
from ...core.config.yaml_text import dump
from ...core.errors import ConfigError, InputError, RunError
from ...core.spaces.interface import Interface
from ...core.system.processes import how_it_ended, start_server, thread_limits
from ...core.usercode.code import UserCode
from .messages import Message, name_of, read_message, write_message

log = logging.getLogger(__name__)

START_SECONDS = 300.0
"""The time, beyond `env.timeout`, in which a worker must have imported the task and made its copies."""
_CLOSE_SECONDS = 5.0
_POLL_SECONDS = 0.1


@dataclass
class _Wait:
    """The parent's wait for one answer: how long it may take, and how often the watchdog has seen it."""

    seconds: float
    polls: int = 0


class Worker:
    def __init__(self, timeout: float, code: UserCode, said: set[str]) -> None:
        """Start the process. The files that its task reads are added to `code`.

        Workers share `said`, the notices shown so far, so that none is repeated.
        """
        self._timeout, self._code, self._said = timeout, code, said
        self._wait: _Wait | None = None
        self._copies_to_build = 0
        self._has_hung, self._has_ended = False, Event()
        try:
            self._tree = start_server(f"{__package__}.main", thread_limits(1) | dict(os.environ))
        except OSError as error:
            raise RunError(f"cannot start a worker process: {error.strerror}. Lower env.workers.") from error
        self._process = self._tree.root
        Thread(target=self._watch, daemon=True).start()

    def _watch(self) -> None:
        """End the process once an answer is overdue, and with it the parent's wait."""
        while not self._has_ended.wait(_POLL_SECONDS):
            if (wait := self._wait) is None:
                continue
            wait.polls += 1  # The clock would also count the time for which a job is suspended.
            is_alive = self._process.poll() is None
            if (wait.polls - 1) * _POLL_SECONDS >= wait.seconds or not is_alive:
                self._has_hung = is_alive
                self._tree.kill()  # What a simulator has forked would keep the pipe open.
                return

    def begin_building(self, request: dict[str, Any], copies: int) -> None:
        """Have the worker make its copies. The next order waits until it has."""
        self.send("build", request)
        self._copies_to_build = copies

    def wait_until_built(self) -> None:
        if copies := self._copies_to_build:
            self._copies_to_build = 0
            self.receive(copies, START_SECONDS)

    def send(self, *order: Any) -> None:
        self.wait_until_built()
        self._write(order)

    def _write(self, order: Sequence[Any]) -> None:
        assert self._process.stdin
        with suppress(OSError):  # It has died, which `receive` finds out.
            write_message(self._process.stdin, order)

    def receive(self, calls: int = 1, grace: float = 0.0) -> Message:
        """Return the answer to an order that calls the task `calls` times, or raise its error."""
        (value, failure, notices, additions), payload = self._answer(self._timeout * calls + grace)
        self._code.merge(additions)
        for level, text in notices:
            if text not in self._said:
                self._said.add(text)
                log.log(level, "%s", text)
        if failure and "key" in failure:
            raise ConfigError(failure["key"], failure["text"])
        if failure:
            raise (InputError if failure.get("is_input") else RunError)(failure["text"])
        return value, payload

    def _answer(self, seconds: float) -> Message:
        assert self._process.stdout
        self._wait = _Wait(seconds)
        try:
            if answer := read_message(self._process.stdout):
                return answer
            code = self._process.wait()
        finally:
            self._wait = None
        if self._has_hung:
            raise RunError(
                f"a worker process of the environment gave no answer for {seconds:g} s, so it was ended. If "
                "the task is that slow, raise env.timeout. If it hangs only at times, `rl resume` goes on."
            )
        raise RunError(
            f"a worker process of the environment {how_it_ended(code)}. "
            "If its simulator crashes only now and then, `rl resume` goes on."
        )

    def dismiss(self) -> None:
        """Tell the worker to close, also in the middle of an order."""
        assert self._process.stdout
        self._write(["close"])
        self._process.stdout.close()  # An answer that fills the pipe would otherwise block the worker.

    def end(self, deadline: float) -> None:
        """Give the task until `deadline` to close its simulator, and then end whatever is left."""
        self._has_ended.set()
        self._tree.close(max(0.0, deadline - monotonic()))


def close_all(workers: Sequence[Worker]) -> None:
    for worker in workers:
        worker.dismiss()
    deadline = monotonic() + _CLOSE_SECONDS
    for worker in workers:
        worker.end(deadline)


def request(
    function: Callable[..., Any],
    config: WithWorkers,
    code: UserCode,
    interface: Interface | None,
    **kwargs: Any,
) -> dict[str, Any]:
    """Return the JSON values from which a worker calls `function(config, code[, interface], **kwargs)`."""
    return {
        "function": name_of(function),
        "section": name_of(type(config)),
        "config": dump(config.model_dump()),  # JSON would turn the number keys of `kwargs` into text.
        "code": code.stored,
        "interface": interface and interface.describe(),
        "kwargs": kwargs,
    }


def call_where_task_runs(
    function: Callable[..., Any], config: WithWorkers, code: UserCode, interface: Interface | None = None
) -> Any:
    """Return `function(config, code[, interface])`, which is JSON. With `env.workers`, a worker calls it.

    So a simulator that can be started only once in a process never starts in this one.
    """
    if not config.workers:
        return function(config, code, *([interface] if interface else []))
    worker = Worker(config.timeout, code, set())
    try:
        worker.send("call", request(function, config, code, interface))
        return worker.receive(grace=START_SECONDS)[0]
    finally:
        close_all([worker])
