"""Learning from sequences: Kapturowski et al. 2019, "Recurrent Experience Replay" (R2D2)."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...core.types import Sequences
from ..networks.recurrent import RecurrentQNetwork
from ..tensors import tensor
from .torch_learner import TorchLearner


class RecurrentLearner(TorchLearner):
    """Unrolls both networks along the sequences, and then takes the usual update on their transitions."""

    @property
    def _networks(self) -> tuple[RecurrentQNetwork, RecurrentQNetwork]:
        assert isinstance(self.online, RecurrentQNetwork) and isinstance(self.target, RecurrentQNetwork)
        return self.online, self.target

    def acting_values(self, stacks: np.ndarray, states: np.ndarray | None = None) -> np.ndarray:
        with self._own_randomness(), self._kernels():
            return self._networks[0].q_values(stacks, self._rng, states)

    def update(self, batch: Any, lr: float) -> tuple[np.ndarray, np.ndarray]:
        """Take a step on `Sequences`. Every loss is a mean over sequences, of the mean over their steps."""
        counts = batch.lengths[:, 1]
        self._shares = np.repeat(counts.mean() / counts, counts).astype(np.float32)
        try:
            return super().update(batch._replace(weights=batch.weights * self._shares), lr)
        finally:
            for network in self._networks:
                network.set_features()

    def _mean(self, losses: Tensor) -> Tensor:
        return (losses * tensor(self._shares, losses.device)).mean()

    def _input_arrays(self, batch: Any) -> list[np.ndarray]:
        online = self._networks[0]
        is_trained = np.repeat(np.tile([False, True, False], len(batch.lengths)), batch.lengths.ravel())
        rows = np.flatnonzero(is_trained)
        units, last_actions = batch.states[:, : online.memory_size], _last_actions(batch, online.actions)
        return [online.to_send(batch.observations), units, last_actions, rows, rows + batch.spans]

    def _received(self, batch: Any, sent: list[Tensor]) -> tuple[Tensor, Tensor]:
        online, (stacks, units, last_actions, rows, next_rows) = self._networks[0], sent
        burn_in, trained, later = batch.lengths.T
        lengths = np.stack([burn_in, trained + later], 1)
        x, units = online.received(stacks), units.clone()  # The CPU's BLAS may round by alignment.
        observations, next_observations = x[rows], x[next_rows]
        for network in self._networks:
            with torch.set_grad_enabled(network is online):
                features = network.unroll(x, last_actions, units, lengths)
                network.set_features((observations, features[rows]), (next_observations, features[next_rows]))
        return observations, next_observations


def _last_actions(batch: Sequences, actions: int) -> np.ndarray:
    """Return the action before each row, one-hot. A sequence's first row takes it from its stored state."""
    one_hot = (np.roll(batch.taken, 1)[:, None] == np.arange(actions)).astype(np.float32)
    sizes = batch.lengths.sum(1)
    one_hot[np.cumsum(sizes) - sizes] = batch.states[:, -actions:]
    return one_hot
