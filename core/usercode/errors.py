"""Tells an error in a user's code from one in ours, and words it for that code's author."""

import inspect
from collections.abc import Callable
from traceback import format_exception, walk_tb
from types import FrameType, TracebackType
from typing import Any

from ..errors import ConfigError
from .importer import MARK


def ran_user_code(error: BaseException) -> bool:
    """Whether an exception passed through a user's file, whose author then needs the traceback."""
    errors: list[BaseException] = [error]
    # A library may raise the error again as a new one, as `gymnasium.make` does.
    while (cause := errors[-1].__cause__) is not None and cause not in errors:
        errors.append(cause)
    frames = (frame for link in errors for frame, _ in walk_tb(link.__traceback__))
    return isinstance(error, SyntaxError) or any(map(is_users_frame, frames))


def users_traceback(error: BaseException) -> str:
    """Format an error's traceback from where it entered the user's code, if it did."""
    while error.__cause__ and ran_user_code(error.__cause__) and not _first_users_frame(error):
        error = error.__cause__
    start = _first_users_frame(error) or (None if isinstance(error, SyntaxError) else error.__traceback__)
    return "".join(format_exception(type(error), error, start)).rstrip()


def _first_users_frame(error: BaseException) -> TracebackType | None:
    entry = error.__traceback__
    while entry and not is_users_frame(entry.tb_frame):
        entry = entry.tb_next
    return entry


def is_users_frame(frame: FrameType) -> bool:
    return MARK in frame.f_globals


def call_with_kwargs(key: str, function: Callable[..., Any], kwargs: dict[str, Any], *arguments: Any) -> Any:
    """Call with the keyword arguments under a config key, and blame that key if they do not fit."""
    try:
        signature = inspect.signature(function)
    except ValueError:  # Compiled code need not have one.
        return function(*arguments, **kwargs)
    try:
        signature.bind(*arguments, **kwargs)
    except TypeError as error:
        name = getattr(function, "__name__", "it")
        takes = ", ".join(list(signature.parameters)[len(arguments) :]) or "no keywords"
        raise ConfigError(key, f"{name} {error}. It takes {takes}.") from None
    return function(*arguments, **kwargs)
