"""The compiled twin of `torch_learner.py`."""

import math
from functools import cache
from typing import Any

import numpy as np

from ....agents.learners.base import UPDATE_STATISTICS
from ....agents.learners.compiled import layers
from ....agents.learners.compiled.heads import Target
from ....agents.learners.compiled.learner import GRADS, ONLINE, TARGET, Arrays, CompiledLearner
from ....agents.learners.compiled.tape import Tape, Tensor
from ....agents.networks.layout import Layer
from ....core.config.agent import DqnSection
from ....core.kernels.jit import lean_kernel
from ....core.kernels.program import Call
from ....core.kernels.simd import aligned
from ....core.types import Spaces, State
from .batches import Situation
from .dqn import MixingLearner
from .qmix import first_weights

_MIXERS = {"mixer": ONLINE, "target_mixer": TARGET}


class CompiledMixing(CompiledLearner, MixingLearner):
    """The compiled learner with a mixer: QMIX with the hypernetworks `chains`, or without any, the sum."""

    def __init__(
        self,
        agent: DqnSection,
        spaces: Spaces,
        seed: int,
        bootstraps: bool,
        agents: int,
        state_size: int,
        chains: dict[str, list[Layer]],
    ) -> None:
        weights = first_weights(chains, seed)
        super().__init__(
            agent, spaces, seed, bootstraps, guests={name: each.shape for name, each in weights.items()}
        )
        self._agents, self._chains = agents, chains
        self._situations_of = cache(
            lambda teams: [
                Situation(aligned((teams, agents)), aligned((teams, state_size))) for _ in range(2)
            ]
        )
        """Returns the arrays from which the update of so many teams reads its two situations."""
        self._load_mixer(ONLINE, weights)
        self.sync_target(1.0)

    def expect(self, now: Situation, later: Situation) -> None:
        for own, given in zip(self._situations_of(len(now.present)), (now, later), strict=True):
            own.present[...], own.states[...] = given

    def _record_loss(self, calls: list[Call], update: Arrays, outputs: Tensor, target: Target) -> None:
        size = len(update.batch.actions)
        now, later = self._situations_of(size // self._agents)
        if self._bootstraps:
            following = aligned((size,))
            calls.append(Call(_following, target.next_outputs, target.policy, following))
            mixed, _ = self._record_mixer(calls, TARGET, Tensor(following, aligned((size,))), later)
            calls.append(Call(_team_targets, target.rewards, target.discounts, mixed.values, target.expected))
        taken, loss = self._record_take(calls, update, outputs)
        own = Tensor(taken.reshape(size), loss.slopes.reshape(size))
        mixed, backward = self._record_mixer(calls, ONLINE, own, now)
        repeated = aligned(taken.shape)
        calls.append(Call(_repeat, mixed.values, repeated))
        self.online.head.loss(calls, repeated, target, loss, update.statistics[len(UPDATE_STATISTICS) :])
        calls += [Call(_team_slopes, loss.slopes, update.batch.weights, mixed.grad), *backward]
        weighed = np.full(size, size, np.float32)  # The slopes now hold their weights.
        self._record_take_backward(calls, update, outputs, repeated, target, loss, weighed)

    def _record_mixer(
        self, calls: list[Call], weights: int, own: Tensor, situation: Situation
    ) -> tuple[Tensor, list[Call]]:
        """Record the mixing of values [agents * teams]. Return the teams' values, and the backward calls."""
        vectors, (teams, agents) = self.online.vectors, situation.present.shape
        tape = Tape(self.online.guests(vectors[weights]), self.online.guests(vectors[GRADS]), {})
        values, mixed = tape.tensor(None, teams, agents), tape.tensor(None, teams)
        tape.append(
            [Call(_gather, own.values, situation.present, values.values)],
            [Call(_gather_backward, own.grad, situation.present, values.grad)],
        )
        if self._chains:
            _qmix(tape, self._chains, values, situation.states, mixed)
        else:
            tape.append(
                [Call(_mean, values.values, mixed.values)], [Call(_mean_backward, values.grad, mixed.grad)]
            )
        calls += tape.forward
        return mixed, tape.backward

    def _load_mixer(self, vector: int, weights: dict[str, Any]) -> None:
        for name, view in self.online.guests(self.online.vectors[vector]).items():
            view[...] = weights[name]

    def state(self) -> State:
        return super().state() | {
            which: self.online.guests(self.online.vectors[vector].copy()) for which, vector in _MIXERS.items()
        }

    def load_state(self, state: State) -> None:
        super().load_state(state)
        for which, vector in _MIXERS.items():
            self._load_mixer(vector, state[which])


def _qmix(
    tape: Tape, chains: dict[str, list[Layer]], values: Tensor, states: np.ndarray, mixed: Tensor
) -> None:
    def run(x: layers.Features, chain: list[Layer]) -> Tensor:
        y = layers.dense(tape, x, chain[0])
        return run(layers.Features(*y), chain[1:]) if chain[1:] else y

    first, bias, second, value = (run(layers.Features(states), chain) for chain in chains.values())
    hidden = aligned(bias.values.shape)
    inputs = values.values, first.values, bias.values, second.values, value.values
    tape.append(
        [Call(_mix, *inputs, hidden, mixed.values)],
        [Call(_mix_backward, *values, *first, bias.grad, *second, value.grad, hidden, mixed.grad)],
    )


@lean_kernel
def _mix(
    values: np.ndarray,
    first: np.ndarray,
    bias: np.ndarray,
    second: np.ndarray,
    value: np.ndarray,
    hidden: np.ndarray,
    mixed: np.ndarray,
) -> None:
    units = hidden.shape[1]
    for b in range(len(values)):
        total = value[b, 0]
        for j in range(units):
            x = bias[b, j]
            for i in range(values.shape[1]):
                x += values[b, i] * abs(first[b, i * units + j])
            hidden[b, j] = x if x > 0 else math.exp(x) - np.float32(1)
            total += hidden[b, j] * abs(second[b, j])
        mixed[b] = total


@lean_kernel
def _mix_backward(
    values: np.ndarray,
    grad_values: np.ndarray,
    first: np.ndarray,
    grad_first: np.ndarray,
    grad_bias: np.ndarray,
    second: np.ndarray,
    grad_second: np.ndarray,
    grad_value: np.ndarray,
    hidden: np.ndarray,
    grad_mixed: np.ndarray,
) -> None:
    units, one = hidden.shape[1], np.float32(1)
    for b in range(len(values)):
        grad_value[b, 0] = grad = grad_mixed[b]
        for j in range(units):
            grad_second[b, j] = grad * hidden[b, j] * np.copysign(one, second[b, j])
            grad_bias[b, j] = grad * abs(second[b, j]) * min(one, hidden[b, j] + one)  # The slope of ELU.
        for i in range(values.shape[1]):
            total = np.float32(0)
            for j in range(units):
                weight = first[b, i * units + j]
                grad_first[b, i * units + j] = grad_bias[b, j] * values[b, i] * np.copysign(one, weight)
                total += grad_bias[b, j] * abs(weight)
            grad_values[b, i] = total


@lean_kernel
def _mean(values: np.ndarray, mixed: np.ndarray) -> None:
    for b in range(len(values)):
        total = np.float32(0)
        for value in values[b]:
            total += value
        mixed[b] = total / values.shape[1]


@lean_kernel
def _mean_backward(grad_values: np.ndarray, grad_mixed: np.ndarray) -> None:
    for b in range(len(grad_values)):
        grad_values[b] = grad_mixed[b] / grad_values.shape[1]


@lean_kernel
def _gather(own: np.ndarray, present: np.ndarray, values: np.ndarray) -> None:
    for b in range(len(values)):
        for i in range(values.shape[1]):
            values[b, i] = own[i * len(values) + b] * present[b, i]


@lean_kernel
def _gather_backward(grad_own: np.ndarray, present: np.ndarray, grad_values: np.ndarray) -> None:
    for b in range(len(present)):
        for i in range(present.shape[1]):
            grad_own[i * len(present) + b] = grad_values[b, i] * present[b, i]


@lean_kernel
def _following(outputs: np.ndarray, policy: np.ndarray, out: np.ndarray) -> None:
    for row in range(len(out)):
        total = np.float32(0)
        for a in range(policy.shape[1]):
            total += policy[row, a] * outputs[row, a, 0]
        out[row] = total


@lean_kernel
def _team_targets(rewards: np.ndarray, discounts: np.ndarray, following: np.ndarray, out: np.ndarray) -> None:
    """Write each team's target for each of its agents. A backup may have added to each one's reward."""
    teams = len(following)
    for b in range(teams):
        total = 0.0
        for row in range(b, len(out), teams):
            total += rewards[row]
        for row in range(b, len(out), teams):
            out[row] = total * teams / len(out) + discounts[row] * following[b]


@lean_kernel
def _repeat(mixed: np.ndarray, out: np.ndarray) -> None:
    for row in range(len(out)):
        out[row, 0] = mixed[row % len(mixed)]


@lean_kernel
def _team_slopes(slopes: np.ndarray, weights: np.ndarray, grad_mixed: np.ndarray) -> None:
    """Write the gradient of the weighted mean of the teams' losses, which each one's first agent holds."""
    for b in range(len(grad_mixed)):
        grad_mixed[b] = weights[b] * slopes[b, 0] / len(grad_mixed)
