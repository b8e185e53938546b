"""Tasks whose actions have too many combinations to be joint. The best return of each is 0."""

from typing import Any

import gymnasium as gym
import numpy as np

_LENGTH = 20


class _Rounds(gym.Env):
    """Shows a new random problem at each step, and pays minus the action's error on it."""

    def draw(self) -> np.ndarray:
        raise NotImplementedError

    def error(self, action: np.ndarray) -> float:
        raise NotImplementedError

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        super().reset(seed=seed)
        self.rounds, self.shown = 0, self.draw()
        return self.shown.astype(np.float32), {}

    def step(self, action: np.ndarray) -> Any:
        reward, self.shown = -self.error(action), self.draw()
        self.rounds += 1
        return self.shown.astype(np.float32), reward, False, self.rounds == _LENGTH, {}


class Knobs(_Rounds):
    """Each knob is to be set as the observation shows. The error is their mean distance from that."""

    def __init__(self, count: int, settings: int = 5) -> None:
        self.count, self.settings = count, settings
        self.observation_space = gym.spaces.Box(0, settings - 1, (count,))
        self.action_space = gym.spaces.MultiDiscrete(np.full(count, settings))

    def draw(self) -> np.ndarray:
        return self.np_random.integers(self.settings, size=self.count)

    def error(self, action: np.ndarray) -> float:
        return float(abs(action - self.shown).mean())


class Switches(_Rounds):
    """As many switches are to be on as the observation demands, so no switch has a best setting by itself."""

    def __init__(self, count: int) -> None:
        self.count = count
        self.observation_space, self.action_space = (
            gym.spaces.Box(0, count, (1,)),
            gym.spaces.MultiBinary(count),
        )

    def draw(self) -> np.ndarray:
        return self.np_random.integers(self.count + 1, size=1)

    def error(self, action: np.ndarray) -> float:
        return float(abs(action.sum() - self.shown[0]))
