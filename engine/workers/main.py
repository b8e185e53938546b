"""The inside of a worker process, which answers each order of its parent with one message."""

import logging
import traceback
from collections.abc import Iterable
from pkgutil import resolve_name
from typing import Any

import numpy as np

from ...core.config.yaml_text import parse
from ...core.errors import ConfigError, InputError, RlrunError
from ...core.spaces.interface import Interface
from ...core.system.serving import Parent, divert_log, outlast_signals
from ...core.system.workers import Message
from ...core.usercode.code import UserCode
from ..copies import Copies
from .messages import rows_of


class _Server:
    """Serves each order with the method of its name."""

    def __init__(self) -> None:
        self.copies: Copies | None = None
        self.code = UserCode()
        self._rows: list[list[memoryview]] = []

    @property
    def _copies(self) -> Copies:
        assert self.copies
        return self.copies

    def call(self, request: dict[str, Any]) -> Message:
        return self._carry_out(**request), b""

    def build(self, request: dict[str, Any]) -> Message:
        self.copies = self._carry_out(**request)
        self._rows = rows_of(self._copies)
        return None, b""

    def reset(self, starts: list[list[int]]) -> Message:
        for start in starts:
            self._copies.reset(*start)
        return None, self._observations(start[0] for start in starts)

    def step(self, actions: list[Any]) -> Message:
        copies = self._copies
        step, episodes = copies.step(np.array(actions))
        measures = [copies.measures(episode.env) for episode in episodes]
        outcome = [
            step.rewards.tolist(),
            step.discounts.tolist(),
            step.ends.tolist(),
            copies.scores,
            measures,
        ]
        moved = (env for env, action in enumerate(actions) if action != copies.no_action)
        return outcome, self._observations(moved)

    def measures(self, env: int) -> Message:
        return self._copies.measures(env), b""

    def fingerprints(self, env: int) -> Message:
        return self._copies.fingerprints(env), b""

    def task_states(self) -> Message:
        return self._copies.task_states(), b""

    def load_task_states(self, states: list[dict[str, str]]) -> Message:
        self._copies.load_task_states(states)
        return None, b""

    def _observations(self, envs: Iterable[int]) -> bytes:
        """Return the observation and the mask of each of some copies."""
        return b"".join([row for env in envs for row in self._rows[env]])

    def _carry_out(
        self, function: str, section: str, config: str, code: Any, interface: Any, kwargs: dict[str, Any]
    ) -> Any:
        self.code = UserCode(code)
        arguments = [resolve_name(section).model_validate(parse(config, "env")), self.code]
        arguments += [Interface.from_description(interface)] if interface else []
        return resolve_name(function)(*arguments, **kwargs)


def serve(parent: Parent) -> None:
    server, notices = _Server(), list[tuple[int, str]]()
    divert_log(logging.INFO, lambda record: notices.append((record.levelno, record.getMessage())))
    outlast_signals()  # So the parent can still save.
    for name, *arguments in parent.orders():
        try:
            (value, payload), failure = getattr(server, name)(*arguments), None
        except (Exception, SystemExit) as error:  # An environment may call `sys.exit`.
            value, payload, failure = None, b"", _failure(error)
        parent.send([value, failure, notices, server.code.additions()], payload)
        notices.clear()
    if server.copies:
        server.copies.close()


def _failure(error: BaseException) -> dict[str, Any]:
    if isinstance(error, ConfigError):
        return {"key": error.key, "text": error.problem}
    if isinstance(error, RlrunError):
        return {"is_input": isinstance(error, InputError), "text": str(error)}
    return {"text": f"the environment failed in a worker process.\n{traceback.format_exc().rstrip()}"}
