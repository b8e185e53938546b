"""The compiled learner for parts without a kernel, which run in torch on the network's outputs."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor, nn

from ....core.config.agent import DqnSection
from ....core.kernels.jit import lean_kernel
from ....core.kernels.program import Call, Program, Python
from ....core.kernels.simd import aligned
from ....core.types import Batch, Spaces
from ...backups import require_legal
from ...networks.q_network import QNetwork
from ..base import LOSS, UPDATE_STATISTICS
from . import tape
from .heads import Loss, Target
from .learner import GRADS, ONLINE, TARGET, Arrays, CompiledLearner, Update
from .lending import Lender, LentBatch, Loan
from .support import SUPPORTED
from .torch_head import TorchHead
from .torch_parts import NoNetwork, Terms, TorchParts

_set_grad_enabled = torch._C._set_grad_enabled  # pyright: ignore[reportPrivateUsage]
"""What `torch.set_grad_enabled` calls. That block itself costs as much as one of a backup's operations."""


class HybridLearner(CompiledLearner):
    """Kernels run the layers, the optimizer and each part that has one. Torch runs the other parts.

    `target` is a torch network, which is made to share the target's weights. It serves a backup that asks for
    the values of observations of its own, and brings the target's copy of the head.
    """

    def __init__(
        self,
        agent: DqnSection,
        spaces: Spaces,
        seed: int,
        bootstraps: bool,
        parts: TorchParts,
        target: QNetwork,
    ) -> None:
        self._parts, self._target = parts, target.requires_grad_(False)
        self._has_own_head = type(agent.head) not in SUPPORTED
        self._has_own_backup = type(agent.backup) not in SUPPORTED
        self._trains_backup = isinstance(parts.backup, nn.Module) and bool([*parts.backup.parameters()])
        self._fits_in_torch = self._has_own_head or self._trains_backup
        """A head's kernel gives no gradient in the target, which is how a backup's parameters get theirs."""
        if not isinstance(parts.head, nn.Module):
            target.head = parts.head
        self._torch_heads = TorchHead(parts.head), TorchHead(target.head)
        self._head_lags = target.head is not parts.head
        shapes = {name: tuple(each.shape) for name, each in parts.parameters.items()}
        super().__init__(
            agent, spaces, seed, bootstraps, self._torch_heads[0] if self._has_own_head else None, shapes
        )
        if self._has_own_head:
            self._target_head = self._torch_heads[1]
        target.units = self.units
        for name, view in self.online.named(self.online.vectors[TARGET]).items():
            target.get_parameter(name).data = torch.from_numpy(view)
        self.statistic_names = (*UPDATE_STATISTICS, *parts.head.statistic_names, *parts.losses)
        self._lenders: WeakKeyDictionary[Program, Lender] = WeakKeyDictionary()
        self._lender: Lender
        """The lender of the update that is being recorded."""
        self._backed_up: tuple[Tensor, Tensor] | None = None
        """A trained backup's results with their graph, until the loss takes them."""

    @property
    def parts(self) -> dict[str, Any]:
        parts = self._parts.named | ({} if self._has_own_backup else {"backup": self._backup})
        return parts | ({"target_head": self._target.head} if self._head_lags else {})

    def _record_update(self, batch: Batch) -> Update:
        self._lender = Lender(batch, self._spaces, self._target.inputs)
        update = super()._record_update(batch)
        self._lenders[update.run] = self._lender
        return update

    def update(self, batch: Batch, lr: float) -> tuple[np.ndarray, np.ndarray]:
        self._lenders[self.update_of(len(batch.actions)).run].recorded = batch.recorded
        return super().update(batch, lr)

    def _record_backup(
        self,
        calls: list[Call],
        batch: Batch,
        next_values: np.ndarray,
        target_values: Callable[[], np.ndarray],
    ) -> tuple[np.ndarray, np.ndarray]:
        if not self._has_own_backup:
            return super()._record_backup(calls, batch, next_values, target_values)
        results = aligned(next_values.shape), aligned(batch.rewards.shape)
        values, (policy_out, rewards_out) = Loan(next_values), results
        backup, is_module = self._parts.backup, isinstance(self._parts.backup, nn.Module)
        target_pass = cache(lambda field: self._target_pass(getattr(batch, field)))

        def back_up(lent: LentBatch) -> None:
            def target_values(observations: Tensor) -> Tensor:
                with torch.no_grad():
                    field = lent.unchanged(observations)
                    return target_pass(field)() if field else self._target.values(observations, self._rng)

            had_gradients = torch.is_grad_enabled()
            _set_grad_enabled(is_module)
            try:
                policy, rewards = backup(lent, values(), target_values)
            finally:
                _set_grad_enabled(had_gradients)
            if self._spaces.masked:
                require_legal(backup, policy, lent.next_masks)
            if self._trains_backup:
                self._backed_up = policy, rewards
            policy_out[...], rewards_out[...] = policy.numpy(force=True), rewards.numpy(force=True)

        calls.append(Python(partial(self._lender.lend, back_up)))
        return results

    def _target_pass(self, stacks: np.ndarray) -> Callable[[], Tensor]:
        """Return a function that gives the target network's Q values of an array's present observations."""
        outputs = self.online.outputs(calls := [], stacks, self._rng, {}, TARGET)
        values, run = Loan(self._target_head.mean(calls, outputs)), Program(calls)

        def target_values() -> Tensor:
            run()
            return values()

        return target_values

    def _record_loss(self, calls: list[Call], update: Arrays, outputs: tape.Tensor, target: Target) -> None:
        """Run every part that has a gradient in one call, so that one backward pass serves them all."""
        terms, finish = [], []
        if self._fits_in_torch:
            taken, loss = self._record_take(calls, update, outputs)
            terms.append(self._head_terms(update, tape.Tensor(taken, loss.slopes), target, loss))
            weighed = np.full(len(taken), len(taken), np.float32)  # The slopes hold their weights already.
            self._record_take_backward(finish, update, outputs, taken, target, loss, weighed)
        else:
            super()._record_loss(calls, update, outputs, target)
        if self._parts.losses:
            further = tape.Tensor(outputs.values, aligned(outputs.grad.shape))
            means = update.statistics[-len(self._parts.losses) :]
            terms.append(self._further_terms(further, means))
            weights = np.array([weight for weight, _ in self._parts.losses.values()], np.float64)
            grads = further.grad.reshape(-1), outputs.grad.reshape(-1)
            finish.append(Call(_add_further, *grads, weights, means, update.statistics))

        def differentiate(batch: LentBatch) -> None:
            with torch.enable_grad():
                self._parts.backward([each(batch) for each in terms])

        if terms:
            calls += [Python(partial(self._lender.lend, differentiate)), *finish]

    def _head_terms(
        self, update: Arrays, taken: tape.Tensor, wanted: Target, out: Loss
    ) -> Callable[[LentBatch], Terms]:
        """Return a function that gives the head's loss, and writes its errors and its statistics."""
        head, values, means = self._parts.head, Loan(taken.values), Loan(wanted.expected)
        target_of = self._head_target(wanted)

        def terms(batch: LentBatch) -> Terms:
            target, leaf = target_of(), values().requires_grad_()
            losses, errors = head.loss(leaf.clone(), target, None)  # A leaf could not be changed in place.
            out.losses[:], out.errors[:] = losses.numpy(force=True), errors.numpy(force=True)
            if head.statistic_names:
                with torch.no_grad():
                    for place, value in enumerate(head.statistics(means()), len(UPDATE_STATISTICS)):
                        update.statistics[place] = value.item()
            return Terms([losses], [batch.weights / len(losses)], leaf, taken.grad)

        return terms

    def _head_target(self, wanted: Target) -> Callable[[], Tensor]:
        """Return a function that gives the head's target [batch, atoms]."""
        head, size = self._target.head, len(wanted.expected)
        if self._torch_heads[1].has_scalar_target and not (self._trains_backup and self._bootstraps):
            return Loan(wanted.expected.reshape(size, 1))
        if not self._bootstraps:
            shape = size, self._spaces.actions, head.atoms
            uniform, returns = np.full(shape[:2], 1 / shape[1], np.float32), wanted.expected
            wanted = Target(np.zeros(shape, np.float32), uniform, returns, wanted.discounts, returns)
        loans = [Loan(array) for array in wanted]

        def target() -> Tensor:
            next_outputs, policy, rewards, discounts, expected = (loan() for loan in loans)
            if self._backed_up:
                (policy, rewards), self._backed_up = self._backed_up, None
                expected = torch.addcmul(rewards, discounts, (policy * head.mean(next_outputs)).sum(1))
            return head.target_with_mean(expected, next_outputs, policy, rewards, discounts)

        return target

    def _further_terms(self, outputs: tape.Tensor, means: np.ndarray) -> Callable[[LentBatch], Terms]:
        """Return a function that gives the further losses, and writes their means."""
        head, values = self._parts.head, Loan(outputs.values)
        network: Any = NoNetwork([])

        def terms(batch: LentBatch) -> Terms:
            leaf = values().requires_grad_()
            own, found = leaf.clone(), Terms([], [], leaf, outputs.grad)
            for place, (weight, loss) in enumerate(self._parts.losses.values()):
                losses = loss(batch, head.mean(own), network)
                means[place] = losses.numpy(force=True).sum() / losses.numel()
                found.losses.append(losses)
                found.weights.append(torch.full_like(losses, weight / losses.numel()))
            return found

        return terms

    def _record_step(self, calls: list[Call], update: Arrays) -> None:
        if not self._parts.parameters:
            return super()._record_step(calls, update)
        values, grads = (self.online.guests(self.online.vectors[index]) for index in (ONLINE, GRADS))
        calls.append(Python(partial(self._parts.export, values, grads)))
        super()._record_step(calls, update)
        calls.append(Python(partial(self._parts.take, values)))

    def sync_target(self, tau: float) -> None:
        super().sync_target(tau)
        if self._head_lags:
            self._torch_heads[1].follow(self._torch_heads[0], tau)

    def record_sync(self, tau: float) -> Call:
        return Python(partial(self.sync_target, tau)) if self._head_lags else super().record_sync(tau)


@lean_kernel
def _add_further(
    further: np.ndarray, grad: np.ndarray, weights: np.ndarray, means: np.ndarray, statistics: np.ndarray
) -> None:
    """Add the further losses' gradient to the head's, and their weighted means to its loss."""
    for i in range(len(grad)):
        grad[i] += further[i]
    for i in range(len(means)):
        statistics[LOSS] += weights[i] * means[i]
