"""Shows episodes as they are played: pictures in a window, and text in the terminal."""

import logging
import os
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from ..core.errors import needs_extra
from ..core.protocols import Envs, EnvsWrapper
from ..core.types import Episode, Step

log = logging.getLogger(__name__)

_SMALLEST_SIDE = 400


def has_display() -> bool:
    return sys.platform != "linux" or bool(os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"))


def warn_without_display() -> None:
    if not has_display():
        log.warning("There is no display here, so no window will show. To see an episode, use --video FILE.")


class Screen:
    """Shows one frame after another, at the task's own pace."""

    def __init__(self) -> None:
        self._pygame: Any = None
        self._shown_at = 0.0

    def show(self, frame: np.ndarray | str | None, rate: float) -> None:
        """Show a picture [height, width, 3] of bytes, or text. None is for a task that has drawn itself."""
        if isinstance(frame, str):
            print(frame, flush=True)
        elif frame is not None:
            self._draw(frame)
        if sys.stderr.isatty() or (has_display() and not isinstance(frame, str)):  # Somebody may be watching.
            time.sleep(max(self._shown_at + 1 / rate - time.monotonic(), 0))
        self._shown_at = time.monotonic()

    def _draw(self, picture: np.ndarray) -> None:
        if self._pygame is None:
            with needs_extra("video", "--render", "a window"):
                import pygame
            warn_without_display()
            self._pygame, zoom = pygame, max(_SMALLEST_SIDE // max(picture.shape[:2]), 1)
            pygame.display.init()
            pygame.display.set_caption("rl eval")
            pygame.display.set_mode((picture.shape[1] * zoom, picture.shape[0] * zoom))
        pygame = self._pygame
        if pygame.event.get(pygame.QUIT):
            raise KeyboardInterrupt
        window, surface = pygame.display.get_surface(), pygame.surfarray.make_surface(picture.swapaxes(0, 1))
        window.blit(pygame.transform.scale(surface, window.get_size()), (0, 0))
        pygame.display.flip()

    def close(self) -> None:
        if self._pygame is not None:
            self._pygame.display.quit()


class ShownEnvs(EnvsWrapper):
    """Wraps one environment, and shows a frame after each of its resets and steps.

    `draw` gives the frame and the frames per second. By default, the frame is the environment's picture.
    """

    def __init__(
        self, envs: Envs, draw: Callable[[], tuple[np.ndarray | str | None, float]] | None = None
    ) -> None:
        super().__init__(envs)
        self._draw, self._screen = draw or (lambda: envs.render(0)), Screen()

    def reset(self, env: int, seed: int, number: int = 0) -> None:
        self.inner.reset(env, seed, number)
        self._screen.show(*self._draw())

    def step(self, actions: np.ndarray) -> tuple[Step, list[Episode]]:
        result = self.inner.step(actions)
        self._screen.show(*self._draw())
        return result

    def close(self) -> None:
        self._screen.close()
        self.inner.close()
