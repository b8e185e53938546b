"""Tasks and wrappers that keep something from one episode to the next."""

from collections import deque
from types import SimpleNamespace

import gymnasium as gym
import numpy as np
from gymnasium.envs.classic_control import CartPoleEnv

RESETS = 0


class Walk(gym.Env):
    """Six steps along a line, each of which pays the position. With `reuses`, it has one array for all."""

    observation_space, action_space = gym.spaces.Box(-99, 99, (2,)), gym.spaces.Discrete(2)

    def __init__(self, reuses=False):
        self.view = np.asarray if reuses else np.array

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.place = np.float32([self.np_random.normal(), 0])
        return self.view(self.place), {}

    def step(self, action):
        self.place += (2 * action - 1, 1)
        return self.view(self.place), float(self.place[0]), self.place[1] == 6, False, {}


class Lessons(Walk):
    """From its 31st episode on, it pays double. So the first 30 do not show that it counts."""

    def __init__(self):
        super().__init__()
        self.course = SimpleNamespace(episodes=0)

    def reset(self, seed=None, options=None):
        self.course.episodes += 1
        return super().reset(seed=seed)

    def step(self, action):
        observation, reward, *rest = super().step(action)
        return observation, reward * (1 + (self.course.episodes > 30)), *rest


class SavedLessons(Lessons):
    def state(self):
        return {"episodes": self.course.episodes, "place": self.place}

    def load_state(self, state):
        self.course.episodes, self.place = state["episodes"], state["place"]


class Unsavable(SavedLessons):
    def state(self):
        return self.course


class GlobalCount(Walk):
    def reset(self, seed=None, options=None):
        global RESETS
        RESETS += 1
        return super().reset(seed=seed)


class GrowingPole(CartPoleEnv):
    """Its base class hides the method `state` behind an attribute."""

    def reset(self, seed=None, options=None):
        self.length += 0.01
        return super().reset(seed=seed)

    def state(self):
        return self.length

    def load_state(self, state):
        self.length = state


class Bonus(gym.Wrapper):
    """Pays more for a place that has been visited less."""

    def __init__(self, env):
        super().__init__(env)
        self.visits = {}

    def step(self, action):
        observation, reward, *rest = self.env.step(action)
        cell = (round(observation[0]), int(observation[1]))
        self.visits[cell] = self.visits.get(cell, 0) + 1
        return observation, reward + 1 / self.visits[cell], *rest

    def state(self):
        return self.visits

    def load_state(self, state):
        self.visits = state


class Centred(gym.ObservationWrapper):
    def __init__(self, env):
        super().__init__(env)
        self.total, self.count = 0.0, 0

    def observation(self, observation):
        self.total, self.count = self.total + observation, self.count + 1
        return observation - self.total / self.count


class Scaled(gym.RewardWrapper):
    squares = 1.0

    def reward(self, reward):
        self.squares += 0.01 * (reward**2 - self.squares)
        return reward / self.squares**0.5


class Deferred(gym.Wrapper):
    """Pays all at an episode's end, and clears its sum only then."""

    owed = 0.0

    def step(self, action):
        observation, reward, terminated, truncated, info = self.env.step(action)
        self.owed += reward
        paid = self.owed * (terminated or truncated)
        self.owed -= paid
        return observation, paid, terminated, truncated, info


class Noise(gym.ObservationWrapper):
    """Its generator and its count go on across resets, and take no notice of what they meet."""

    def __init__(self, env):
        super().__init__(env)
        self.rng, self.count = np.random.default_rng(0), 0

    def observation(self, observation):
        self.count += 1
        return observation + np.float32(self.rng.normal() / self.count)


class Smooth(gym.ObservationWrapper):
    """Averages the last three observations, which it neither copies nor forgets at a reset."""

    def __init__(self, env):
        super().__init__(env)
        self.frames = deque(maxlen=3)

    def observation(self, observation):
        self.frames.append(observation)
        return np.mean(self.frames, axis=0)


def normalized(frozen=False):
    env = gym.wrappers.NormalizeObservation(Walk())
    env.update_running_mean = not frozen
    return gym.wrappers.ClipReward(env, -9, 9)


class Holder(gym.Env):
    """Plays a normalized task that it holds, without being a wrapper."""

    def __init__(self):
        self.inner = inner = normalized()
        self.observation_space, self.action_space = inner.observation_space, inner.action_space
        self.reset, self.step = inner.reset, inner.step


class Orders(gym.Env):
    """Only its text tells which action pays, unless `words` is 1."""

    observation_space = gym.spaces.Dict(order=gym.spaces.Text(9), time=gym.spaces.Discrete(2))
    action_space = gym.spaces.Discrete(2)

    def __init__(self, words=2):
        self.words = words

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.wanted = int(self.np_random.integers(self.words))
        return {"order": ("left", "right")[self.wanted], "time": 0}, {}

    def step(self, action):
        return {"order": ("left", "right")[self.wanted], "time": 1}, action == self.wanted, True, False, {}
