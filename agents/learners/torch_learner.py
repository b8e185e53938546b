"""The reference learner: any network, head, backup, losses and optimizer, by autograd on any device."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from ...core.config.agent import DqnSection
from ...core.seeds import generator
from ...core.types import Batch, State, Weights
from ..backups import Backup, Transitions, require_legal
from ..losses.base import WeightedLoss
from ..networks import onednn
from ..networks.encoders import CustomEncoder
from ..networks.layers import Dense, DrawnAhead
from ..networks.q_network import QNetwork
from ..parts import Context, is_user_defined, prepare
from ..tensors import on_gpu, seeded_torch, tensors
from .base import Q_MEAN, TD_ERROR, UPDATE_STATISTICS, Learner
from .optimizers import Adam, Optimizer, Parameters


class Fit(NamedTuple):
    """How well the online network fits a batch."""

    loss: Tensor
    """The scalar to descend."""
    errors: Tensor
    """[batch]: the errors for priorities."""
    taken: Tensor
    """[batch, atoms]: the outputs of the actions that were taken."""
    expected: Tensor
    """[batch]: the Q values that the targets stand for."""
    further: list[Tensor]
    """The mean of each further loss, before its weight."""


class TorchLearner(Learner):
    """Trains an online network against a target network. `update` is the whole algorithm.

    `context` is passed to the `prepare` methods of the backup and the losses. With `bootstraps=False`, a
    batch's rewards already hold the full returns, as a rollout's do.
    """

    def __init__(
        self,
        agent: DqnSection,
        make_network: Callable[[], QNetwork],
        backup: Backup,
        seed: int,
        losses: Mapping[str, WeightedLoss] | None = None,
        make_optimizer: Callable[[Parameters], Optimizer] | None = None,
        context: Context | None = None,
        bootstraps: bool = True,
    ) -> None:
        self._bootstraps = bootstraps
        self._online, self.target = make_network(), make_network().requires_grad_(False)
        self.units = self.target.units = self.online.units
        self._backup, self.losses, self._double = backup, dict(losses or {}), agent.double
        self._rng = generator(seed, "learner")
        self._noise_size = sum(each.noise_size for each in self.online.modules() if isinstance(each, Dense))
        self._own_parts: dict[str, Any] = {"backup": backup}
        self._own_parts |= {name: each.loss for name, each in self.losses.items()}
        self._prepare_parts(context, seed)
        self._make_optimizer = make_optimizer or partial(Adam, eps=agent.adam_eps, clip=agent.grad_clip)
        self.parameters = self._trained_parameters()
        self.optimizer = self._make_optimizer(self.parameters)
        self._gradients: list[Tensor] = []
        self.statistic_names = (*UPDATE_STATISTICS, *self.online.head.statistic_names, *self.losses)
        is_custom = isinstance(self.online.encoder, CustomEncoder)
        self._runs_user_code = is_custom or any(map(is_user_defined, self.parts.values()))
        self.sync_target(1.0)
        _keep_freed_memory()

    @property
    def online(self) -> QNetwork:
        return self._online

    def update(self, batch: Batch, lr: float) -> tuple[np.ndarray, np.ndarray]:
        with self._own_randomness(), self._kernels(), torch.enable_grad():
            transitions = self.prepare_batch(batch)
            fit = self.loss(transitions, self._noise_of_an_update())
            norm = self.descend(fit.loss, lr)
            return self._report(fit, norm)

    def prepare_batch(self, batch: Batch) -> Transitions:
        """Return a batch as the networks and the parts take it."""
        network = self.online
        stacks = network.to_send(batch.observations), network.to_send(batch.next_observations)
        fields, (now, later) = self._send(batch, *stacks)
        return Transitions(network.received(now), next_observations=network.received(later), **fields)

    def loss(self, batch: Transitions, rng: np.random.Generator) -> Fit:
        """Compute the loss, and change nothing of the learner. All noise and taus are drawn from `rng`."""
        head, size = self.online.head, len(batch.actions)
        target, expected = self.targets(batch, rng)
        taus = head.fractions(size, rng)
        outputs = self.online(batch.observations, taus, rng)
        taken = self.taken(outputs, batch)
        losses, errors = head.loss(taken, target, taus)
        loss, further = losses.dot(batch.weights / size), []
        for weight, further_loss in self.losses.values():
            losses = further_loss(batch, head.mean(outputs), self.online)
            further.append((losses if batch.shares is None else losses * batch.shares).mean())
            loss = loss + weight * further[-1]
        return Fit(loss, errors, taken, expected, further)

    def taken(self, outputs: Tensor, batch: Transitions) -> Tensor:
        """Return the outputs [batch, atoms] of the batch's actions, or their options' mean."""
        chosen = outputs.gather(1, batch.options.unsqueeze(2).expand(-1, -1, outputs.shape[2]))
        return chosen.mean(1) if batch.choices else chosen.squeeze(1)

    def targets(self, batch: Transitions, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
        """Return the head's target [batch, atoms], and the Q value [batch] that it stands for."""
        head = self.target.head
        if not self._bootstraps:
            shape = len(batch.rewards), self.target.actions, head.atoms
            outputs, policy = batch.rewards.new_zeros(shape), batch.rewards.new_full(shape[:2], 1 / shape[1])
            returns = batch.rewards
            return head.target_with_mean(returns, outputs, policy, returns, batch.discounts), returns
        with torch.no_grad():
            outputs = self.target(batch.next_observations, head.fractions(len(batch.actions), rng), rng)
            next_values = values = head.mean(outputs)
            if self._double:
                next_values = self.online.values(batch.next_observations, rng)
            elif head.embedding:  # Choosing by the very samples that are backed up would bias them upwards.
                next_values = self.target.values(batch.next_observations, rng)
        if next_values is values and is_user_defined(self._backup):  # It may change them in place.
            next_values = values.clone()
        # The gradient reaches a backup's own parameters through the target, and nothing else does.
        with torch.set_grad_enabled(isinstance(self._backup, nn.Module)):
            policy, rewards = self._backup(batch, next_values, partial(self._target_values, rng))
            if is_user_defined(self._backup):
                require_legal(self._backup, policy, batch.next_masks)
            expected = torch.addcmul(rewards, batch.discounts, (policy * values).sum(1))
            return head.target_with_mean(expected, outputs, policy, rewards, batch.discounts), expected

    def descend(self, loss: Tensor, lr: float) -> Tensor:
        """Take the optimizer's step, and return the gradient's norm."""
        self._gradients = []  # Free the old gradients first, so that the new ones reuse their memory.
        for parameter in self.parameters.values():
            parameter.grad = None
        loss.backward()
        if any(parameter.grad is None for parameter in self.parameters.values()):
            self._follow_replaced_parameters()
        self._gradients = [
            torch.zeros_like(parameter) if parameter.grad is None else parameter.grad
            for parameter in self.parameters.values()
        ]
        with torch.no_grad():
            return self.optimizer.step(self._gradients, lr)

    def _report(self, fit: Fit, norm: Tensor) -> tuple[np.ndarray, np.ndarray]:
        """Return the errors and the statistics, which come from a GPU in one wait."""
        head, size = self.online.head, len(fit.errors)
        with torch.no_grad():
            q = head.mean(fit.taken)
            scalars = [fit.loss, q.sum(), q.dist(fit.expected, 1), norm]
            scalars += [*head.statistics(fit.expected), *fit.further]
            report = torch.cat([fit.errors, torch.stack(scalars)]).cpu().numpy()
        statistics = report[size:].astype(np.float64)
        statistics[Q_MEAN] /= size
        statistics[TD_ERROR] /= size
        return report[:size], statistics

    def _noise_of_an_update(self) -> np.random.Generator:
        """Return the generator for an update's noisy layers, which a GPU gets in as few copies as it can."""
        if not self._noise_size or self.online.device.type == "cpu":
            return self._rng
        draws_taus = self.online.head.embedding > 0  # They come between the passes' noise.
        passes = 1 + self._bootstraps * (1 + self._double)
        return DrawnAhead(self._rng, self._noise_size, 1 if draws_taus else passes)

    def _target_values(self, rng: np.random.Generator, observations: Tensor) -> Tensor:
        with torch.no_grad():
            return self.target.values(observations, rng)

    def acting_values(self, stacks: np.ndarray) -> np.ndarray:
        with self._own_randomness(), self._kernels():
            return self.online.q_values(stacks, self._rng)

    def sync_target(self, tau: float) -> None:
        with torch.no_grad():
            for target, online in zip(self.target.parameters(), self.online.parameters(), strict=True):
                target.copy_(online) if tau == 1 else target.lerp_(online, tau)
            if self._runs_user_code:  # Buffers, such as batch norm's statistics, are averages already.
                for target, online in zip(self.target.buffers(), self.online.buffers(), strict=True):
                    target.copy_(online)

    def reset_optimizer(self) -> None:
        self.optimizer.load_state(self._make_optimizer(self.parameters).state())

    @property
    def parts(self) -> dict[str, Any]:
        heads = {"head": self.online.head}
        if self.target.head is not self.online.head:
            heads["target_head"] = self.target.head
        inner = self.optimizer.inner
        return heads | self._own_parts | ({} if inner is None else {"optimizer": inner})

    def gradients(self) -> Weights:
        """Return the last update's gradients, before clipping."""
        named = zip(self.parameters, self._gradients, strict=False)
        return {name: value.cpu().numpy().copy() for name, value in named}

    def _prepare_parts(self, context: Context | None, seed: int) -> None:
        if not isinstance(self.online.head, nn.Module):  # Only a head with weights has a lagging copy.
            self.target.head = self.online.head
        with seeded_torch(generator(seed, "parts"), self.online.device):
            for part in self._own_parts.values():
                if context:
                    prepare(part, context._replace(network=self.online, target_network=self.target))
                if isinstance(part, nn.Module):
                    part.to(self.online.device)

    def _trained_parameters(self) -> Parameters:
        """Return the network's parameters and those of the parts that are modules, each once."""
        named = dict(self.online.named_parameters())
        for prefix, part in self._own_parts.items():
            if isinstance(part, nn.Module):
                known = {id(parameter) for parameter in named.values()}
                named |= {name: each for name, each in part.named_parameters(prefix) if id(each) not in known}
        return {name: parameter for name, parameter in named.items() if parameter.requires_grad}

    def _follow_replaced_parameters(self) -> None:
        """Hand the optimizer's state on to any parameter that has taken the place of another."""
        live = self._trained_parameters()
        if any(live.get(name, old) is not old for name, old in self.parameters.items()):
            self.parameters = {name: live.get(name, old) for name, old in self.parameters.items()}
            state, self.optimizer = self.optimizer.state(), self._make_optimizer(self.parameters)
            self.optimizer.load_state(state)

    def _send(self, batch: Batch, *others: np.ndarray) -> tuple[dict[str, Any], list[Tensor]]:
        """Send to the device, in one copy, a batch's fields but for its observations, and other arrays."""
        discounts, next_masks = batch.discounts, batch.next_masks
        if next_masks is not None:  # A state with no legal action has nothing to bootstrap from.
            stuck = ~next_masks.any(1, keepdims=True)
            discounts, next_masks = discounts * ~np.ravel(stuck), next_masks | stuck
        fields = {
            "actions": batch.actions,
            "rewards": batch.rewards,
            "discounts": discounts,
            "weights": batch.weights,
            "masks": batch.masks,
            "next_masks": next_masks,
            "recorded": batch.recorded,
        }
        arrays = [array for array in fields.values() if array is not None]
        sent = iter(tensors([*arrays, *others], self.online.device))
        arrived = {name: None if array is None else next(sent) for name, array in fields.items()}
        return arrived | {"choices": self.online.choices}, list(sent)

    def _own_randomness(self) -> AbstractContextManager[None]:
        """Seed torch's global generators from the run, for a user's dropout or `torch.rand`."""
        return seeded_torch(self._rng, self.online.device) if self._runs_user_code else nullcontext()

    def _kernels(self) -> AbstractContextManager[None]:
        return onednn.allowed() if self.online.device.type == "cpu" else on_gpu(self.online.autocasts)

    def state(self) -> State:
        networks = {"online": self.online.weights(), "target": self.target.weights()}
        return {**networks, **self.optimizer.state(), "rng": self._rng.bit_generator.state}

    def load_state(self, state: State) -> None:
        # The two share their units, which only the online weights always hold.
        self.target.load_weights(state["target"])
        self.online.load_weights(state["online"])
        self.optimizer.load_state(state)
        self._rng.bit_generator.state = state["rng"]


def _keep_freed_memory() -> None:
    """Allocate and free one large block, after which glibc keeps freed blocks up to that size for reuse.

    Without it, a small conv network faults its activations' pages in again at every update: over a
    thousand for the `pong` preset, which is a fifth of the update's time.
    """
    np.empty(31 * 2**20, np.uint8)
