"""An environment of your own: a maze whose walls are legal-action masks. Nothing needs registering."""

from typing import Any

import gymnasium as gym
import numpy as np

MOVES = ((-1, 0), (0, 1), (1, 0), (0, -1))


class Maze(gym.Env):
    """Walk from S to G. Each step costs 1, so the best return is minus the length of the shortest way."""

    def __init__(self, rows: list[str]) -> None:
        """`rows` comes from `env.kwargs`. A # is a wall."""
        self._cells = np.pad([list(row) for row in rows], 1, constant_values="#")
        self.observation_space = gym.spaces.MultiDiscrete(self._cells.shape)
        self.action_space = gym.spaces.Discrete(len(MOVES))

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict]:
        super().reset(seed=seed)  # Take any randomness from `self.np_random`, and runs resume exactly.
        self._place = np.argwhere(self._cells == "S")[0]
        return self._place, {}

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict]:
        self._place = self._place + MOVES[action]
        return self._place, -1.0, bool(self._cells[*self._place] == "G"), False, {}

    def action_masks(self) -> list[bool]:
        return [self._cells[*(self._place + move)] != "#" for move in MOVES]
