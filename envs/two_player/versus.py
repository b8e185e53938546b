"""Games against an opponent: the agent has the first seat in even-numbered games, and the second in odd."""

from collections.abc import Sequence

import numpy as np

from ...core.protocols import EnvsWrapper
from ...core.types import Episode, EpisodeStart, Metrics, State, Step
from .table import Strategy, Table, game_measures


class Seated(EnvsWrapper):
    """A table at which the agent has one seat of each game. A game's score is that seat's."""

    def __init__(self, table: Table, opponent: Strategy) -> None:
        super().__init__(table)
        self.table, self._opponent = table, opponent
        self._seats = np.zeros(len(table.observations), np.int64)

    @property
    def scores(self) -> list[float]:  # pyright: ignore[reportIncompatibleVariableOverride]
        return self._own(self.table.totals).tolist()

    def _own(self, rewards: np.ndarray) -> np.ndarray:
        return rewards[np.arange(len(self._seats)), self._seats]

    def reset(self, env: int, seed: int, number: int = 0) -> None:
        self.reset_together([EpisodeStart(env, seed, number)])

    def reset_together(self, starts: Sequence[EpisodeStart]) -> None:
        for env, seed, number in starts:
            self.table.reset(env, seed)
            self._seats[env] = number % 2

    def measures(self, env: int) -> Metrics:
        return game_measures(self.table, self._seats, env)

    def _replies(self, games: np.ndarray) -> np.ndarray:
        """Return the opponent's action where it is to move in one of the flagged `games`, and else -1."""
        actions = np.full(len(games), -1)
        if len(turns := np.flatnonzero(games & (self.table.movers != self._seats))):
            actions[turns] = self._opponent(self.table, turns)
        return actions

    def state(self) -> State:
        return self.table.state() | {"seats": self._seats}

    def restore(self, state: State) -> list[int]:
        self._seats[:] = state["seats"]
        return self.table.restore(state)


class Sparring(Seated):
    """Games against an opponent in which a step is one ply, so the agent learns from both sides' moves."""

    def step(self, actions: np.ndarray) -> tuple[Step, list[Episode]]:
        """Take a ply in each game. Where the opponent moves, its action replaces the one in `actions`."""
        replies = self._replies(actions >= 0)
        np.copyto(actions, replies, where=replies >= 0)
        step, episodes = self.table.step(actions)
        scores = self.scores
        return step, [episode._replace(score=scores[episode.env]) for episode in episodes]


class Versus(Seated):
    """Games against an opponent as a single-agent task: a step is the agent's move and all the replies.

    A self-play agent discounts each ply. It passes its gamma as `reply_discount`, which keeps these returns
    comparable with its Q values. In `training`, a game that would end before the agent's first move has
    nothing to teach, so the agent takes its other seat.
    """

    def __init__(
        self, table: Table, opponent: Strategy, reply_discount: float = 1.0, training: bool = False
    ) -> None:
        super().__init__(table, opponent)
        self._reply_discount, self._training = reply_discount, training
        self._moves = np.zeros(len(self._seats), np.int64)
        self._is_over = np.zeros(len(self._seats), bool)
        """The games that ended before the agent's first move. They get one step, which only pays."""

    def reset_together(self, starts: Sequence[EpisodeStart]) -> None:
        super().reset_together(starts)
        started = np.isin(np.arange(len(self._seats)), [start.env for start in starts])
        self._moves[started], self._is_over[started] = 0, self._play(self._replies(started)).ends[started]
        for env, seed, _ in starts if self._training else ():
            if self._is_over[env]:
                self.table.reset(env, seed)
                self._seats[env], self._is_over[env] = self.table.movers[env], False
        if self.table.masks is not None:
            self.table.masks[started & self._is_over] = True

    def step(self, actions: np.ndarray) -> tuple[Step, list[Episode]]:
        unplayed = self._is_over & (actions >= 0)
        step, totals = self._play(np.where(unplayed, -1, actions)), self._own(self.table.totals)
        step.rewards[unplayed], step.discounts[unplayed], step.ends[unplayed] = totals[unplayed], 0.0, True
        self._moves += actions >= 0
        ended = np.flatnonzero(step.ends).tolist()
        return step, [Episode(env, totals.item(env), self._moves.item(env)) for env in ended]

    def _play(self, actions: np.ndarray) -> Step:
        """Take these actions, and then the opponent's until the agent is to move or the game is over."""
        table, count = self.table, len(actions)
        rewards, discounts, ends = np.zeros(count), np.ones(count), np.zeros(count, bool)
        while (moved := actions >= 0).any():
            before = self._own(table.earned)
            ply, _ = table.step(actions)
            rewards += discounts * (self._own(table.earned) - before)
            ends[moved] = ply.ends[moved]
            discounts[ply.ends & (ply.discounts == 0)] = 0.0
            for env in np.flatnonzero(ply.ends & (discounts != 0) & (table.movers != self._seats)).tolist():
                if table.can_go_on(env):  # A time limit waits for the agent's turn, whose value it knows.
                    ends[env] = False
                else:  # The agent is out of the game, and earns no more.
                    discounts[env] = 0.0
            actions = self._replies(moved & ~ends)
            discounts[actions >= 0] *= self._reply_discount
        return Step(table.observations, table.masks, rewards, discounts, ends)

    def state(self) -> State:
        return super().state() | {"moves": self._moves, "is_over": self._is_over}

    def restore(self, state: State) -> list[int]:
        self._moves[:], self._is_over[:] = state["moves"], state["is_over"]
        failed = super().restore(state)
        if self.table.masks is not None:
            self.table.masks[self._is_over] = True
        return [env for env in failed if not self._is_over[env]]
