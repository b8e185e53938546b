"""The torch Q network: an encoder, a trunk, and one or two streams."""

import math
from contextlib import AbstractContextManager, ExitStack, nullcontext

import numpy as np
import torch
from torch import Tensor, nn

from ...core.config.agent import DqnSection
from ...core.seeds import generator
from ...core.types import Spaces, Weights
from ..heads import Head
from ..learners.base import QFunction
from ..parts import method_of
from ..tensors import tensors
from ..units.units import Units, learned
from .encoders import Encoder
from .layers import Dense
from .layout import Layer, action_outputs, dense_layout, initial_weights


class QNetwork(nn.Module, QFunction):
    """Maps observations to a head's outputs, through an encoder, a trunk, and one or two (dueling) streams.

    Its layers are ordinary torch modules, so hooks fire on them and their parameters can be replaced.
    """

    def __init__(self, agent: DqnSection, spaces: Spaces, encoder: Encoder, head: Head, seed: int) -> None:
        super().__init__()
        actions = action_outputs(agent, spaces)
        layout = dense_layout(agent, encoder.features, actions, head.atoms)
        self.feature_size = layout.action[0].inputs
        tau_layer = Layer("embedding.0", head.embedding, self.feature_size, hidden=True, norm=False)
        embedding = [tau_layer] if head.embedding > 0 else []
        weights = initial_weights(layout.layers + embedding, generator(seed, "dense"))
        noise_scale = agent.noise_scale if agent.noisy else 0.0
        self.head, self.actions, self.scale = head, actions, spaces.scale
        self.units, self.encoder, self.choices = Units(spaces), encoder, spaces.choices
        self.trunk = nn.ModuleList(Dense(layer, weights) for layer in layout.trunk)
        self.action = nn.ModuleList(Dense(layer, weights, noise_scale) for layer in layout.action)
        self.value = nn.ModuleList(Dense(layer, weights, noise_scale) for layer in layout.value)
        self.embedding = nn.ModuleList(Dense(layer, weights) for layer in embedding)
        self.device, self.autocasts = torch.device("cpu"), False

    def place(self, device: torch.device, bfloat16: bool) -> "QNetwork":
        """Move to a device. `bfloat16` concerns an update's hidden layers; the weights stay in float32."""
        self.device, self.autocasts = device, bfloat16
        return self.to(device)

    def inputs(self, stacks: np.ndarray) -> Tensor:
        """Turn stored observations into the input of `forward`, on the device."""
        return self.received(tensors([self.to_send(stacks)], self.device)[0])

    def to_send(self, stacks: np.ndarray) -> np.ndarray:
        """Take the first half of `inputs`. Bytes cross to the device as they are, and are scaled there."""
        if self.units.converts:
            stacks = self.units.inputs(stacks)
        return stacks if stacks.dtype == np.uint8 else stacks.astype(np.float32, copy=False)

    def received(self, sent: Tensor) -> Tensor:
        """Take the second half of `inputs`. The CPU's BLAS may round by alignment, which a copy fixes."""
        is_shared = sent.is_cpu and sent.dtype != torch.uint8
        return self.encoder.prepare(sent.clone() if is_shared else sent, self.scale)

    def forward(
        self, x: Tensor, fractions: Tensor | None = None, noise: np.random.Generator | None = None
    ) -> Tensor:
        """Map `inputs` to the outputs [batch, actions, atoms]. IQN's are at the taus `fractions`."""
        with self._precision():
            return self._streams(self.features(x), fractions, noise)

    def _precision(self) -> AbstractContextManager[object]:
        if self.autocasts and not torch.is_inference_mode_enabled():  # For acting, casting would cost more.
            return torch.autocast(self.device.type, torch.bfloat16)
        return nullcontext()

    def features(self, x: Tensor) -> Tensor:
        """Map `inputs` to what the output streams read, [batch, feature_size]."""
        x = self.encoder(x)
        for layer in self.trunk:
            x = layer(x)
        return x

    def _streams(self, x: Tensor, fractions: Tensor | None, noise: np.random.Generator | None) -> Tensor:
        if fractions is not None:
            frequencies = torch.arange(self.head.embedding, device=x.device) * math.pi
            x = x.unsqueeze(1) * self.embedding[0](torch.cos(fractions.unsqueeze(2) * frequencies))

        def stream(layers: nn.ModuleList, actions: int) -> Tensor:
            y = x
            for layer in layers:
                y = layer(y, noise)
            return y.view(y.shape[0], actions, -1) if fractions is None else y.transpose(1, 2)

        outputs = stream(self.action, self.actions)
        if self.value:  # Dueling: Wang et al. 2016, equation 9.
            outputs = outputs + (stream(self.value, 1) - outputs.mean(1, keepdim=True))
        return outputs

    def values(self, x: Tensor, noise: np.random.Generator | None = None) -> Tensor:
        """Map `inputs` to Q values [batch, actions], in the units of the rewards that are trained on."""
        return self.head.mean(self(x, self.head.fractions(x.shape[0], None), noise))

    def q_values(self, stacks: np.ndarray, noise: np.random.Generator | None = None) -> np.ndarray:
        """Map stored observations to Q values [batch, actions] in the task's units."""
        with torch.inference_mode():
            return self.units.q_values(self.values(self.inputs(stacks), noise).cpu().numpy())

    def hidden_activations(self, stacks: np.ndarray) -> list[np.ndarray]:
        found: list[Tensor] = []
        with ExitStack() as hooks:
            for layer in (*self.trunk, *self.action[:-1], *self.value[:-1]):
                hooks.enter_context(layer.register_forward_hook(lambda *call: found.append(call[-1])))
            self.q_values(stacks)
        return [output.cpu().numpy() for output in found]

    def weights(self) -> Weights:
        own = {name: value.cpu().numpy().copy() for name, value in self.state_dict().items()}
        return own | self.units.weights()

    def load_weights(self, weights: Weights) -> None:
        self.load_state_dict({name: torch.tensor(value) for name, value in learned(weights).items()})
        self.units.load_weights(weights)
        if set_reward_scale := method_of(self.head, "set_reward_scale"):
            set_reward_scale(self.units.value_scale)
