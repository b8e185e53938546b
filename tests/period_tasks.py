"""Tasks on a table of days, of which a run trains on one period and is evaluated on another."""

from pathlib import Path

import gymnasium as gym
import numpy as np

_rng = np.random.default_rng(0)
SIGNAL, NOISE = _rng.normal(size=400), _rng.normal(size=(400, 15))
MOVES = np.sign(SIGNAL + 1.2 * _rng.normal(size=400))
"""Each day's move follows its first feature loosely. The other features only tell the days apart."""


class Market(gym.Env):
    """Pays 1 for each day of its period whose move is guessed, and -1 for each that is not."""

    action_space = gym.spaces.Discrete(2)

    def __init__(self, start=0, end=20, features=16, bound=10.0):
        self.observation_space = gym.spaces.Box(-bound, bound, (features,))
        self.table = np.c_[SIGNAL, NOISE][start : end + 1, :features].astype(np.float32)
        self.moves = MOVES[start:end]

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.day, self.buys = 0, 0
        return self.table[0].copy(), {}

    def step(self, action):
        reward = float(self.moves[self.day] * (2 * action - 1))
        self.day, self.buys = self.day + 1, self.buys + int(action)
        is_over = self.day == len(self.moves)
        return self.table[self.day].copy(), reward, is_over, False, {"buys": self.buys} if is_over else {}


class Leaky(Market):
    """Keeps its period in the class, so the latest copy decides that of all."""

    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        Leaky.table = self.__dict__.pop("table")


def from_file(name):
    return Market(*map(int, (Path(__file__).parent / name).read_text().split()))
