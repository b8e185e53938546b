"""Tasks and wrappers whose recordings are easily misread."""

from copy import deepcopy

import gymnasium as gym
import numpy as np
from gymnasium import spaces


class Drift(gym.Env):
    """Each action moves a place by its own amount, for `length` steps. `cue` is fixed for an episode."""

    action_space = spaces.Discrete(2)
    observation_space = spaces.Dict(cue=spaces.Box(0, 1), place=spaces.Box(0, 9), time=spaces.Discrete(9))

    def __init__(self, length=4, moves=(0.5, 1), counts=False, copies_first=False):
        self.length, self.moves, self.counts, self.copies_first = length, moves, counts, copies_first

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        (self.cue, self.place), self.time = self.np_random.random((2, 1), np.float32), 0
        return (deepcopy if self.copies_first else dict)(self.observation()), {}

    def observation(self):
        return {"cue": self.cue, "place": self.place, "time": self.time * self.counts}

    def step(self, action):
        self.place += self.moves[action]  # In place, so every observation of an episode has this one array.
        self.time += 1
        return self.observation(), 1.0, self.time == self.length, False, {}


class Dials(gym.Env):
    """One step, with Dicts in the order of `keys`. Only `low: 1, wide: 0` and `low: 0, wide: 2` are legal."""

    def __init__(self, keys=("wide", "low")):
        self.action_space = spaces.Dict([(key, spaces.Discrete(3 if key == "wide" else 2)) for key in keys])
        self.observation_space = spaces.Dict([(key, spaces.Box(0, 9)) for key in keys])
        legal = np.array([[0, 0, 1], [1, 0, 0]])
        self.info = {"action_mask": legal if keys[0] == "low" else legal.T}

    def reset(self, *, seed=None, options=None):
        return {"wide": np.float32([7]), "low": np.float32([2])}, self.info

    def step(self, action):
        return self.reset()[0], float(action["low"]), True, False, self.info


class Speck(gym.Env):
    """One step, on a picture with one faint pixel."""

    action_space, observation_space = spaces.Discrete(2), spaces.Box(0, 255, (32, 32), np.uint8)
    picture = np.pad(np.uint8([[3]]), (10, 21))

    def reset(self, *, seed=None, options=None):
        return self.picture, {}

    def step(self, action):
        return self.picture, 1.0, True, False, {}


class Bonus(gym.Wrapper):
    def __init__(self, env, bonus):
        super().__init__(env)
        self.bonus = bonus

    def step(self, action):
        observation, reward, *rest = self.env.step(action)
        return observation, reward + self.bonus, *rest
