"""Tasks with the habits that users' own have."""

import os
import time
from pathlib import Path

import gymnasium as gym
import numpy as np
from gymnasium import spaces


class Lamps(gym.Env):
    """Five steps, each of which pays 1 for naming the lamp that is lit."""

    observation_space = spaces.Discrete(2)
    action_space = spaces.Discrete(2)

    def light(self):
        return int(self.np_random.integers(2))

    def pay(self, action):
        return float(action == self.lamp)

    def info(self):
        return {}

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.time, self.total, self.lamp = 0, 0.0, self.light()
        return self.lamp, self.info()

    def step(self, action):
        reward = self.pay(action)
        self.time, self.total, self.lamp = self.time + 1, self.total + reward, self.light()
        return self.lamp, reward, self.time == 5, False, self.info()


class Levers(Lamps):
    """The second lever must name the lamp from 10 on. The first may never be pulled to 0."""

    action_space = spaces.Tuple([spaces.Discrete(3), spaces.MultiDiscrete([2], start=[10])])

    def action_masks(self):
        return [0, 1, 1], [1, 1]

    def pay(self, action):
        assert action in self.action_space and action[0]
        return super().pay(action[1][0] - 10)


class Tour(gym.Env):
    """Each of three stops may be made once. The entry `mask` has `size` flags."""

    action_space = spaces.Discrete(3)

    def __init__(self, size=3):
        self.size = size
        self.observation_space = spaces.Dict(left=spaces.Discrete(4), mask=spaces.MultiBinary(size))

    def reset(self, seed=None, options=None):
        self.open = np.ones(self.size, np.int8)
        return {"left": 3, "mask": self.open.copy()}, {}

    def step(self, action):
        assert self.open[action] or self.size != 3, "an illegal action was played"
        self.open[action] = 0
        left = int(self.open[:3].sum())
        return {"left": left, "mask": self.open.copy()}, 1.0, not left, False, {}


class Sensors(Tour):
    """Its entry `mask` tells which sensors work."""

    def step(self, action):
        return {"left": 0, "mask": np.int8([1, 1, 0])}, float(action == 2), True, False, {}


class Reporting(Lamps):
    """It speaks of success only when there is one: a return of 3 or more."""

    def info(self):
        found = {"total": np.float32(self.total), "step": self.time, "cost": {"fuel": 2 * self.total}}
        return found | ({"is_success": np.True_} if self.total >= 3 else {})


class Unrewarding(Lamps):
    def pay(self, action):
        return 0.0


class Noisy(Lamps):
    """No seed repeats it."""

    def pay(self, action):
        return float(os.urandom(1)[0])


class Sampling(Lamps):
    """It draws from its space, and from a generator that its `reset` does not seed."""

    def __init__(self):
        self.action_space = spaces.Discrete(2)

    def light(self):
        return int(self.action_space.sample() + self.np_random.integers(2)) % 2

    def reset(self, seed=None, options=None):
        return super().reset()


class SharedClock(gym.Env):
    """All copies in a process advance one clock. An episode has 7 steps, each of which pays 1."""

    observation_space, action_space = spaces.Box(0, 999, ()), spaces.Discrete(2)
    clock = [0]  # noqa: RUF012

    def reset(self, seed=None, options=None):
        self.clock[0] = 0
        return np.float32(0), {}

    def step(self, action):
        self.clock[0] += 1
        return np.float32(self.clock[0]), 1.0, self.clock[0] >= 7, False, {}


class HiddenClock(SharedClock):
    """The shared clock shows only in when an episode ends, which is after 150 steps."""

    def step(self, action):
        self.clock[0] += 1
        return np.float32(0), 1.0, self.clock[0] >= 150, False, {}


class Licensed(Lamps):
    """Only one copy may be open at a time, or with `once` be opened in a process at all."""

    is_taken = False

    def __init__(self, once=False):
        if Licensed.is_taken:
            raise RuntimeError("the simulator is already running")
        Licensed.is_taken, self.once = True, once

    def close(self):
        Licensed.is_taken = self.once


class Breaking(Lamps):
    """Goes wrong at step `at` of a copy's life."""

    def __init__(self, at, how):
        self.left, self.how = at, how

    def die(self):
        if os.fork() == 0:  # Like a simulator's helper, it lives on with the worker's pipes.
            time.sleep(600)
        os._exit(3)

    def pay(self, action):
        self.left -= 1
        if not self.left:
            ways = {"die": self.die, "hang": lambda: time.sleep(600)}
            return ways.get(self.how, lambda: float("nan") if self.how == "nan" else 1 / 0)()
        return super().pay(action)


class Drawing(Lamps):
    def render(self):
        return np.full((16, 16, 3), 0.5)


class Signalling(Lamps):
    """Leaves a file in `folder` when it has stepped and when it has closed. Its frames overfill a pipe."""

    observation_space = gym.spaces.Box(0, 255, (2**20,), np.uint8)

    def __init__(self, folder):
        self.folder = Path(folder)

    def reset(self, *, seed=None, options=None):
        return np.zeros(2**20, np.uint8), {}

    def step(self, action):
        (self.folder / "stepped").touch()
        return np.ones(2**20, np.uint8), 1.0, False, False, {}

    def close(self):
        (self.folder / "closed").touch()
