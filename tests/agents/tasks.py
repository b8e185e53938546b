"""An environment that the tests' configs name as a user would."""

import gymnasium as gym
import numpy as np


class Table(gym.Env):
    """An MDP given as tables [state][action]. Episodes start anywhere, unless `start` is given.

    A successor of -1 terminates. A reward that is a list is drawn from evenly.
    """

    def __init__(self, successors, rewards, legal=None, start=None, image=False):
        self.successors, self.rewards, self.legal, self.start = successors, rewards, legal, start
        self.image, self.states = image, len(successors)
        self.action_space = gym.spaces.Discrete(len(successors[0]))
        self.observation_space = gym.spaces.Discrete(self.states)
        if image:
            self.observation_space = gym.spaces.Box(0, 255, (self.states, self.states), np.uint8)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = int(self.np_random.integers(self.states)) if self.start is None else self.start
        return self.observe(), self.info(False)

    def step(self, action):
        assert self.legal is None or self.legal[self.state][action], "an illegal action was played"
        reward, successor = self.rewards[self.state][action], self.successors[self.state][action]
        if isinstance(reward, list):
            reward = reward[self.np_random.integers(len(reward))]
        self.state = max(successor, 0)
        return self.observe(), float(reward), successor < 0, False, self.info(successor < 0)

    def observe(self):
        return (
            np.diag(255 * (np.arange(self.states) == self.state)).astype(np.uint8)
            if self.image
            else self.state
        )

    def info(self, terminated):
        if self.legal is None:
            return {}
        return {"action_mask": np.array(self.legal[self.state], bool) & (not terminated)}


class Cue(gym.Env):
    """Shows one of two cues, then blanks. The action of the last step pays 1 if it is the cue.

    With `echo`, there is no cue, and the last action must be the first one again.
    """

    def __init__(self, steps=3, echo=False, masked=False):
        self.steps, self.echo, self.masked = steps, echo, masked
        self.action_space = gym.spaces.Discrete(2 + masked)
        self.observation_space = gym.spaces.Discrete(3)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cue, self.time = int(self.np_random.integers(2)), 0
        return 2 if self.echo else self.cue, self.info()

    def step(self, action):
        assert action < 2, "an illegal action was played"
        self.cue, self.time = action if self.echo and not self.time else self.cue, self.time + 1
        is_last = self.time == self.steps
        return 2, float(is_last and action == self.cue), is_last, False, self.info()

    def info(self):
        return {"action_mask": np.array([1, 1, 0], bool)} if self.masked else {}
