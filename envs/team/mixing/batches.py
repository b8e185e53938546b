"""From a batch of teams' transitions to one of their agents', and to what a mixer reads beside it."""

from typing import NamedTuple

import numpy as np

from ....agents.units.normalizers import ObservationNormalizer
from ....agents.units.units import Units
from ....core.config.agent import DqnSection
from ....core.config.network import MlpNetwork
from ....core.types import Batch, Sequences, Spaces, State
from ..rows import Rows
from ..section import reads_state


class Situation(NamedTuple):
    """What a mixer knows of the teams of a batch, at one end of their transitions."""

    present: np.ndarray
    """[teams, agents]"""
    states: np.ndarray
    """[teams, state]"""


class States:
    """Gives a mixer its states, normalised as observations are.

    A task without a `state()` has what all its agents see, and who is present.
    """

    def __init__(self, rows: Rows, agent: DqnSection) -> None:
        seen = rows.agents * (rows.agent_spaces.unpacked.shape[0] + 1)
        self.size = (rows.roster.state_size or seen) * reads_state(agent)
        self._rows, spaces = rows, Spaces((self.size,), "float64", actions=1)
        self._units = Units(spaces)
        normalizes = self.size and agent.normalize_observations
        self._normalizer = ObservationNormalizer(spaces, MlpNetwork(), self._units) if normalizes else None
        self._is_fitted = False

    def _raw(self, teams: np.ndarray) -> np.ndarray:
        if self._rows.roster.state_size:
            return np.ascontiguousarray(teams["state"])
        inputs = teams["inputs"].reshape(len(teams), -1)
        return np.concatenate([inputs, teams["present"]], 1, dtype=np.float64)

    def observe(self, stacks: np.ndarray) -> None:
        if self._normalizer:
            self._normalizer.observe(self._raw(self._rows.newest(stacks)))

    def situation(self, stacks: np.ndarray) -> Situation:
        if self._normalizer and not self._is_fitted:
            self._normalizer.fit()
            self._is_fitted = True
        teams = self._rows.newest(stacks)
        states = self._units.inputs(self._raw(teams)) if self.size else np.zeros((len(teams), 0), np.float32)
        return Situation(teams["present"].astype(np.float32), states)

    def state(self) -> State:
        own = self._normalizer.state() if self._normalizer else {}
        return own | self._units.weights() | {"is_fitted": self._is_fitted}

    def load_state(self, state: State) -> None:
        self._units.load_weights(state)
        self._is_fitted = state["is_fitted"]
        if self._normalizer:
            self._normalizer.load_state(state)


def ends_of(batch: Batch) -> tuple[np.ndarray, np.ndarray]:
    """Return the stacks from which a batch's transitions start, and those from which they bootstrap."""
    if batch.sequences is None:
        return batch.observations, batch.next_observations
    lengths = batch.sequences.lengths
    starts = np.flatnonzero(np.repeat(np.tile([False, True, False], len(lengths)), lengths.ravel()))
    return batch.observations[starts], batch.observations[starts + batch.sequences.spans]


def by_agent(batch: Batch, rows: Rows) -> Batch:
    """Return the first agent's transitions, then the second's, and so on. Each has its team's reward."""
    agents = rows.agents

    def repeated(array: np.ndarray) -> np.ndarray:
        return np.concatenate([array] * agents)

    def split(array: np.ndarray | None) -> np.ndarray:
        assert array is not None
        return array.reshape(len(array), agents, -1).swapaxes(0, 1).reshape(agents * len(array), -1)

    def stacks(array: np.ndarray) -> np.ndarray:
        own = np.ascontiguousarray(rows.stacks_by_agent(array).swapaxes(0, 1))
        return own.reshape(-1, *rows.agent_spaces.stack)

    if sequences := batch.sequences:
        lengths, states, taken, spans = sequences
        sequences = Sequences(
            repeated(lengths), split(states), (taken - rows.firsts).T.ravel(), repeated(spans)
        )
    return Batch(
        repeated(batch.ids),
        stacks(batch.observations),
        (batch.actions - rows.firsts).T.ravel(),
        repeated(batch.rewards),
        repeated(batch.discounts),
        stacks(batch.next_observations),
        repeated(batch.weights),
        split(batch.masks),
        split(batch.next_masks),
        sequences=sequences,
    )
