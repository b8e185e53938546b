"""The reference learner with a mixer, and the built-in mixers in torch."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ....agents.backups import Transitions, require_legal
from ....agents.learners.optimizers import Parameters
from ....agents.learners.recurrent import RecurrentLearner
from ....agents.learners.torch_learner import TorchLearner
from ....agents.networks.layout import Layer
from ....agents.parts import is_user_defined
from ....agents.tensors import tensors
from ....core.types import State, Weights
from .batches import Situation
from .dqn import MixingLearner
from .qmix import PREFIX, first_weights


class Sum(nn.Module):
    """Sunehag et al. 2018, "Value-Decomposition Networks", in the units of a mean reward."""

    def forward(self, values: Tensor, states: Tensor) -> Tensor:
        return values.mean(1)


class _Dense(nn.Module):
    def __init__(self, layer: Layer, weights: Weights) -> None:
        super().__init__()
        self._is_hidden = layer.hidden
        self.weight = nn.Parameter(torch.tensor(weights[f"{layer.name}.weight"]))
        self.bias = nn.Parameter(torch.tensor(weights[f"{layer.name}.bias"]))

    def forward(self, x: Tensor) -> Tensor:
        y = torch.addmm(self.bias, x, self.weight)
        return y.relu() if self._is_hidden else y


class Qmix(nn.Module):
    """Rashid et al. 2018, "QMIX: Monotonic Value Function Factorisation"."""

    def __init__(self, chains: dict[str, list[Layer]], seed: int) -> None:
        super().__init__()
        weights = first_weights(chains, seed)
        self.first, self.bias, self.second, self.value = (
            nn.Sequential(*(_Dense(layer, weights) for layer in chain)) for chain in chains.values()
        )

    def forward(self, values: Tensor, states: Tensor) -> Tensor:
        """Map the agents' values [batch, agents] and the states [batch, state] to the teams' [batch]."""
        first = self.first(states).abs().unflatten(1, (values.shape[1], -1))
        hidden = nn.functional.elu((values.unsqueeze(2) * first).sum(1) + self.bias(states))
        return (hidden * self.second(states).abs()).sum(1) + self.value(states).squeeze(1)


class TorchMixing(TorchLearner, MixingLearner):
    def __init__(self, make_mixer: Callable[[], nn.Module], *arguments: Any) -> None:
        self._mixer, self._target_mixer = make_mixer(), make_mixer().requires_grad_(False).eval()
        self._situations: list[Tensor] = []
        super().__init__(*arguments)

    def expect(self, now: Situation, later: Situation) -> None:
        sent = tensors([*now, *later], self.online.device)
        self._situations = [each.clone() for each in sent]  # The CPU's BLAS may round by alignment.

    def _mixed(self, mixer: nn.Module, values: Tensor, present: Tensor, states: Tensor) -> Tensor:
        """Map the values [agents * teams] of a batch to those of its teams, repeated for each agent."""
        agents = present.shape[1]
        return mixer(values.float().view(agents, -1).T * present, states).repeat(agents)

    def taken(self, outputs: Tensor, batch: Transitions) -> Tensor:
        return self._mixed(self._mixer, super().taken(outputs, batch), *self._situations[:2]).unsqueeze(1)

    def targets(self, batch: Transitions, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
        if not self._bootstraps:
            return super().targets(batch, rng)
        with torch.no_grad():
            values = self.target.values(batch.next_observations, rng)
            choosing = self.online.values(batch.next_observations, rng) if self._double else values.clone()
        with torch.set_grad_enabled(isinstance(self._backup, nn.Module)):
            policy, rewards = self._backup(batch, choosing, partial(self._target_values, rng))
            if is_user_defined(self._backup):
                require_legal(self._backup, policy, batch.next_masks)
            following = self._mixed(self._target_mixer, (policy * values).sum(1), *self._situations[2:])
            agents = self._situations[0].shape[1]
            rewards = rewards.view(agents, -1).mean(0).repeat(agents)  # A backup may add to each agent's.
            expected = torch.addcmul(rewards, batch.discounts, following)
        return expected.unsqueeze(1), expected

    def sync_target(self, tau: float) -> None:
        super().sync_target(tau)
        with torch.no_grad():
            for target, online in zip(self._target_mixer.parameters(), self._mixer.parameters(), strict=True):
                target.copy_(online) if tau == 1 else target.lerp_(online, tau)
            for target, online in zip(self._target_mixer.buffers(), self._mixer.buffers(), strict=True):
                target.copy_(online)

    @property
    def parts(self) -> dict[str, Any]:
        return super().parts | (self._mixers() if is_user_defined(self._mixer) else {})

    def _trained_parameters(self) -> Parameters:
        own = {PREFIX + name: each for name, each in self._mixer.named_parameters() if each.requires_grad}
        return super()._trained_parameters() | own

    def _mixers(self) -> dict[str, nn.Module]:
        return {"mixer": self._mixer, "target_mixer": self._target_mixer}

    def state(self) -> State:
        return super().state() | {
            which: {PREFIX + name: each.numpy(force=True).copy() for name, each in mixer.named_parameters()}
            for which, mixer in self._mixers().items()
        }

    def load_state(self, state: State) -> None:
        super().load_state(state)
        for which, mixer in self._mixers().items():
            for name, parameter in mixer.named_parameters():
                parameter.detach().copy_(torch.tensor(state[which][PREFIX + name]))


class RecurrentMixing(TorchMixing, RecurrentLearner):
    """Each agent is unrolled along its own sequence, and the mixer joins them step by step."""
