"""Teams that are written in the ways that users write them."""

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Discrete, Tuple
from pettingzoo import ParallelEnv


class Shift(ParallelEnv):
    """Agent 7 leaves after one step, and 3 and 5 after two. Only 3 succeeds, and there is no metadata."""

    def __init__(self, habit=""):
        self.possible_agents, self.habit = [7, 3, 5], habit
        if isinstance(habit, int):
            self.state = lambda: np.zeros(habit)

    def observation_space(self, agent):
        return Discrete(3)

    def action_space(self, agent):
        return Discrete(2)

    def reset(self, seed=None, options=None):
        self.agents, self.time = self.possible_agents if self.habit == "one list" else [7, 3, 5], 0
        return dict.fromkeys(self.agents, 0), self._infos(self.agents)

    def step(self, actions):
        assert all(actions.values())
        self.time += 1
        ends = {agent: agent == 7 or self.time == 2 for agent in actions}
        self.agents[:] = [agent for agent in actions if not ends[agent]]
        rewards = dict.fromkeys(map(str, actions) if self.habit == "other keys" else actions, 1.0)
        return dict.fromkeys(actions, self.time), rewards, ends, {}, self._infos(actions)

    def _infos(self, agents):
        return {each: {"action_masks": [0, 1], "time": self.time, "is_success": each == 3} for each in agents}


class Squad(gym.Env):
    """The first agent leaves after one step, and may then only wait, which is action 1."""

    observation_space, action_space = Tuple([Discrete(4)] * 2), Tuple([Discrete(3)] * 2)

    def reset(self, seed=None, options=None):
        self.time = 0
        return [0, 0], {"action_mask": [[1, 0, 1], [1, 0, 1]]}

    def step(self, action):
        assert (action[0] == 1) == (self.time > 0)
        self.time += 1
        return [self.time] * 2, [1, 1], [True, self.time == 3], False, {"action_mask": [[0, 1, 0], [1, 0, 1]]}
