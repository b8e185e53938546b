"""What an algorithm that learns from sampled batches must do. DQN is one."""

from typing import Protocol

import numpy as np

from ..core.protocols import Stateful
from ..core.types import Batch, Metrics
from .actor import Actor
from .learners.base import QFunction


class Algorithm(Stateful, Protocol):
    @property
    def q_function(self) -> QFunction: ...

    def make_actor(self, envs: int) -> Actor:
        """Return an actor that explores with the algorithm's present network."""
        ...

    def observe(self, stacks: np.ndarray, rewards: np.ndarray) -> None:
        """Take note of the observations [envs, *stack] that were acted on, and the rewards that followed."""

    def learn(self, batch: Batch, step: int) -> np.ndarray:
        """Take one update, and return each transition's error."""
        ...

    def advance(self, before: int, step: int) -> None:
        """Do the periodic work, such as target updates, for the steps from `before` to `step`."""

    def steps_since_reset(self, step: int) -> int:
        """Return the steps since the network was last reset, from which an annealed horizon counts."""
        return step

    def check_returns(self, low: float, high: float) -> None:
        """Fail if the algorithm cannot represent discounted returns of this range."""

    def metrics(self, step: int) -> Metrics:
        """Return the values to log. Averages cover the time since the last call."""
        ...
