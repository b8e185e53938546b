"""Training against a pool of the agent's earlier selves."""

from collections import deque
from collections.abc import Callable
from typing import Any

import numpy as np

from ....core.config.kinds.two_player import TwoPlayerEnv
from ....core.config.schedule import periods_crossed
from ....core.protocols import QFunction
from ....core.seeds import Purpose
from ....core.types import Episode, State, Step
from ....envs.two_player.table import Strategy, Table
from ....envs.two_player.versus import Seated
from .selves import EarlierSelf, MakeSelf


class Pool:
    """Wraps the games that `seat` makes against the pool, and counts their steps to keep it up to date."""

    def __init__(self, seat: Callable[[Strategy], Seated], config: TwoPlayerEnv, make_self: MakeSelf) -> None:
        assert config.pool_every
        self._envs, self._every, self._make_self = seat(self._choose), config.pool_every, make_self
        self._selves: deque[EarlierSelf] = deque(maxlen=config.pool_size)
        self._steps = 0

    def __getattr__(self, name: str) -> Any:
        return getattr(self._envs, name)

    def follow(self, network: QFunction) -> None:
        """Take the selves from this network, starting with its present weights."""
        self._network = network
        self._selves.append(self._make_self(network.weights(), self._steps))

    def _choose(self, table: Table, games: np.ndarray) -> np.ndarray:
        """Each game's seed picks one of the selves, all of which are equally likely."""
        picks = table.seeds[games] // len(Purpose) % len(self._selves)  # A seed's low bits are its purpose.
        actions = np.empty(len(games), np.int64)
        for pick in np.unique(picks).tolist():
            actions[picks == pick] = self._selves[pick].strategy(table, games[picks == pick])
        return actions

    def step(self, actions: np.ndarray) -> tuple[Step, list[Episode]]:
        before, self._steps = self._steps, self._steps + len(actions)
        if periods_crossed(self._every, before, self._steps):
            self.follow(self._network)
        return self._envs.step(actions)

    def state(self) -> State:
        selves = {str(place): each.state() for place, each in enumerate(self._selves)}
        return self._envs.state() | {"pool": {"steps": self._steps, "selves": selves}}

    def restore(self, state: State) -> list[int]:
        self._steps, selves = state["pool"]["steps"], state["pool"]["selves"]
        self._selves.clear()
        self._selves.extend(self._make_self(**selves[str(place)]) for place in range(len(selves)))
        return self._envs.restore(state)
