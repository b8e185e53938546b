"""Several networks that learn from the same batches, each keeping closer to the logs than the one before."""

import numpy as np

from ...agents.actor import Actor
from ...agents.dqn import Dqn
from ...agents.learners.base import QFunction
from ...core.types import Batch, Metrics, State, Weights

CQL_WEIGHTS = (0.003, 0.1, 3.0)
"""The candidates' weights of the CQL loss, in deviations of the rewards."""


class Candidates(QFunction):
    """An `Algorithm` that trains all the candidates, and that is itself the Q function of their `leader`."""

    def __init__(self, members: list[Dqn], cql_weights: list[float]) -> None:
        self.members, self._cql_weights, self.leader = members, cql_weights, 0

    @property
    def _leading(self) -> Dqn:
        return self.members[self.leader]

    @property
    def q_function(self) -> QFunction:
        return self

    def q_values(self, stacks: np.ndarray) -> np.ndarray:
        return self._leading.q_function.q_values(stacks)

    def weights(self) -> Weights:
        return self._leading.q_function.weights()

    def load_weights(self, weights: Weights) -> None:
        self._leading.q_function.load_weights(weights)

    def hidden_activations(self, stacks: np.ndarray) -> list[np.ndarray]:
        return self._leading.q_function.hidden_activations(stacks)

    @property
    def network(self) -> QFunction:
        return self if len(self.members) > 1 else self._leading.q_function.network

    def make_actor(self, envs: int) -> Actor:
        return self._leading.make_actor(envs)

    def observe(self, stacks: np.ndarray, rewards: np.ndarray) -> None:
        for member in self.members:
            member.observe(stacks, rewards)

    def learn(self, batch: Batch, step: int) -> np.ndarray:
        return [member.learn(batch, step) for member in self.members][self.leader]

    def advance(self, before: int, step: int) -> None:
        for member in self.members:
            member.advance(before, step)

    def steps_since_reset(self, step: int) -> int:
        return self._leading.steps_since_reset(step)

    def check_returns(self, low: float, high: float) -> None:
        self._leading.check_returns(low, high)

    def metrics(self, step: int) -> Metrics:
        metrics = [member.metrics(step) for member in self.members][self.leader]
        return metrics | ({"train/cql_weight": self._cql_weights[self.leader]} if self._cql_weights else {})

    def state(self) -> State:
        members = {str(number): member.state() for number, member in enumerate(self.members)}
        return {"members": members, "leader": self.leader}

    def load_state(self, state: State) -> None:
        self.leader = state["leader"]
        for number, member in enumerate(self.members):
            member.load_state(state["members"][str(number)])
