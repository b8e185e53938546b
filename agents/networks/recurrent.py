"""A Q network with memory: Hausknecht and Stone 2015, "Deep Recurrent Q-Learning", with R2D2's inputs."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ...core.config.agent import DqnSection
from ...core.errors import RunError
from ...core.seeds import generator
from ...core.types import Spaces
from ..heads import Head
from ..tensors import seeded_torch, tensor
from .encoders import Encoder
from .q_network import QNetwork

_LONGEST_FIRST_MEMORY = 200
"""The units start with time scales of up to this many steps (Tallec and Ollivier 2018)."""


class UnrolledInputs(Tensor):
    """Inputs that carry each network's features for them, which depend on the steps before.

    They are a tensor so that a user's part can treat them as any observations. What is computed from them is
    a plain tensor, since the features would not be its own.
    """

    __torch_function__: Any = torch._C._disabled_torch_function_impl  # pyright: ignore[reportPrivateUsage]
    features: dict[QNetwork, Tensor]

    @classmethod
    def of(cls, x: Tensor) -> "UnrolledInputs":
        inputs = x.as_subclass(cls)
        inputs.features = {}
        return inputs

    def __deepcopy__(self, memo: Any) -> Tensor:
        return self.clone()


class RecurrentQNetwork(QNetwork):
    """A GRU reads the trunk's output and the last action. The streams read that output and the GRU's units.

    A state is the GRU's hidden state and then the last action, one-hot. An episode starts with all zeros.
    """

    def __init__(self, agent: DqnSection, spaces: Spaces, encoder: Encoder, head: Head, seed: int) -> None:
        super().__init__(agent, spaces, encoder, head, seed)
        self.memory_size = size = agent.memory_size
        with seeded_torch(generator(seed, "memory"), torch.device("cpu")), torch.no_grad():
            self.memory = nn.GRU(self.feature_size - size + self.actions, size)
            update_gates = self.memory.get_parameter("bias_hh_l0")[size : 2 * size]
            update_gates.uniform_(-1, math.log(_LONGEST_FIRST_MEMORY))

    def step(
        self, x: Tensor, states: Tensor, noise: np.random.Generator | None = None
    ) -> tuple[Tensor, Tensor]:
        """Take one step from `states` on the inputs `x`. Return the Q values and the new hidden state."""
        seen, size = super().features(x), self.memory_size
        units = torch.gru_cell(
            torch.cat([seen, states[:, size:]], 1), states[:, :size], *self.memory.parameters()
        )
        outputs = self._streams(torch.cat([seen, units], 1), self.head.fractions(x.shape[0], None), noise)
        return self.head.mean(outputs), units

    def q_values(
        self, stacks: np.ndarray, noise: np.random.Generator | None = None, states: np.ndarray | None = None
    ) -> np.ndarray:
        """Return Q values, and advance `states` in place. The default is the state at an episode's start."""
        if states is None:
            states = np.zeros((len(stacks), self.memory_size + self.actions), np.float32)
        with torch.inference_mode():
            values, units = self.step(self.inputs(stacks), tensor(states, self.device), noise)
            states[:, : self.memory_size] = units.cpu().numpy()
            return self.units.q_values(values.cpu().numpy())

    def unroll(self, x: Tensor, last_actions: Tensor, units: Tensor, lengths: np.ndarray) -> Tensor:
        """Return the features [rows, feature_size] of sequences whose rows lie end to end.

        `last_actions` is [rows, actions], and `units` [sequences, size] are the initial hidden states.
        `lengths` [sequences, 2] counts the burn-in rows, which get no gradient, and the rows that follow.
        """
        with self._precision():
            seen = super().features(x).float()
        inputs = torch.cat([seen, last_actions], 1)
        burn_in, rest = lengths.T
        starts = np.cumsum(burn_in + rest) - (burn_in + rest)
        if len(which := np.flatnonzero(burn_in)):
            with torch.no_grad():
                outputs, _ = self._run(inputs, units[self._index(which)], starts[which], burn_in[which])
                last_rows = self._index(np.cumsum(burn_in[which]) - 1)
                units = units.index_copy(0, self._index(which), outputs[last_rows])
        outputs, rows = self._run(inputs, units, starts + burn_in, rest)
        return torch.cat([seen, seen.new_zeros(len(x), self.memory_size).index_copy(0, rows, outputs)], 1)

    def _run(
        self, inputs: Tensor, units: Tensor, starts: np.ndarray, lengths: np.ndarray
    ) -> tuple[Tensor, Tensor]:
        """Run the GRU over stretches of rows side by side. Return its outputs end to end, and their rows."""
        sequences, times = np.nonzero(np.arange(lengths.max()) < lengths[:, None])
        rows, places = self._index(starts[sequences] + times), self._index(times * len(starts) + sequences)
        padded = inputs.new_zeros(lengths.max() * len(starts), inputs.shape[1])
        padded = padded.index_copy(0, places, inputs[rows]).unflatten(0, (-1, len(starts)))
        return self.memory(padded, units.unsqueeze(0))[0].flatten(0, 1)[places], rows

    def _index(self, places: np.ndarray) -> Tensor:
        return tensor(places, self.device)

    def features(self, x: Tensor) -> Tensor:
        if isinstance(x, UnrolledInputs) and self in x.features:
            return x.features[self]
        raise RunError(
            "with agent.memory, a value depends on the steps before. So the network takes batch.observations "
            "and batch.next_observations themselves, and no other tensor."
        )
