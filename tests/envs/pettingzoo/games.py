"""Small PettingZoo games and opponents, each with one of the features that a user's game may have."""

import random

import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv, ParallelEnv


class Stones(AECEnv):
    """Take one or two stones. Whoever takes the last wins. The mask is in `info`."""

    def __init__(self, stones=7, players=2, loser=-1, plies=None, again=False, strict=True):
        super().__init__()
        self.possible_agents = [f"p{number}" for number in range(players)]
        self.first, self.loser, self.limit, self.again = stones, loser, plies, again
        self.strict = strict

    def observation_space(self, agent):
        return spaces.Discrete(self.first + 1)

    def action_space(self, agent):
        return spaces.Discrete(2, start=1)

    def reset(self, seed=None, options=None):
        self.agents, self.agent_selection = list(self.possible_agents), "p0"
        self.stones, self.plies = self.first, 0
        self.rewards, self._cumulative_rewards = dict.fromkeys(self.agents, 0), dict.fromkeys(self.agents, 0)
        self.terminations = dict.fromkeys(self.agents, False)
        self.truncations = dict.fromkeys(self.agents, False)

    @property
    def infos(self):
        legal = np.array([self.stones >= 1, self.stones >= 2])
        return {agent: {"action_mask": legal & (agent == self.agent_selection)} for agent in self.agents}

    def observe(self, agent):
        return self.stones

    def step(self, action):
        mover = self.agent_selection
        other = "p1" if mover == "p0" else "p0"
        assert not self.strict or 1 <= action <= min(self.stones, 2)
        action = min(action, self.stones)
        self.stones, self.plies = self.stones - action, self.plies + 1
        self.rewards = {mover: 0, other: 0} if self.stones else {mover: 1, other: self.loser}
        self.terminations = dict.fromkeys(self.agents, not self.stones)
        self.truncations = dict.fromkeys(self.agents, self.plies == self.limit)
        self.agent_selection = mover if self.again and action == 2 else other
        self._deads_step_first()


class Dice(Stones):
    """The pile's size comes from Python's global generator."""

    def reset(self, seed=None, options=None):
        super().reset()
        self.stones = random.randint(1, self.first)


class Printed(Stones):
    metadata = {"render_modes": ["human"]}  # noqa: RUF012

    def render(self):
        print("o" * self.stones)


class Shared(Stones):
    pile = [0]  # noqa: RUF012
    stones = property(lambda self: self.pile[0], lambda self, stones: self.pile.__setitem__(0, stones))


class Vanishing(Stones):
    infos = {}  # noqa: RUF012

    def action_masks(self):
        return np.array([self.stones >= 1, self.stones >= 2])

    def observe(self, agent):
        return self.stones or None

    def step(self, action):
        super().step(action)
        if not self.stones:
            self.agents, self.agent_selection, self._skip_agent_selection = [], None, None


class Unequal(Stones):
    def action_space(self, agent):
        return spaces.Discrete(2 + (agent == "p1"))


class Together(ParallelEnv):
    pass


def perfect(observation, mask):
    return observation % 3 or 1


def lucky(observation, mask, rng):
    return 1 + rng.choice(np.flatnonzero(mask))


def globally_random(observation, mask):
    return 1 + random.choice(np.flatnonzero(mask))


def greedy(observation, mask):
    return 2


def leftmost(observation, mask):
    assert observation.shape == (3, 6, 7)
    return mask.argmax()


def blind():
    return 1


def any_legal(observation, mask, rng):
    """It plays any of the tests' games. Only those of `Stones` have a number for an observation."""
    return rng.choice(np.flatnonzero(mask)) + isinstance(observation, int)
