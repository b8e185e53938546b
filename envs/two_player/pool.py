"""Training against a pool of snapshots of the agent."""

from collections import deque
from collections.abc import Callable
from typing import Any

import numpy as np

from ...agents.learners.base import QFunction
from ...core.config.schedule import periods_crossed
from ...core.seeds import Purpose
from ...core.types import Episode, State, Step
from .section import TwoPlayerEnv
from .snapshots import MakeSnapshot, Snapshot
from .table import Strategy, Table
from .versus import Seated


class Pool:
    """Training games against snapshots of the agent, to which one is added every `env.pool_every` steps.

    `seat` makes the games, given their opponent.
    """

    def __init__(
        self, seat: Callable[[Strategy], Seated], config: TwoPlayerEnv, make_snapshot: MakeSnapshot
    ) -> None:
        assert config.pool_every
        self._envs, self._every, self._make_snapshot = seat(self._choose), config.pool_every, make_snapshot
        self._snapshots: deque[Snapshot] = deque(maxlen=config.pool_size)
        self._steps = 0

    def __getattr__(self, name: str) -> Any:
        return getattr(self._envs, name)

    def follow(self, network: QFunction) -> None:
        """Take the snapshots from this network, starting with its present weights."""
        self._network = network
        self._snapshots.append(self._make_snapshot(network.weights(), self._steps))

    def _choose(self, table: Table, games: np.ndarray) -> np.ndarray:
        """Return the opponents' actions. Each game's seed picks its snapshot, uniformly."""
        picks = (
            table.seeds[games] // len(Purpose) % len(self._snapshots)
        )  # A seed's low bits are its purpose.
        actions = np.empty(len(games), np.int64)
        for pick in np.unique(picks).tolist():
            actions[picks == pick] = self._snapshots[pick].strategy(table, games[picks == pick])
        return actions

    def step(self, actions: np.ndarray) -> tuple[Step, list[Episode]]:
        before, self._steps = self._steps, self._steps + len(actions)
        if periods_crossed(self._every, before, self._steps):
            self.follow(self._network)
        return self._envs.step(actions)

    def state(self) -> State:
        snapshots = {str(place): each.state() for place, each in enumerate(self._snapshots)}
        return self._envs.state() | {"pool": {"steps": self._steps, "selves": snapshots}}

    def restore(self, state: State) -> list[int]:
        self._steps, snapshots = state["pool"]["steps"], state["pool"]["selves"]
        self._snapshots.clear()
        self._snapshots.extend(
            self._make_snapshot(**snapshots[str(place)]) for place in range(len(snapshots))
        )
        return self._envs.restore(state)
