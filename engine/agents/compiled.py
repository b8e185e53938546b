"""The `ReplayAgent` of a compiled learner, with no Python between the kernels of an ordinary step."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from ...agents.dqn import Dqn, diverged
from ...agents.learners.compiled.actor import CompiledActor
from ...agents.learners.compiled.learner import CompiledLearner
from ...buffers.compiled import CompiledReplay
from ...core.config.rules import is_annealed
from ...core.config.schedule import value_at
from ...core.config.schema import Config
from ...core.errors import RunError
from ...core.kernels.jit import lean_kernel
from ...core.kernels.program import KERNEL_FAILED, Call, Program
from ...core.protocols import Envs
from ...core.types import Metrics, State, Step
from ..stopwatch import SAMPLING, UPDATE, Stopwatch
from .replay import ReplayAgent

Result = TypeVar("Result")

_REFUSED, _OUTGROWN, _RESCALED, _TOO_FEW, _DIVERGED, _UNTRAINED = range(6)
"""The signals that a step is not ordinary. While one is raised, the plain agent's code does the learning.

In order: the buffer refused the step; an observation outgrew its units; the rewards need another scale; the
buffer cannot fill a batch; an update was non-finite; and there has been no update since starting or resuming.
"""


class CompiledAgent(ReplayAgent):
    """Gives the same results as `ReplayAgent`, bit for bit. `step` is the one that the environments reuse."""

    def __init__(self, config: Config, dqn: Dqn, replay: CompiledReplay, step: Step) -> None:
        super().__init__(config, dqn, replay)
        self._dqn, self._compiled, self._step = dqn, replay, step
        self._lr, self._target_every = config.dqn.lr, config.dqn.target.every
        self._guards_support = dqn.normalization.guard is not None
        self._fewest = 1 if config.buffer.replacement else config.train.batch_size
        self._signals = np.zeros(8, bool)
        self._any_signal = self._signals.view(np.int64).data  # Eight flags read as one number, in one test.
        self._record()

    def _record(self) -> None:
        """Build the programs that store a step, sample a batch and learn from it."""
        actor, dqn, replay, learner = self._actor, self._dqn, self._compiled, self._dqn.learner
        assert isinstance(actor, CompiledActor) and isinstance(learner, CompiledLearner)
        refused, outgrown, rescaled, too_few, has_diverged = (self._signals[index, ...] for index in range(5))
        self.act = actor.act
        self._store = Program(
            [
                *dqn.normalization.record_observe(actor.stacks, self._step.rewards, outgrown, rescaled),
                actor.record_observe(self._step.observations),
                *replay.record_extend(actor.actions, self._step, refused),
                Call(_is_less, replay.transitions, self._fewest, into=too_few),
            ]
        )
        update = learner.update_of(self._train.batch_size)
        self._sample, self._rate = Program(replay.record_sample(update.batch)), update.lr
        reprioritize = replay.record_update(update.batch.ids, update.errors)
        self._learn = Program([*dqn.record_learn(update, has_diverged), *reprioritize])
        self._statistics, self._signals[_UNTRAINED] = update.statistics, True
        replay.push()

    def observe(self, actions: np.ndarray, step: Step) -> None:
        assert step is self._step
        if self._store.run():
            raise RunError(KERNEL_FAILED)
        if self._any_signal[0]:
            if self._signals[_REFUSED]:  # The plain buffer says why.
                self._compiled.extend(actions, step)
            if self._signals[_OUTGROWN]:
                self._dqn.normalization.refit()
                self._signals[_OUTGROWN] = False

    def learn(self, before: int, step: int, watch: Stopwatch) -> int:
        if self._any_signal[0]:
            updates = self._plainly(super().learn, before, step, watch)
            if updates:
                self._signals[_UNTRAINED] = self._signals[_RESCALED] = False
            return updates
        train = self._train
        if updates := (step // train.every - before // train.every) * train.updates:
            self._rate[()] = value_at(self._lr, step)
            for _ in range(updates):
                if self._sample.run():
                    raise RunError(KERNEL_FAILED)
                watch.lap(SAMPLING)
                if self._learn.run() or self._any_signal[0]:
                    raise diverged(self._statistics) if self._any_signal[0] else RunError(KERNEL_FAILED)
                watch.lap(UPDATE)
            if self._guards_support:
                self._dqn.normalization.fit_support()
        if (every := self._target_every) and step // every > before // every:
            self._dqn.learner.sync_target(1.0)
        return updates

    def pretrain(self, watch: Stopwatch) -> int:
        return self._plainly(super().pretrain, watch)

    def start_episodes(self, envs: Sequence[int], observations: np.ndarray, masks: np.ndarray | None) -> None:
        self._plainly(super().start_episodes, envs, observations, masks)
        self._signals[_TOO_FEW] = len(self._compiled) < self._fewest

    def metrics(self, step: int) -> Metrics:
        return self._plainly(super().metrics, step)

    def state(self) -> State:
        return self._plainly(super().state)

    def load_state(self, state: State) -> None:
        super().load_state(state)
        self._record()

    def _plainly(self, method: Callable[..., Result], *arguments: Any) -> Result:
        """Call one of the plain agent's methods, with the buffer's counters handed back to it meanwhile."""
        self._compiled.pull()
        result = method(*arguments)
        self._compiled.push()
        return result


def build_agent(config: Config, dqn: Dqn, replay: CompiledReplay, envs: Envs) -> ReplayAgent:
    """Return a `CompiledAgent` if each part can record its calls, and otherwise the plain agent."""
    if dqn.can_record and replay.can_record and (step := envs.reused_step()) and not is_annealed(config):
        return CompiledAgent(config, dqn, replay, step)
    if isinstance(dqn.learner, CompiledLearner):  # Compiling now keeps it out of the run's timings.
        dqn.learner.update_of(config.train.batch_size)
    return ReplayAgent(config, dqn, replay)


@lean_kernel
def _is_less(a: int, b: int) -> bool:
    return a < b
