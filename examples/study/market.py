"""Trading on a table of made-up data, which is easy to overfit.

A row of `market.csv` is a day. Its `signal` and six `noise` columns are standard normal, and the price's
`change` that follows is 0.4 times the signal plus further such noise. So only the signal is worth learning,
yet the other columns let a network memorise the days that it trains on.
"""

from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

POSITIONS = (-1, 0, 1)
FEE = 0.02


class Market(gym.Env):
    """Go short, stay out or go long on each day. An episode is the days from `start` to just before `end`."""

    def __init__(self, start: int, end: int) -> None:
        table = np.loadtxt(Path(__file__).parent / "market.csv", delimiter=",", skiprows=1)[start:end]
        self._features, self._changes = table[:, 1:-1], table[:, -1]
        self.observation_space = gym.spaces.Box(-10, 10, (self._features.shape[1] + 1,))
        self.action_space = gym.spaces.Discrete(len(POSITIONS))

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict]:
        super().reset(seed=seed)
        self._day = self._position = 0
        return self._observation(), {}

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict]:
        position = POSITIONS[action]
        profit = position * self._changes[self._day] - FEE * abs(position - self._position)
        self._day, self._position = self._day + 1, position
        return self._observation(), float(profit), self._day == len(self._changes), False, {}

    def _observation(self) -> np.ndarray:
        day = min(self._day, len(self._changes) - 1)  # The next row belongs to another period.
        return np.append(self._features[day], self._position).astype(np.float32)
