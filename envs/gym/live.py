"""Makes a Gymnasium task in the render mode that suits watching, and draws its frames."""

import sys
from collections.abc import Callable
from contextlib import closing
from io import StringIO
from typing import Any

import gymnasium as gym
import numpy as np

from ...core.config.fields import with_value
from ...core.errors import ConfigError, InputError
from ...engine.shown import has_display, warn_without_display
from .pictures import as_rgb
from .section import GymEnv

_TEXT_RATE, _PICTURE_RATE = 4, 30
"""The frames per second of a task that declares none."""


class LiveTask(gym.Wrapper):
    """A copy of a task to watch. `make` makes a copy from a config."""

    def __init__(self, config: GymEnv, make: Callable[[GymEnv], gym.Env]) -> None:
        super().__init__(make(config) if config.kwargs.get("render_mode") else _with_mode(config, make))
        self._has_drawn, self._is_first = False, True
        render = self.unwrapped.render

        def noted_render(*arguments: Any, **kwargs: Any) -> Any:
            self._has_drawn = True
            return render(*arguments, **kwargs)

        # In the mode `human`, some tasks call `render` at each step, and others leave that to their caller.
        self.unwrapped.render = noted_render

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        return _drawing(lambda: self.env.reset(seed=seed, options=options))

    def draw(self) -> tuple[np.ndarray | str | None, float]:
        """Return the frame, which is None if the task shows it itself, and the frames per second."""
        frame = None if self._has_drawn and self.render_mode == "human" else _drawing(self.render)
        if frame is None and self._is_first and "pygame" in sys.modules:
            warn_without_display()
        self._has_drawn = self._is_first = False
        frame = frame.getvalue() if isinstance(frame, StringIO) else frame
        if frame is None or isinstance(frame, str):
            return frame, self.metadata.get("render_fps") or _TEXT_RATE
        return as_rgb(frame), self.metadata.get("render_fps") or _PICTURE_RATE


def _drawing(call: Callable[[], Any]) -> Any:
    try:
        return call()
    except NotImplementedError as error:
        raise InputError("--render: the environment has no render() method. Give it one.") from error
    except gym.error.DependencyNotInstalled as error:
        raise InputError(f"--render: the environment cannot draw: {error}") from error


def _with_mode(config: GymEnv, make: Callable[[GymEnv], gym.Env]) -> gym.Env:
    with closing(make(config)) as plain:
        declared = plain.metadata.get("render_modes") or ()
    preferred = ("human", "rgb_array", "ansi") if has_display() else ("ansi", "human", "rgb_array")
    mode = next((mode for mode in preferred if mode in declared), "human")
    try:
        return make(with_value(config, "kwargs", config.kwargs | {"render_mode": mode}))
    except ConfigError as error:
        if "render_mode" not in error.problem:
            raise
        return make(config)  # Its constructor takes no mode, and its `render` may work without.
