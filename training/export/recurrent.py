"""The exported form of a policy with memory, which takes its state and gives the next one."""

import numpy as np
import torch
from torch import Tensor, nn

from ...agents.actor import Actor
from ...agents.networks.q_network import QNetwork
from ...agents.networks.recurrent import RecurrentQNetwork
from ...core.spaces.interface import Interface
from .actions import best_options, sample_masks
from .observations import Arrays, Inputs


class _Step(nn.Module):
    """One step of the network. Its next state holds the best legal action, which the next step reads."""

    def __init__(self, network: RecurrentQNetwork, encoding: nn.Module, masked: bool) -> None:
        super().__init__()
        self.network, self.encoding, self._masked = network, encoding, masked

    def forward(self, tensors: list[Tensor]) -> tuple[Tensor, Tensor]:
        network, masks = self.network, tensors[-1] if self._masked else None
        *observation, states = tensors[: len(tensors) - self._masked]
        values, units = network.step(network.encoder.prepare(self.encoding(observation), 1.0), states)
        best = best_options(values, masks, network.choices).unsqueeze(2) == torch.arange(network.actions)
        return values * network.units.value_scale, torch.cat([units, best.float().sum(1)], 1)


class RecurrentExport:
    """The module to export, with sample inputs and the outputs that an actor gives for them."""

    def __init__(self, network: QNetwork, interface: Interface, inputs: Inputs, samples: Arrays) -> None:
        assert isinstance(network, RecurrentQNetwork)
        self._network, self._interface, self._inputs = network, interface, inputs
        spaces, rng, count = interface.spaces, np.random.default_rng(0), len(next(iter(samples.values())))
        further: Arrays = {
            "state": rng.uniform(-1, 1, (count, network.memory_size + spaces.actions)).astype(np.float32)
        }
        if spaces.masked:
            further["action_mask"] = sample_masks(spaces, count, rng)
        self.module, self.samples = _Step(network, inputs.encoding(), spaces.masked), samples | further
        self.further_inputs = {
            name: f"{each.dtype}[batch, {each.shape[1]}]" for name, each in further.items()
        }
        self.further_outputs = ["next_state"]

    def expected(self) -> list[np.ndarray]:
        states, encode = self.samples["state"], self._interface.encoder.encode
        actor = Actor(self._interface.spaces, len(states), self._network.q_values, self._network.memory_size)
        stacks = [
            list(map(encode, self._inputs.observations(self.samples, row))) for row in range(len(states))
        ]
        actor.load_state({"history": np.reshape(stacks, actor.stacks.shape), "memory": states})
        values, actions = actor.q_values(), actor.act(self.samples.get("action_mask"))
        actor.observe(np.array(stacks)[:, -1], actions)
        return [values, actor.states]
