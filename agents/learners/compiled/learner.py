"""The compiled twin of `learners/torch_learner.py`, for networks on which torch's overhead shows."""

import math
from functools import lru_cache
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from ....core.config.agent import DqnSection
from ....core.config.parts import SoftBackup
from ....core.kernels.jit import lean_kernel
from ....core.kernels.program import Call, Program
from ....core.kernels.simd import aligned
from ....core.seeds import generator
from ....core.types import Batch, Spaces, State, Weights
from ...exploration.epsilon_greedy import EpsilonGreedy
from ..base import GRAD_NORM, LOSS, Q_MEAN, TD_ERROR, UPDATE_STATISTICS, Learner
from .actor import CompiledActor
from .adam import adam, blend
from .backups import Greedy, Soft
from .heads import Loss, Target
from .layers import Source
from .network import CompiledNetwork
from .support import why_not_compiled
from .tape import Tape, Tensor

_ONLINE, _TARGET, _GRADS, _FIRST, _SECOND = range(5)
_SAVED = {"online": _ONLINE, "target": _TARGET, "first": _FIRST, "second": _SECOND}
_INPUTS = attrgetter(
    "observations", "actions", "rewards", "discounts", "next_observations", "weights", "masks", "next_masks"
)
"""Returns the arrays of a batch that an update reads."""


class Update(NamedTuple):
    """A program that takes one update. It reads `lr` and `batch`, and writes `errors` and `statistics`.

    It changes the batch's rewards, discounts and masks, so the batch must be filled again for the next.
    """

    run: Program
    lr: np.ndarray
    batch: Batch
    errors: np.ndarray
    statistics: np.ndarray


class CompiledLearner(Learner):
    """`_record_update` is the whole algorithm."""

    def __init__(self, agent: DqnSection, spaces: Spaces, seed: int, bootstraps: bool = True) -> None:
        """With `bootstraps=False`, a batch's rewards already hold the full returns, as a rollout's do."""
        if obstacle := why_not_compiled(agent, spaces):
            raise ValueError(f"the compiled learner does not support {obstacle}.")
        self._agent, self._spaces, self._bootstraps = agent, spaces, bootstraps
        self._online = CompiledNetwork(agent, spaces, seed, vectors=5)
        self.units = self._online.units
        self._backup = Soft(agent.backup) if isinstance(agent.backup, SoftBackup) else Greedy()
        self.statistic_names = (*UPDATE_STATISTICS, *self.online.head.statistic_names)
        self._rng = generator(seed, "learner")
        self._updates = np.zeros(1, np.int64)
        self.update_of = lru_cache(2)(self._record_update)
        """Returns the update for a batch size."""
        self.sync_target(1.0)

    @property
    def online(self) -> CompiledNetwork:
        return self._online

    @property
    def parts(self) -> dict[str, Any]:
        return {"head": self.online.head, "backup": self._backup}

    def _record_update(self, size: int) -> Update:
        network, head, vectors = self.online, self.online.head, self.online.vectors
        batch, calls, scratch = _empty_batch(self._spaces, size), [], {}
        lr, statistics = np.zeros(()), np.zeros(len(self.statistic_names))

        def forward(weights: int, x: Source) -> tuple[Tensor, list[Call]]:
            tape = Tape(network.stored(vectors[weights]), network.stored(vectors[_GRADS]), scratch, self._rng)
            outputs = network.forward(tape, x)
            calls.extend(tape.forward)
            return outputs, tape.backward

        def values_of(weights: int, x: Source) -> np.ndarray:
            return head.mean(calls, forward(weights, x)[0].values)

        # The targets. Passes share their hidden arrays, so the one that is trained must come last.
        if self._bootstraps:
            calls.append(Call(_end_where_stuck, batch.next_masks, batch.discounts))
            x = network.read(calls, batch.next_observations, scratch)
            next_outputs = forward(_TARGET, x)[0].values
            values = head.mean(calls, next_outputs)
            next_values = values_of(_ONLINE, x) if self._agent.double else values
            x = network.read(calls, batch.observations, scratch)
            policy = self._backup(calls, batch, next_values, lambda: values_of(_TARGET, x))
            target = Target(next_outputs, policy, batch.rewards, batch.discounts, aligned((size,)))
            calls.append(Call(_expect, values, policy, batch.rewards, batch.discounts, target.expected))
        else:
            x, unused = network.read(calls, batch.observations, scratch), np.zeros(0)
            target = Target(unused, unused, unused, unused, expected=batch.rewards)

        # The loss, its gradient, and the optimizer's step.
        outputs, backward = forward(_ONLINE, x)
        calls.append(Call(_take, outputs.values, batch.actions, taken := aligned((size, head.atoms))))
        loss = Loss(np.zeros(size), np.zeros(size), aligned(taken.shape))
        head.loss(calls, taken, target, loss, statistics[len(UPDATE_STATISTICS) :])
        q = head.mean(calls, taken)
        calls.append(Call(_summarize, loss.losses, batch.weights, q, target.expected, statistics))
        calls += [Call(_take_backward, loss.slopes, batch.weights, batch.actions, outputs.grad), *backward]
        settings = lr, self._agent.adam_eps, self._agent.grad_clip or math.inf
        state = *(vectors[index] for index in (_ONLINE, _GRADS, _FIRST, _SECOND)), self._updates
        calls.append(Call(adam, *state, *settings, into=statistics[GRAD_NORM, ...]))
        return Update(Program(calls), lr, batch, loss.errors, statistics)

    def update(self, batch: Batch, lr: float) -> tuple[np.ndarray, np.ndarray]:
        update = self.update_of(len(batch.actions))
        for array, given in zip(_INPUTS(update.batch), _INPUTS(batch), strict=True):
            array[...] = True if given is None else given
        update.lr[()] = lr
        update.run()
        return update.errors.copy(), update.statistics

    def make_actor(self, envs: int, explore: EpsilonGreedy, rng: np.random.Generator) -> CompiledActor:
        return CompiledActor(self._spaces, envs, self.online, self._rng, explore, rng)

    def acting_values(self, stacks: np.ndarray) -> np.ndarray:
        return self.online.q_values(stacks, self._rng)

    def gradients(self) -> Weights:
        """Return the last update's gradients, before clipping."""
        return self.online.copies(self.online.vectors[_GRADS])

    def sync_target(self, tau: float) -> None:
        blend(self.online.vectors[_TARGET], self.online.vectors[_ONLINE], tau)

    def reset_optimizer(self) -> None:
        self.online.vectors[[_FIRST, _SECOND]] = self._updates[0] = 0

    def record_sync(self, tau: float) -> Call:
        return Call(blend, self.online.vectors[_TARGET], self.online.vectors[_ONLINE], tau)

    def state(self) -> State:
        vectors = {part: self.online.copies(self.online.vectors[index]) for part, index in _SAVED.items()}
        counts = {"updates": self._updates.item(), "rng": self._rng.bit_generator.state}
        return vectors | {"online": self.online.weights()} | counts

    def load_state(self, state: State) -> None:
        for part, index in _SAVED.items():
            for name, view in self.online.named(self.online.vectors[index]).items():
                view[...] = state[part][name]
        self.units.load_weights(state["online"])
        self._updates[0] = state["updates"]
        self._rng.bit_generator.state = state["rng"]


def _empty_batch(spaces: Spaces, size: int) -> Batch:
    ids, actions = np.zeros((2, size), np.int64)
    rewards, discounts, weights = np.zeros((3, size), np.float32)
    observations, next_observations = np.zeros((2, size, *spaces.stack), spaces.dtype)
    masks = np.ones((2, size, spaces.actions), bool)
    return Batch(
        ids, observations, actions, rewards, discounts, next_observations, weights, masks[0], masks[1]
    )


@lean_kernel
def _end_where_stuck(next_masks: np.ndarray, discounts: np.ndarray) -> None:
    """Give a discount of 0, and a full mask, to each next state that has no legal action."""
    for b in range(len(next_masks)):
        for legal in next_masks[b]:
            if legal:
                break
        else:
            next_masks[b], discounts[b] = True, 0


@lean_kernel
def _expect(
    values: np.ndarray, policy: np.ndarray, rewards: np.ndarray, discounts: np.ndarray, out: np.ndarray
) -> None:
    for b in range(len(values)):
        following = np.float32(0)
        for a in range(values.shape[1]):
            following += policy[b, a] * values[b, a]
        out[b] = rewards[b] + discounts[b] * following


@lean_kernel
def _take(outputs: np.ndarray, actions: np.ndarray, taken: np.ndarray) -> None:
    for b in range(len(actions)):
        for z in range(taken.shape[1]):
            taken[b, z] = outputs[b, actions[b], z]


@lean_kernel
def _take_backward(slopes: np.ndarray, weights: np.ndarray, actions: np.ndarray, grad: np.ndarray) -> None:
    """Write the gradient of the weighted mean of the losses, which is 0 for the actions not taken."""
    grad[:] = 0
    for b in range(len(actions)):
        weight = weights[b] / np.float32(len(actions))
        for z in range(slopes.shape[1]):
            grad[b, actions[b], z] = weight * slopes[b, z]


@lean_kernel
def _summarize(
    losses: np.ndarray, weights: np.ndarray, q: np.ndarray, expected: np.ndarray, out: np.ndarray
) -> None:
    """Write the means of the weighted loss, of Q and of its absolute error."""
    loss = q_sum = error = 0.0
    for b in range(len(q)):
        loss, q_sum, error = loss + weights[b] * losses[b], q_sum + q[b], error + abs(q[b] - expected[b])
    out[LOSS], out[Q_MEAN], out[TD_ERROR] = loss / len(q), q_sum / len(q), error / len(q)
