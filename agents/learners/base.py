"""The interfaces of a Q function, and of the learner that trains one."""

from typing import Protocol

import numpy as np

from ...core.protocols import Stateful
from ...core.types import Batch, Weights


class QFunction(Protocol):
    """The part of a network that a policy needs."""

    def q_values(self, stacks: np.ndarray) -> np.ndarray:
        """Map [batch, *stack] to Q values [batch, actions], deterministically."""
        ...

    def weights(self) -> Weights:
        """Return a copy of the weights."""
        ...

    def load_weights(self, weights: Weights) -> None: ...


class Learner(Stateful, Protocol):
    """An online network, its target network and its optimizer.

    It may also have `parts`, its exchangeable parts by name, and `statistic_names`.
    """

    @property
    def online(self) -> QFunction: ...

    def acting_values(self, stacks: np.ndarray) -> np.ndarray:
        """Return the values [batch, actions] to act on in training, with any noise of the network's."""
        ...

    def update(self, batch: Batch, lr: float) -> tuple[np.ndarray, np.ndarray]:
        """Take one gradient step.

        Returns each transition's error [batch], for priorities, and the update's statistics.
        """
        ...

    def sync_target(self, tau: float) -> None:
        """Move the target network a fraction `tau` of the way to the online one; 1 copies it."""
        ...

    def reset_optimizer(self) -> None:
        """Make the optimizer forget all earlier updates."""
        ...


UPDATE_STATISTICS = ("loss", "q_mean", "td_error", "grad_norm", "outside_support")
"""The names of an update's statistics, in order, for a learner that has no `statistic_names`."""
