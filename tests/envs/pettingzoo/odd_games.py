"""Small games that keep or break PettingZoo's promises in one way each."""

import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv

PLAYERS = ["north", "south"]


class Base(AECEnv):
    """A game whose `play` returns each seat's reward. `limit` plies truncate it, or end it if `ends`."""

    seen = spaces.Discrete(1)

    def __init__(self, limit=4, ends=True, **settings):
        self.possible_agents, self.limit, self.ends, self.games = PLAYERS, limit, ends, 0
        vars(self).update(settings)

    def observation_space(self, agent):
        return self.seen

    def action_space(self, agent):
        return spaces.Discrete(2)

    def observe(self, agent):
        return 0

    def reset(self, seed=None, options=None):
        self.agents, self.agent_selection = list(PLAYERS), PLAYERS[0]
        self.rewards, self._cumulative_rewards, self.terminations, self.truncations = (
            dict.fromkeys(PLAYERS, 0) for _ in range(4)
        )
        self.infos = {agent: {} for agent in PLAYERS}
        self.plies, self.games, self.rng = 0, self.games + 1, np.random.default_rng(seed)
        self.deal()

    def deal(self):
        pass

    def step(self, action):
        mover = self.agent_selection
        assert not (self.terminations[mover] or self.truncations[mover])
        seat = PLAYERS.index(mover)
        self.plies += 1
        self.pay(mover, dict(zip(PLAYERS, self.play(seat, action), strict=True)))
        self.agent_selection = PLAYERS[1 - seat]
        if self.plies >= self.limit:
            self.finish(self.terminations if self.ends else self.truncations)

    def pay(self, mover, paid):
        self.rewards, self._cumulative_rewards[mover] = paid, 0
        self._accumulate_rewards()

    def finish(self, flags):
        flags.update(dict.fromkeys(PLAYERS, True))


class Wages(Base):
    """Action `a` pays the mover and the other `wages[a]`, from game number `since` on."""

    wages, since = ((1, -1), (0, 0)), 0

    def play(self, seat, action):
        own, other = self.wages[action] if self.games >= self.since else (0, 0)
        return (other, own) if seat else (own, other)


class OnlyRewards(Wages):
    def pay(self, mover, paid):
        self.rewards = paid


class OnlyLast(Wages):
    def pay(self, mover, paid):
        self._cumulative_rewards[mover] = 0
        for agent, reward in paid.items():
            self._cumulative_rewards[agent] += reward


class NeverCleared(Wages):
    def pay(self, mover, paid):
        self.rewards = paid
        self._accumulate_rewards()


class OwnLast(Wages):
    def deal(self):
        self.owed = dict.fromkeys(PLAYERS, 0)

    def pay(self, mover, paid):
        self.owed = {agent: self.owed[agent] + paid[agent] for agent in PLAYERS}

    def last(self, observe=True):
        reward, self.owed[self.agent_selection] = self.owed[self.agent_selection], 0
        return 0, reward, *super().last()[2:]


class Stale(OnlyLast):
    """A ply that pays nothing leaves the `rewards` of the one before."""

    def pay(self, mover, paid):
        super().pay(mover, paid)
        self.rewards = paid if any(paid.values()) else self.rewards


class Doubled(Wages):
    def pay(self, mover, paid):
        super().pay(mover, paid)
        self.rewards = {agent: 2 * reward for agent, reward in paid.items()}


class Emptied(Wages):
    def finish(self, flags):
        super().finish(flags)
        self.agents = []


class Clocked(Wages):
    seen = spaces.Discrete(4)

    def observe(self, agent):
        return self.plies


class KeepsTheTurn(Wages):
    def finish(self, flags):
        super().finish(flags)
        self.agent_selection = PLAYERS[(self.plies - 1) % 2]


class Deals(Base):
    """The first seat wins this copy's first game, and loses all later ones."""

    def play(self, seat, action):
        return (1, -1) if self.games == 1 else (-1, 1)


class SharedDeals(Deals):
    seen, board = spaces.Discrete(5), [0]

    def observe(self, agent):
        return self.board[0]

    def play(self, seat, action):
        self.board[0] = self.plies
        return super().play(seat, action)


class Ball(Base):
    """Players push a ball up or down, and north scores at the top. `view` is what they are shown."""

    seen, view, real = spaces.Box(-9, 9, (2,)), "fixed", False

    def deal(self):
        self.height = 0

    def observe(self, agent):
        side = -1 if agent == "south" else 1
        shown = {"fixed": [self.height, 0], "own": [side * self.height, 0], "turn": [self.height, side]}
        return np.array(shown[self.view], np.float32)

    def play(self, seat, action):
        push = self.rng.uniform(0.5, 2) if self.real else self.rng.integers(1, 3)
        self.height += push * (2 * action - 1) * (-1 if seat and self.view == "own" else 1)
        if abs(self.height) < 3:
            return 0, 0
        self.finish(self.terminations)
        return np.sign(self.height), -np.sign(self.height)


class Pawns(Base):
    """Each player moves its own pawn round a ring. Both see north's first, or else the sum and the round."""

    seen, counts_rounds = spaces.Box(0, 99, (2,)), False

    def deal(self):
        self.cells = [0, 0]

    def observe(self, agent):
        return np.array(
            [sum(self.cells) % 3, self.plies // 2] if self.counts_rounds else self.cells, np.float32
        )

    def play(self, seat, action):
        self.cells[seat] = (self.cells[seat] + 1 + action) % 3
        return 0, 0


class Guess(Base):
    """North is shown a coin, and south, who is not, guesses it."""

    seen = spaces.Discrete(3)

    def deal(self):
        self.coin = self.rng.integers(2)

    def observe(self, agent):
        return self.coin if agent == "north" else 2

    def play(self, seat, action):
        won = seat * (1 if action == self.coin else -1)
        return -won, won


class Spoilt(Wages):
    """From its third ply, the game's attribute `name` is `value`."""

    def deal(self):
        self.infos = {agent: {"action_mask": np.ones(2)} for agent in PLAYERS}

    def step(self, action):
        super().step(action)
        if self.plies == 3:
            nan_masks = {agent: {"action_mask": np.array([np.nan, 0])} for agent in PLAYERS}
            setattr(self, self.name, nan_masks if self.value == "NaN" else self.value)


class Described(Wages):
    seen = spaces.Dict(position=spaces.Discrete(1), turn=spaces.Text(9))

    def observe(self, agent):
        return {"position": 0, "turn": agent}


class Sensed(Wages):
    seen = spaces.Dict(position=spaces.Discrete(1), mask=spaces.MultiBinary(2))

    def observe(self, agent):
        return {"position": 0, "mask": np.array([1, 0])}


class LateMask(Wages):
    def step(self, action):
        super().step(action)
        if self.plies == 3:
            self.infos = {agent: {"action_mask": np.array([1, 0])} for agent in PLAYERS}


class Curriculum(Wages):
    """It pays from game number `since` on, and saves its count of games."""

    def state(self):
        return {"games": self.games}

    def load_state(self, state):
        self.games = state["games"]
