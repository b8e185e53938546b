"""Snapshots of the agent, and training against a pool of them."""

from collections import deque
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ...agents.learners.base import QFunction
from ...core.config.schedule import periods_crossed
from ...core.protocols import EnvsWrapper
from ...core.seeds import Purpose
from ...core.types import Episode, EpisodeStart, State, Step, Weights
from .section import TwoPlayerEnv
from .table import Strategy, Table
from .versus import Seated


class Snapshot(NamedTuple):
    """A frozen copy of the agent at an earlier step, to play against."""

    weights: Weights
    step: int
    strategy: Strategy

    def state(self) -> State:
        """Return the arguments from which a `MakeSnapshot` builds it again."""
        return {"weights": self.weights, "step": self.step}


MakeSnapshot = Callable[..., Snapshot]
"""Builds a snapshot from its `weights` and its `step`."""


class Pool(EnvsWrapper):
    """Training games against snapshots of the agent, to which one is added every `env.pool_every` steps.

    `seat` makes the games, given their opponent.
    """

    def __init__(
        self, seat: Callable[[Strategy], Seated], config: TwoPlayerEnv, make_snapshot: MakeSnapshot
    ) -> None:
        assert config.pool_every
        super().__init__(seat(self._choose))
        self._every, self._make_snapshot = config.pool_every, make_snapshot
        self._snapshots: deque[Snapshot] = deque(maxlen=config.pool_size)
        self._steps = 0

    def follow(self, network: QFunction) -> None:
        """Take the snapshots from this network, starting with its present weights."""
        self._network = network
        self._snapshots.append(self._make_snapshot(network.weights(), self._steps))

    def _choose(self, table: Table, games: np.ndarray) -> np.ndarray:
        """Return the opponents' actions. Each game's seed picks its snapshot, uniformly."""
        # A seed's low bits are its purpose.
        picks = table.seeds[games] // len(Purpose) % len(self._snapshots)
        actions = np.empty(len(games), np.int64)
        for pick in np.unique(picks).tolist():
            actions[picks == pick] = self._snapshots[pick].strategy(table, games[picks == pick])
        return actions

    def reset_together(self, starts: Sequence[EpisodeStart]) -> None:
        self.inner.reset_together(starts)  # The snapshots then choose their first moves in one batch.

    def step(self, actions: np.ndarray) -> tuple[Step, list[Episode]]:
        before, self._steps = self._steps, self._steps + len(actions)
        if periods_crossed(self._every, before, self._steps):
            self.follow(self._network)
        return self.inner.step(actions)

    def state(self) -> State:
        snapshots = {str(place): each.state() for place, each in enumerate(self._snapshots)}
        return self.inner.state() | {"pool": {"steps": self._steps, "selves": snapshots}}

    def restore(self, state: State) -> list[int]:
        self._steps, snapshots = state["pool"]["steps"], state["pool"]["selves"]
        self._snapshots.clear()
        self._snapshots.extend(
            self._make_snapshot(**snapshots[str(place)]) for place in range(len(snapshots))
        )
        return self.inner.restore(state)
