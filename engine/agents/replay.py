"""An agent that learns from a replay buffer: it joins an algorithm, its actor and the buffer."""

from collections.abc import Sequence

import numpy as np

from ...agents import dormant
from ...agents.algorithm import Algorithm
from ...agents.learners.base import QFunction
from ...buffers import Replay
from ...buffers.recorded import WithRecorded
from ...core.config.rules import horizon_at, is_annealed
from ...core.config.schedule import periods_crossed
from ...core.config.schema import Config
from ...core.types import Metrics, State, Step
from ..stopwatch import SAMPLING, UPDATE, Stopwatch

_MOST_FIRST_ROUNDS = 10


class ReplayAgent:
    def __init__(self, config: Config, algorithm: Algorithm, replay: Replay | WithRecorded) -> None:
        self.algorithm, self._replay, self._train = algorithm, replay, config.train
        self._config, self._is_annealed = config, is_annealed(config)
        self._actor = algorithm.make_actor(config.env.copies)
        self._warmup = 0 if config.buffer.dataset else config.train.warmup
        """The steps without an update. A data set is learned from during the warm-up too."""

    @property
    def states(self) -> np.ndarray:
        """The actor's recurrent states, which change in place."""
        return self._actor.states

    @property
    def q_function(self) -> QFunction:
        return self.algorithm.q_function

    def start_episodes(self, envs: Sequence[int], observations: np.ndarray, masks: np.ndarray | None) -> None:
        for index, env in enumerate(envs):
            self._actor.start_episode(env, observations[index])
        self._replay.start_together(envs, observations, masks)

    def act(self, masks: np.ndarray | None, step: int) -> np.ndarray:
        return self._actor.act(masks, step)

    def observe(self, actions: np.ndarray, step: Step) -> None:
        self.algorithm.observe(self._actor.stacks, step.rewards)
        self._actor.observe(step.observations, actions)
        self._replay.extend(actions, step)

    def pretrain(self, watch: Stopwatch) -> int:
        """Take the updates for the steps that the buffer starts with, up to a limit. A data set gets none."""
        if self._config.buffer.dataset:
            return 0
        return self._update(min(len(self._replay) // self._train.every, _MOST_FIRST_ROUNDS), 0, watch)

    def learn(self, before: int, step: int, watch: Stopwatch) -> int:
        train, updates = self._train, 0
        if step > self._warmup and len(self._replay):
            updates = self._update(periods_crossed(train.every, max(before, self._warmup), step), step, watch)
        self.algorithm.advance(before, step)
        return updates

    def _update(self, rounds: int, step: int, watch: Stopwatch) -> int:
        replay, updates = self._replay, rounds * self._train.updates
        if updates and self._is_annealed:
            replay.set_horizon(*horizon_at(self._config, self.algorithm.steps_since_reset(step)))
        for _ in range(updates):
            batch = replay.sample(self._train.batch_size)
            if self._config.buffer.hindsight:  # The units must fit goals and rewards that no actor has met.
                are_single = self._config.buffer.n_step == 1  # A sum over n steps says little of their size.
                self.algorithm.observe(batch.observations, batch.rewards * are_single)
            watch.lap(SAMPLING)
            errors = self.algorithm.learn(batch, step)
            watch.lap(UPDATE)
            replay.update(batch.ids, errors)
            watch.lap(SAMPLING)
        return updates

    def check_returns(self, low: float, high: float) -> None:
        self.algorithm.check_returns(low, high)

    def metrics(self, step: int) -> Metrics:
        metrics = self.algorithm.metrics(step) | self._replay.metrics()
        if self._is_annealed:
            metrics["train/n_step"], metrics["train/gamma"] = horizon_at(
                self._config, self.algorithm.steps_since_reset(step)
            )
        return metrics | dormant.dormant_metrics(self.q_function, self._replay.peek(dormant.OBSERVATIONS))

    def state(self) -> State:
        return {**self._actor.state(), "replay": self._replay.state(), "agent": self.algorithm.state()}

    def load_state(self, state: State) -> None:
        self._actor.load_state(state)
        self._replay.load_state(state["replay"])
        self.algorithm.load_state(state["agent"])
