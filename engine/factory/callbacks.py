"""Builds a run's callbacks."""

import inspect
from importlib.util import find_spec
from typing import Any

from ...agents.parts import Context, method_of, prepare
from ...core.config.schema import Config
from ...core.config.train import CustomCallback
from ...core.errors import ConfigError, how_to_get
from ...core.types import Spaces
from ...core.usercode.code import UserCode
from .parts import CALLBACK, build_part, refusal
from .rehearsal import try_optional_methods, trying


def build_callbacks(config: Config, code: UserCode, spaces: Spaces) -> dict[str, Any]:
    """Return the user's callbacks by the name under which they log: `callback`, `callback_1` and so on.

    Trackers are not counted, so that adding one changes no name.
    """
    callbacks = {}
    for index, (key, section) in enumerate(_own_sections(config).items()):
        callback = build_part(CALLBACK, key, section, code)
        _check_names(callback, key)
        prepare(callback, Context(config, spaces))
        callbacks[f"callback_{index}" if index else "callback"] = callback
    return callbacks


def rehearse_callbacks(config: Config, code: UserCode, spaces: Spaces) -> None:
    """Refuse a callback that cannot work. Its `on_` methods may write files, so they are not tried."""
    for section in config.train.trackers:
        if not _is_installed(section.kind):
            raise ConfigError("train.callbacks", f"{section.kind} needs {how_to_get(section.kind)}")
    callbacks = build_callbacks(config, code, spaces).values()
    for key, callback in zip(_own_sections(config), callbacks, strict=True):
        with trying(CALLBACK, key):
            try_optional_methods(callback)


def _own_sections(config: Config) -> dict[str, CustomCallback]:
    sections = enumerate(config.train.callbacks)
    return {f"train.callbacks.{index}": each for index, each in sections if isinstance(each, CustomCallback)}


def _is_installed(library: str) -> bool:
    """Whether a library can be imported. W&B's own folder `wandb` would pass for a namespace package."""
    return (found := find_spec(library)) is not None and found.origin is not None


def _check_names(callback: Any, key: str) -> None:
    """Refuse a callback with a misspelt method, which would silently never be called."""
    name = type(callback).__name__
    for method, _ in inspect.getmembers(type(callback), inspect.isfunction):
        if method.startswith("on_") and method not in CALLBACK.methods:
            raise refusal(CALLBACK, key, f"{name}.{method} would never be called")
    if not any(method_of(callback, method) for method in (*CALLBACK.methods, "metrics")):
        raise refusal(CALLBACK, key, f"{name} has no method that is ever called")
