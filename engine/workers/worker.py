"""A worker that holds copies of a task, as its parent sees it. No wait for it is endless."""

import logging
from collections.abc import Callable, Sequence
from typing import Any

from ...core.config.workers import WithWorkers
from ...core.config.yaml_text import dump
from ...core.errors import ConfigError, InputError, RunError
from ...core.spaces.interface import Interface
from ...core.system import workers
from ...core.system.processes import thread_limits
from ...core.system.workers import Message, WorkerDied, close_workers
from ...core.usercode.code import UserCode
from .messages import name_of

log = logging.getLogger(__name__)

START_SECONDS = 300.0
"""The time, beyond `env.timeout`, in which a worker must have imported the task and made its copies."""


class EnvWorker:
    """Adds to a worker process what copies of a task need: time limits, their notices and their errors."""

    def __init__(self, timeout: float, code: UserCode, said: set[str]) -> None:
        """Start the process. The files that its task reads are added to `code`.

        Workers share `said`, the notices shown so far, so that none is repeated.
        """
        self._timeout, self._code, self._said = timeout, code, said
        self._copies_to_build = 0
        try:
            self.process = workers.Worker(f"{__package__}.main", thread_limits(1))
        except OSError as error:
            raise RunError(f"cannot start a worker process: {error.strerror}. Lower env.workers.") from error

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
        self.process.send(order)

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
        try:
            return self.process.receive(seconds)
        except WorkerDied as death:
            ending = f"{death}. If its simulator crashes only now and then"
        if self.process.was_overdue:
            ending = (
                f"gave no answer for {seconds:g} s, so it was ended. If the task is that slow, raise "
                "env.timeout. If it hangs only at times"
            )
        raise RunError(f"a worker process of the environment {ending}, `rl resume` goes on.")


def close_all(env_workers: Sequence[EnvWorker]) -> None:
    close_workers([worker.process for worker in env_workers])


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
    worker = EnvWorker(config.timeout, code, set())
    try:
        worker.send("call", request(function, config, code, interface))
        return worker.receive(grace=START_SECONDS)[0]
    finally:
        close_all([worker])
