"""A goal task whose goals take several forms."""

import gymnasium as gym
import numpy as np
from gymnasium import spaces

FORMS = {
    "box": (spaces.Box(100, 130, (1,)), lambda place: np.array([100 + 10 * place], np.float32)),
    "discrete": (spaces.Discrete(4, start=5), lambda place: place + 5),
    "bytes": (spaces.Box(0, 30, (2,), np.uint8), lambda place: np.array([place * 10, 7], np.uint8)),
    "packed": (spaces.MultiDiscrete([2, 2]), lambda place: np.array(divmod(place, 2))),
}


class Walk(gym.Env):
    """Four places in a line, of which the last is the goal. The actions are left and right."""

    def __init__(self, form="box", ends=True, says=False, batches=True, fault=None):
        (space, self.shown), self.ends, self.batches, self.fault = FORMS[form], ends, batches, fault
        self.axes = tuple(range(-len(space.shape), 0))
        other = spaces.Box(0, 255, (8, 8, 3), np.uint8) if form == "packed" else spaces.Box(0, 1, (1,))
        desired = spaces.Box(0, 200, (2,)) if fault == "spaces" else space
        self.observation_space = spaces.Dict(achieved_goal=space, blank=other, desired_goal=desired)
        self.action_space = spaces.Discrete(2)
        if says:
            self.compute_terminated = lambda achieved, desired, info: self.is_at(achieved, desired)
        if fault != "no method":
            self.compute_reward = self.reward

    def observation(self, place, goal=3):
        space = self.observation_space
        desired = np.zeros(2, np.float32) if self.fault == "spaces" else self.shown(goal)
        blank = np.zeros(space["blank"].shape, space["blank"].dtype)
        return {"achieved_goal": self.shown(place), "blank": blank, "desired_goal": desired}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = int(self.np_random.integers(3))
        return self.observation(self.place), {}

    def step(self, action):
        self.place = min(max(self.place + 2 * action - 1, 0), 3)
        reward = -1.0 if self.fault == "flat" else (self.place == 3) - 1.0
        return self.observation(self.place), reward, self.ends and self.place == 3, False, {}

    def is_at(self, achieved, desired):
        assert np.asarray(achieved).dtype == self.observation_space["achieved_goal"].dtype
        return np.all(np.abs(achieved - 1.0 * desired) < 1e-3, self.axes if self.batches else None)

    def reward(self, achieved, desired, info):
        if self.fault == "info":
            return -info["cost"]
        return self.is_at(achieved, desired) * (self.fault != "flat") - 1.0


class Rail(gym.Env):
    """Every action moves one place on, from 0 to the goal at 150. `fault` names what is odd in its rules."""

    observation_space = spaces.Dict(achieved_goal=spaces.Box(0, 200), desired_goal=spaces.Box(0, 200))
    action_space = spaces.Discrete(2)

    def __init__(self, fault):
        self.fault = fault
        if fault in ("own end", "goes on"):
            self.compute_terminated = lambda a, d, _: a[..., 0] == (150 if fault == "own end" else d[..., 0])

    def reset(self, *, seed=None, options=None):
        self.place = 0
        return self.observation(), {}

    def observation(self):
        return {"achieved_goal": np.float32([self.place]), "desired_goal": np.float32([150])}

    def step(self, action):
        self.place += 1
        reward = self.compute_reward(*self.observation().values(), {})
        reward -= 0.5 * (self.fault == "toll" and self.place == 120)
        ends = self.fault != "goes on" and self.place == 150 - (self.fault == "ends near")
        return self.observation(), float(reward), ends, False, {}

    def compute_reward(self, achieved, desired, info):
        place = np.full_like(achieved, self.place) if self.fault == "own place" else achieved
        distance = np.abs(place - (150 if self.fault == "own goal" else desired))[..., 0]
        if self.fault == "ends near":
            return -distance
        return -1.0 * (distance > 0.1) - 5.0 * (self.fault == "mud") * (achieved[..., 0] == 120)
