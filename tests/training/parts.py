"""Environments and wrappers that the tests' configs name as a user would."""

import atexit
import os
import sys
import traceback
from itertools import count
from select import select

import gymnasium as gym
import numpy as np


class Counting(gym.Wrapper):
    """Counts the steps of a run, and not those with which planning tries the task."""

    def __init__(self, env):
        super().__init__(env)
        self.steps = 0

    def step(self, action):
        if any(frame.f_code.co_name == "make_plan" for frame, _ in traceback.walk_stack(None)):
            return self.env.step(action)
        self.steps += 1
        return self.change(*self.env.step(action))


class Stall(Counting):
    """Waits at step $STALL_AT for stdin to close, so that a signal arrives at a known moment."""

    def __init__(self, env, fork=False):
        super().__init__(env)
        self.fork = fork

    def change(self, *result):
        if self.steps == int(os.environ.get("STALL_AT", 0)):
            is_worker = self.fork and os.fork() == 0
            if is_worker or not self.fork:
                os.write(2, b"stalled\n")
            while not select([0], [], [], 0.02)[0]:  # Python handles a signal only once it wakes.
                pass
            if is_worker:
                os._exit(0)
        return result


class Fault(Counting):
    def __init__(self, env, at, what):
        super().__init__(env)
        self.at, self.what = at, what

    def change(self, observation, reward, *rest):
        if self.steps >= self.at:
            if self.what == "raise":
                raise ZeroDivisionError("the simulator broke")
            if self.what == "exit":
                sys.exit(0)
            observation = observation * np.nan if self.what == "observation" else observation
            reward = {"reward": np.inf, "huge": 3e38}.get(self.what, reward)  # Two huge ones overflow.
        return observation, reward, *rest


class Chatty(gym.Wrapper):
    """Prints to stdout in each way that a simulator might."""

    def __init__(self, env):
        super().__init__(env)
        print("from Python")
        os.write(1, b"from C\n")
        atexit.register(print, "from an exit hook")


class Maze(gym.Env):
    """Random observations, rewards, masks and episode lengths, all of which follow from the seed."""

    observation_space = gym.spaces.Box(0, 255, (3,), np.uint8)

    def __init__(self):
        self.action_space = gym.spaces.Discrete(int(os.environ.get("MAZE_ACTIONS", 3)), start=5)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.total = 0
        return self.observe()

    def step(self, action):
        assert self.mask[action - 5], "an illegal action was played"
        self.total += action
        observation, info = self.observe()
        return observation, self.np_random.normal(action - 6), self.np_random.random() < 0.06, False, info

    def observe(self):
        self.mask = self.np_random.permutation(self.action_space.n) > 0
        observation = self.np_random.integers(self.total, size=3, endpoint=True).astype(np.uint8)
        return observation, {"action_mask": self.mask}


class Unseeded(gym.Env):
    """Observes (a number that no other episode has, the step). No seed brings an episode back."""

    observation_space = gym.spaces.Box(0, 2**24, (2,), np.float32)
    action_space = gym.spaces.Discrete(2)
    # The file is imported anew for each stretch of a run.
    episodes = count(int(os.environ.get("FIRST_EPISODE", 0)))

    def reset(self, *, seed=None, options=None):
        self.episode, self.steps = next(self.episodes), 0
        return np.float32([self.episode, 0]), {}

    def step(self, action):
        self.steps += 1
        return np.float32([self.episode, self.steps]), 1.0, False, self.steps == 20, {}
