"""Turns what a task renders into frames, and makes a task in the render mode that suits watching."""

import sys
from collections.abc import Callable
from contextlib import closing
from io import StringIO
from typing import Any

import gymnasium as gym
import numpy as np

from ...core.config.fields import with_value
from ...core.errors import ConfigError, InputError
from ...core.wording import clipped
from ...engine.shown import has_display, warn_without_display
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


def as_rgb(rendered: Any) -> np.ndarray:
    """Return a grey, RGB or RGBA picture as bytes [height, width, 3]. Floats up to 1 are shares of 255."""
    if rendered is None:
        raise InputError("the environment draws no pictures: its render() must return an RGB array.")
    picture = np.asarray(rendered)
    picture = picture[..., None] if picture.ndim == 2 else picture
    if picture.shape[2:] not in ((1,), (3,), (4,)) or picture.dtype.kind not in "biuf" or not picture.size:
        found = f"{picture.dtype}{list(picture.shape)}" if picture.ndim else clipped(repr(rendered), 40)
        raise InputError(f"the environment's render() must return a picture [height, width, 3], not {found}.")
    if picture.dtype != np.uint8:
        picture = np.nan_to_num(picture)
        is_share = picture.dtype.kind in "bf" and picture.max() < 2  # Blending may overshoot 1 a little.
        picture = np.clip(np.rint(picture * (255.0 if is_share else 1.0)), 0, 255).astype(np.uint8)
    return picture.repeat(3, axis=2) if picture.shape[2] == 1 else picture[..., :3]
