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
    """Both networks first run along the sequences. The update is then the usual one, on their transitions."""

    def acting_values(self, stacks: np.ndarray, states: np.ndarray | None = None) -> np.ndarray:
        assert isinstance(self.online, RecurrentQNetwork)
        with self._own_randomness(), self._kernels():
            return self.online.q_values(stacks, self._rng, states)

    def _inputs(self, batch: Any) -> tuple[Tensor, Tensor]:
        assert isinstance(batch, Sequences) and isinstance(self.online, RecurrentQNetwork)
        device, size, (refreshing, trained, later) = (
            self.online.device,
            self.online.memory_size,
            batch.lengths.T,
        )
        starts = np.cumsum(batch.lengths.sum(1)) - batch.lengths.sum(1)
        last_actions = (np.roll(batch.taken, 1)[:, None] == np.arange(self.online.actions)).astype(np.float32)
        last_actions[starts] = batch.states[:, size:]
        rows = np.flatnonzero(np.repeat(np.tile([False, True, False], len(starts)), batch.lengths.ravel()))
        places = [torch.from_numpy(each).to(device) for each in (rows, rows + batch.spans)]

        x, before = self.online.inputs(batch.observations), tensor(last_actions, device)
        units, lengths = tensor(batch.states[:, :size], device), np.stack([refreshing, trained + later], 1)
        inputs = x[places[0]], x[places[1]]
        for network in (self.online, self.target):
            assert isinstance(network, RecurrentQNetwork)
            with torch.set_grad_enabled(network is self.online):
                features = network.unroll(x, before, units, lengths)
                network.recall(*((each, features[own]) for each, own in zip(inputs, places, strict=True)))
        return inputs
