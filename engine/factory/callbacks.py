"""Builds a run's callbacks."""

import inspect
from typing import Any

from ...agents.parts import Context, method_of, prepare
from ...core.config.schema import Config
from ...core.types import Spaces
from ...core.usercode.code import UserCode
from .parts import CALLBACK, build_part, refusal
from .rehearsal import try_optional_methods, trying


def build_callbacks(config: Config, code: UserCode, spaces: Spaces) -> dict[str, Any]:
    """Return the callbacks by the name under which they log: `callback`, `callback_1` and so on."""
    callbacks = {}
    for index, section in enumerate(config.train.callbacks):
        callback = build_part(CALLBACK, f"train.callbacks.{index}", section, code)
        _check_names(callback, f"train.callbacks.{index}")
        prepare(callback, Context(config, spaces))
        callbacks[f"callback_{index}" if index else "callback"] = callback
    return callbacks


def rehearse_callbacks(config: Config, code: UserCode, spaces: Spaces) -> None:
    """Refuse a callback that cannot work. Its `on_` methods may write files, so they are not tried."""
    for index, callback in enumerate(build_callbacks(config, code, spaces).values()):
        with trying(CALLBACK, f"train.callbacks.{index}"):
            try_optional_methods(callback)


def _check_names(callback: Any, key: str) -> None:
    """Refuse a callback with a misspelt method, which would silently never be called."""
    name = type(callback).__name__
    for method, _ in inspect.getmembers(type(callback), inspect.isfunction):
        if method.startswith("on_") and method not in CALLBACK.methods:
            raise refusal(CALLBACK, key, f"{name}.{method} would never be called")
    if not any(method_of(callback, method) for method in (*CALLBACK.methods, "metrics")):
        raise refusal(CALLBACK, key, f"{name} has no method that is ever called")
