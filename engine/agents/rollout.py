"""An agent that learns from its latest steps alone, as PQN does (Gallici et al. 2025)."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...agents import dormant
from ...agents.dqn import Dqn
from ...agents.exploration.base import action_values, greedy
from ...agents.learners.base import QFunction
from ...buffers.rollout import Rollout, lambda_returns
from ...core.config.buffer import RolloutBuffer
from ...core.config.rules import horizon_at, is_annealed
from ...core.config.schedule import periods_crossed
from ...core.config.schema import Config
from ...core.seeds import generator
from ...core.types import Batch, Metrics, Spaces, State, Step
from ..stopwatch import SAMPLING, UPDATE, Stopwatch


class RolloutAgent:
    """After each rollout it computes Q(lambda) returns once, and fits them over some epochs of batches."""

    def __init__(self, config: Config, dqn: Dqn, spaces: Spaces) -> None:
        assert isinstance(config.buffer, RolloutBuffer)
        self._config, self._buffer, self._dqn = config, config.buffer, dqn
        self._actor, self._rng = dqn.make_actor(config.env.count), generator(config.seed, "replay")
        self._rollout = Rollout(spaces, config.buffer.length, config.env.count)
        self._choices, self._masks = spaces.choices, None
        self._learned = 0
        """How many of the rollout's steps have been learned from."""

    @property
    def q_function(self) -> QFunction:
        return self._dqn.q_function

    def start_episodes(self, envs: Sequence[int], observations: np.ndarray, masks: np.ndarray | None) -> None:
        for index, env in enumerate(envs):
            self._actor.start_episode(env, observations[index])
            self._rollout.truncate(env)

    def act(self, masks: np.ndarray | None, step: int) -> np.ndarray:
        self._masks = None if masks is None else masks.copy()
        return self._actor.act(masks, step)

    def observe(self, actions: np.ndarray, step: Step) -> None:
        self._dqn.observe(self._actor.stacks, step.rewards)
        self._rollout.begin_step(self._actor.stacks, self._masks, actions)
        self._actor.observe(step.observations)
        self._rollout.end_step(step, self._actor.stacks)

    def pretrain(self, watch: Stopwatch) -> int:
        return 0

    def learn(self, before: int, step: int, watch: Stopwatch) -> int:
        updates, rollout = 0, self._rollout
        # A full rollout is met one step late if the run was saved with `train.overlap` and resumed without.
        if periods_crossed(rollout.length, self._learned, rollout.written):
            self._learned = rollout.written
            updates = self._fit(step, watch) if step > self._config.train.warmup else 0
        self._dqn.advance(before, step)
        return updates

    def _fit(self, step: int, watch: Stopwatch) -> int:
        rollout, size, updates = self._rollout, self._config.train.batch_size, 0
        self._dqn.normalization.update_units()  # The next values must be in the units of the updates.
        discounts = rollout.discounts * self._gamma(step)
        steps = rollout.rewards, discounts, rollout.ends, self._next_values()
        oldest = rollout.written % rollout.length
        returns = lambda_returns(*(np.roll(each, -oldest, 0) for each in steps), trace=self._buffer.trace)
        returns = np.roll(returns, oldest, 0)
        ones = np.ones(returns.shape, np.float32)
        # With a discount of 0, the reward is the whole target.
        fields = (
            rollout.stacks,
            rollout.actions,
            returns.astype(np.float32),
            0 * ones,
            rollout.next_stacks,
            ones,
        )
        columns = [_flat(array) for array in (*fields, rollout.masks, rollout.next_masks)]
        taken = rollout.taken()
        # Where steps were skipped, the last batch is filled up with the epoch's first, so that none is tiny.
        count = min(math.ceil(len(taken) / size) * size, returns.size)
        for _ in range(self._buffer.epochs if count else 0):
            for ids in np.split(np.resize(self._rng.permutation(taken), count), range(size, count, size)):
                batch = Batch(ids, *_rows(columns, ids))
                watch.lap(SAMPLING)
                self._dqn.learn(batch, step)
                watch.lap(UPDATE)
                updates += 1
        return updates

    def _gamma(self, step: int) -> float:
        return horizon_at(self._config, self._dqn.steps_since_reset(step))[1]

    def _next_values(self) -> np.ndarray:
        """Return the value [length, envs] of the best legal action after each step, or 0 if there is none."""
        stacks, masks = _flat(self._rollout.next_stacks), _flat(self._rollout.next_masks)
        size = self._config.train.batch_size
        batches = np.split(stacks, range(size, len(stacks), size))
        values = np.concatenate([self.q_function.q_values(batch) for batch in batches])
        best = action_values(values, greedy(values, masks, self._choices))
        return np.where(masks.any(1), best, 0).reshape(self._rollout.ends.shape)

    def check_returns(self, low: float, high: float) -> None:
        self._dqn.check_returns(low, high)

    def metrics(self, step: int) -> Metrics:
        stacks = _flat(self._rollout.stacks[: self._rollout.written])
        spread = stacks[:: len(stacks) // dormant.OBSERVATIONS + 1]
        annealed = {"train/gamma": self._gamma(step)} if is_annealed(self._config) else {}
        return self._dqn.metrics(step) | annealed | dormant.dormant_metrics(self.q_function, spread)

    def state(self) -> State:
        own = {
            "rollout": self._rollout.state(),
            "learned": self._learned,
            "rng": self._rng.bit_generator.state,
        }
        return {**self._actor.state(), **own, "agent": self._dqn.state()}

    def load_state(self, state: State) -> None:
        self._actor.load_state(state)
        self._rollout.load_state(state["rollout"])
        self._learned, self._rng.bit_generator.state = state["learned"], state["rng"]
        self._dqn.load_state(state["agent"])


def _rows(columns: list[np.ndarray], ids: np.ndarray) -> list[Any]:
    return [column[ids] for column in columns]


def _flat(array: np.ndarray) -> np.ndarray:
    """Join the first two axes of an array [length, envs, ...]."""
    return array.reshape(-1, *array.shape[2:])
