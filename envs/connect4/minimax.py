"""Minimax Q-learning (Littman 1994) for alternating moves: Q(s, a, b) of my move a and the reply b.

The network's output `moves * a + b` is the value of that pair. These classes reduce it to one for each move.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...agents.learners.base import Learner, QFunction
from ...core.types import Batch, State, Weights

LegalPairs = Callable[[np.ndarray], np.ndarray]
"""Maps observations to the legal pairs [batch, move, reply]. A game's last move is paired with itself."""

_ILLEGAL = -1.0
"""The value of a move that has no legal pair. No output was trained for it."""


class WorstReply(QFunction):
    """A Q function in which a move is worth what it gets against the best legal reply."""

    def __init__(self, network: QFunction, legal_pairs: LegalPairs) -> None:
        self._network, self._legal_pairs = network, legal_pairs

    @property
    def network(self) -> QFunction:
        return self._network

    def reduce(self, pair_values: np.ndarray, stacks: np.ndarray) -> np.ndarray:
        legal = self._legal_pairs(stacks)
        worst = pair_values.reshape(legal.shape).min(2, where=legal, initial=np.inf)
        return np.where(legal.any(2), worst, _ILLEGAL)

    def q_values(self, stacks: np.ndarray) -> np.ndarray:
        return self.reduce(self.network.q_values(stacks), stacks)

    def weights(self) -> Weights:
        return self.network.weights()

    def load_weights(self, weights: Weights) -> None:
        self.network.load_weights(weights)

    def hidden_activations(self, stacks: np.ndarray) -> list[np.ndarray]:
        return self.network.hidden_activations(stacks)


class MinimaxLearner(Learner):
    """Wraps a learner over pairs that has the `MaxMin` backup. Batches must span an even number of plies."""

    def __init__(self, learner: Learner, legal_pairs: LegalPairs) -> None:
        self._learner, self._legal_pairs = learner, legal_pairs
        self._online = WorstReply(learner.online, legal_pairs)
        self.units, self.statistic_names = learner.units, learner.statistic_names

    @property
    def online(self) -> WorstReply:
        return self._online

    @property
    def parts(self) -> dict[str, Any]:
        return self._learner.parts

    def acting_values(self, stacks: np.ndarray) -> np.ndarray:
        return self.online.reduce(self._learner.acting_values(stacks), stacks)

    def update(self, batch: Batch, lr: float) -> tuple[np.ndarray, np.ndarray]:
        assert batch.replies is not None
        legal = self._legal_pairs(batch.next_observations)
        pairs = legal.shape[1] * batch.actions + np.where(batch.replies < 0, batch.actions, batch.replies)
        joint = batch._replace(actions=pairs, masks=None, next_masks=legal.reshape(len(legal), -1))
        return self._learner.update(joint, lr)

    def sync_target(self, tau: float) -> None:
        self._learner.sync_target(tau)

    def reset_optimizer(self) -> None:
        self._learner.reset_optimizer()

    def state(self) -> State:
        return self._learner.state()

    def load_state(self, state: State) -> None:
        self._learner.load_state(state)
