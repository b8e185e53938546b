"""The compiled twin of `learners/torch_learner.py`, for networks on which torch's overhead shows."""

from collections.abc import Callable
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
from .adam import adam, adam_settings, blend
from .backups import Greedy, Soft, options_of
from .heads import Head, Loss, Target
from .layers import Source
from .network import CompiledNetwork, Shapes
from .support import why_not_compiled
from .tape import Tape, Tensor

ONLINE, TARGET, GRADS, FIRST, SECOND = range(5)
"""The learner's vectors: both networks' weights, the gradient, and the optimizer's moments."""
_MOMENTS = {"first": FIRST, "second": SECOND}
_INPUTS = attrgetter(
    "observations", "actions", "rewards", "discounts", "next_observations", "weights", "masks", "next_masks"
)
"""Returns the arrays of a batch that an update reads."""


class Arrays(NamedTuple):
    """The fields of an `Update` without its program."""

    lr: np.ndarray
    batch: Batch
    errors: np.ndarray
    statistics: np.ndarray


class Update(NamedTuple):
    """A program that takes one update. It reads `lr` and `batch`, and writes `errors` and `statistics`.

    It changes the batch's discounts and masks, so the batch must be filled again for the next.
    """

    run: Program
    lr: np.ndarray
    batch: Batch
    errors: np.ndarray
    statistics: np.ndarray


class CompiledLearner(Learner):
    """`_record_update` is the whole algorithm."""

    def __init__(
        self,
        agent: DqnSection,
        spaces: Spaces,
        seed: int,
        bootstraps: bool = True,
        head: Head | None = None,
        guests: Shapes | None = None,
    ) -> None:
        """With `bootstraps=False`, a batch's rewards already hold the full returns, as a rollout's do.

        `head` and `guests` are passed to the network.
        """
        if obstacle := why_not_compiled(agent, spaces):
            raise ValueError(f"the compiled learner does not support {obstacle}.")
        self._agent, self._spaces, self._bootstraps = agent, spaces, bootstraps
        self._online = CompiledNetwork(agent, spaces, seed, head, 5, guests)
        self.units, self._target_head = self._online.units, self._online.head
        self._backup = Soft(agent.backup, spaces) if isinstance(agent.backup, SoftBackup) else Greedy(spaces)
        self.statistic_names = (*UPDATE_STATISTICS, *self.online.head.statistic_names)
        self._rng = generator(seed, "learner")
        self._updates = np.zeros(1, np.int64)
        self.update_of = lru_cache(2)(lambda size: self._record_update(_empty_batch(spaces, size)))
        """Returns the update for a batch size."""
        self.sync_target(1.0)

    @property
    def online(self) -> CompiledNetwork:
        return self._online

    @property
    def parts(self) -> dict[str, Any]:
        return {"head": self.online.head, "backup": self._backup}

    def _record_update(self, batch: Batch) -> Update:
        network, vectors, size = self.online, self.online.vectors, len(batch.actions)
        heads, calls, scratch = {ONLINE: network.head, TARGET: self._target_head}, [], {}
        update = Arrays(np.zeros(()), batch, np.zeros(size), np.zeros(len(self.statistic_names)))

        def forward(weights: int, x: Source) -> tuple[Tensor, list[Call]]:
            tape = Tape(network.stored(vectors[weights]), network.stored(vectors[GRADS]), scratch, self._rng)
            outputs = network.forward(tape, x)
            calls.extend(tape.forward)
            return outputs, tape.backward

        def values_of(weights: int, x: Source) -> np.ndarray:
            return heads[weights].mean(calls, forward(weights, x)[0].values)

        # The targets. Passes share their hidden arrays, so the one that is trained must come last.
        if self._bootstraps:
            calls.append(Call(_end_where_stuck, batch.next_masks, batch.discounts))
            x = network.read(calls, batch.next_observations, scratch)
            next_outputs = forward(TARGET, x)[0].values
            values = heads[TARGET].mean(calls, next_outputs)
            next_values = values_of(ONLINE, x) if self._agent.double else values
            x = network.read(calls, batch.observations, scratch)
            policy, rewards = self._record_backup(calls, batch, next_values, lambda: values_of(TARGET, x))
            target = Target(next_outputs, policy, rewards, batch.discounts, aligned((size,)))
            calls.append(Call(_expect, values, policy, rewards, batch.discounts, target.expected))
        else:
            x, unused = network.read(calls, batch.observations, scratch), np.zeros(0)
            target = Target(unused, unused, unused, batch.discounts, expected=batch.rewards)

        outputs, backward = forward(ONLINE, x)
        self._record_loss(calls, update, outputs, target)
        calls += backward
        self._record_step(calls, update)
        return Update(Program(calls), *update)

    def _record_backup(
        self,
        calls: list[Call],
        batch: Batch,
        next_values: np.ndarray,
        target_values: Callable[[], np.ndarray],
    ) -> tuple[np.ndarray, np.ndarray]:
        """Record the backup, and return its weights over next actions and its rewards."""
        return self._backup(calls, batch, next_values, target_values)

    def _record_loss(self, calls: list[Call], update: Arrays, outputs: Tensor, target: Target) -> None:
        """Record the errors, the statistics, and the loss's gradient in the outputs."""
        taken, loss = self._record_take(calls, update, outputs)
        self.online.head.loss(calls, taken, target, loss, update.statistics[len(UPDATE_STATISTICS) :])
        self._record_take_backward(calls, update, outputs, taken, target, loss, update.batch.weights)

    def _record_take(self, calls: list[Call], update: Arrays, outputs: Tensor) -> tuple[np.ndarray, Loss]:
        """Return the outputs [batch, atoms] of the actions that were taken, and room for their loss."""
        taken = aligned(outputs.values.shape[::2])
        calls.append(Call(_take, outputs.values, options_of(update.batch), taken))
        return taken, Loss(np.zeros(len(taken)), update.errors, aligned(taken.shape))

    def _record_take_backward(
        self,
        calls: list[Call],
        update: Arrays,
        outputs: Tensor,
        taken: np.ndarray,
        target: Target,
        loss: Loss,
        weights: np.ndarray,
    ) -> None:
        """Record the statistics, and the way from the loss's slopes, with these weights, to the outputs."""
        batch, q = update.batch, self.online.head.mean(calls, taken)
        calls.append(Call(_summarize, loss.losses, batch.weights, q, target.expected, update.statistics))
        calls.append(Call(_take_backward, loss.slopes, weights, options_of(batch), outputs.grad))

    def _record_step(self, calls: list[Call], update: Arrays) -> None:
        """Record the optimizer's step."""
        state = *(self.online.vectors[index] for index in (ONLINE, GRADS, FIRST, SECOND)), self._updates
        settings = update.lr, *adam_settings(self._agent)
        calls.append(Call(adam, *state, *settings, into=update.statistics[GRAD_NORM, ...]))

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
        return self._copies(GRADS)

    def sync_target(self, tau: float) -> None:
        blend(self.online.vectors[TARGET], self.online.vectors[ONLINE], tau)

    def reset_optimizer(self) -> None:
        self.online.vectors[[FIRST, SECOND]] = self._updates[0] = 0

    def record_sync(self, tau: float) -> Call:
        return Call(blend, self.online.vectors[TARGET], self.online.vectors[ONLINE], tau)

    def state(self) -> State:
        target = self.online.copies(self.online.vectors[TARGET]) | self._target_head.weights()
        moments = {part: self._copies(index) for part, index in _MOMENTS.items()}
        counts = {"updates": self._updates.item(), "rng": self._rng.bit_generator.state}
        return {"online": self.online.weights(), "target": target} | moments | counts

    def _views(self, index: int) -> Weights:
        """Return views of all the trained parameters in one of the vectors."""
        return self.online.named(self.online.vectors[index]) | self.online.guests(self.online.vectors[index])

    def _copies(self, index: int) -> Weights:
        return {name: view.copy() for name, view in self._views(index).items()}

    def load_state(self, state: State) -> None:
        self.online.load_vector(self.online.vectors[TARGET], state["target"])
        self._target_head.load_weights(state["target"])
        self.online.load_weights(state["online"])
        for part, index in _MOMENTS.items():
            for name, view in self._views(index).items():
                view[...] = state[part][name]
        self._updates[0] = state["updates"]
        self._rng.bit_generator.state = state["rng"]


def _empty_batch(spaces: Spaces, size: int) -> Batch:
    ids, actions = np.zeros(size, np.int64), np.zeros((size, *spaces.action_shape), np.int64)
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
def _take(outputs: np.ndarray, options: np.ndarray, taken: np.ndarray) -> None:
    """Write the mean of the outputs of each action's options [batch, choices]."""
    share = np.float32(1 / options.shape[1])
    taken[:] = 0
    for b in range(len(options)):
        for option in options[b]:
            for z in range(taken.shape[1]):
                taken[b, z] += share * outputs[b, option, z]


@lean_kernel
def _take_backward(slopes: np.ndarray, weights: np.ndarray, options: np.ndarray, grad: np.ndarray) -> None:
    """Write the gradient of the weighted mean of the losses, which is 0 for the actions not taken."""
    grad[:] = 0
    for b in range(len(options)):
        weight = weights[b] / np.float32(options.size)
        for option in options[b]:
            for z in range(slopes.shape[1]):
                grad[b, option, z] = weight * slopes[b, z]


@lean_kernel
def _summarize(
    losses: np.ndarray, weights: np.ndarray, q: np.ndarray, expected: np.ndarray, out: np.ndarray
) -> None:
    """Write the means of the weighted loss, of Q and of its absolute error."""
    loss = q_sum = error = 0.0
    for b in range(len(q)):
        loss, q_sum, error = loss + weights[b] * losses[b], q_sum + q[b], error + abs(q[b] - expected[b])
    out[LOSS], out[Q_MEAN], out[TD_ERROR] = loss / len(q), q_sum / len(q), error / len(q)
