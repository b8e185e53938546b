"""The base classes of a Q function, and of the learner that trains one."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from ...core.types import Batch, State, Weights
from ..units.units import Units

UPDATE_STATISTICS = ("loss", "q_mean", "td_error", "grad_norm")
"""The statistics that every update reports. Those of its head and of its further losses follow them."""
LOSS, Q_MEAN, TD_ERROR, GRAD_NORM = range(len(UPDATE_STATISTICS))
"""Their places in an update's array of statistics."""


class QFunction(ABC):
    """The part of a network that a policy needs."""

    @abstractmethod
    def q_values(self, stacks: np.ndarray) -> np.ndarray:
        """Map [batch, *stack] to Q values [batch, actions], deterministically."""

    @abstractmethod
    def weights(self) -> Weights:
        """Return a copy of the weights."""

    @abstractmethod
    def load_weights(self, weights: Weights) -> None: ...

    @property
    def network(self) -> "QFunction":
        """The network that holds the weights, which is another object if this one only wraps it."""
        return self

    def hidden_activations(self, stacks: np.ndarray) -> list[np.ndarray]:
        """Return the output [..., units] of each hidden dense layer, without noise."""
        return []


class Learner(ABC):
    """An online network, its target network and its optimizer."""

    units: Units
    """The units that the networks share."""
    statistic_names: tuple[str, ...] = UPDATE_STATISTICS
    """The name of each of the statistics that `update` returns."""

    @property
    @abstractmethod
    def online(self) -> QFunction: ...

    @property
    def parts(self) -> dict[str, Any]:
        """The exchangeable parts by name, for their optional methods to be called."""
        return {}

    def acting_values(self, stacks: np.ndarray) -> np.ndarray:
        """Return the values [batch, actions] to act on in training, with any noise of the network's."""
        return self.online.q_values(stacks)

    @abstractmethod
    def update(self, batch: Batch, lr: float) -> tuple[np.ndarray, np.ndarray]:
        """Take one gradient step.

        Returns each transition's error [batch], for priorities, and the update's statistics.
        """

    @abstractmethod
    def sync_target(self, tau: float) -> None:
        """Move the target network a fraction `tau` of the way to the online one; 1 copies it."""

    @abstractmethod
    def reset_optimizer(self) -> None:
        """Make the optimizer forget all earlier updates."""

    @abstractmethod
    def state(self) -> State: ...

    @abstractmethod
    def load_state(self, state: State) -> None: ...
