"""DQN (Mnih et al. 2015) around a learner: exploration, schedules and target updates."""

import math

import numpy as np

from ..core.config.agent import DqnSection
from ..core.config.schedule import periods_crossed, value_at
from ..core.errors import RunError
from ..core.kernels.jit import lean_kernel
from ..core.kernels.program import Call, Python
from ..core.seeds import generator
from ..core.types import Batch, Metrics, Spaces, State
from .actor import Actor, ExploringActor
from .augmentation import Augmentation
from .exploration.base import Exploration
from .exploration.epsilon_greedy import EpsilonGreedy
from .learners.base import LOSS, Q_MEAN, TD_ERROR, Learner, QFunction
from .learners.compiled.learner import CompiledLearner, Update
from .own_state import AgentParts
from .resets import PeriodicResets
from .units.normalization import Normalization


class Dqn:
    def __init__(
        self,
        config: DqnSection,
        spaces: Spaces,
        learner: Learner,
        seed: int,
        augment: Augmentation | None = None,
        explore: Exploration | None = None,
        resets: PeriodicResets | None = None,
        bootstraps: bool = True,
        device: str = "cpu",
    ) -> None:
        """With `bootstraps=False`, a batch's rewards already hold the full returns, as a rollout's do."""
        self._config, self._spaces, self.learner, self._augment = config, spaces, learner, augment
        self._rng = generator(seed, "exploration")
        self._explore = EpsilonGreedy(config.epsilon, spaces) if explore is None else explore
        self._parts = AgentParts(learner.parts | {"exploration": self._explore, "resets": resets}, seed)
        self._resets, self._device = resets, device
        self.normalization = Normalization(config, spaces, learner, self._parts, bootstraps)
        self._sums = np.zeros(len(learner.statistic_names) + 1)
        """The statistics' sums since `metrics` was last called, and then the number of those updates."""

    @property
    def q_function(self) -> QFunction:
        return self.learner.online

    def make_actor(self, envs: int) -> Actor:
        if type(self._explore) is EpsilonGreedy and isinstance(self.learner, CompiledLearner):
            return self.learner.make_actor(envs, self._explore, self._rng)
        values, memory = self.learner.acting_values, self._config.memory_size
        return ExploringActor(
            self._spaces, envs, values, self._explore, self._rng, memory, self._parts.randomness
        )

    def observe(self, stacks: np.ndarray, rewards: np.ndarray) -> None:
        self.normalization.observe(stacks, rewards)

    def learn(self, batch: Batch, step: int) -> np.ndarray:
        self._parts.set_step(step)
        batch = self.normalization.prepare(batch)
        if self._augment:
            batch = self._augment(batch, self._rng)
        with self._parts.randomness:
            errors, statistics = self.learner.update(batch, value_at(self._config.lr, step))
        if _tally(statistics, self.normalization.units.value_scale, self._sums):
            raise diverged(statistics)
        if guard := self.normalization.guard:
            guard.note(batch.rewards, batch.discounts, statistics)
        if tau := self._config.target.tau:
            self.learner.sync_target(tau)
        return errors

    @property
    def can_record(self) -> bool:
        """Whether acting and learning can run as programs from end to end."""
        is_plain = type(self._explore) is EpsilonGreedy and not (self._augment or self._resets)
        return is_plain and not self._parts.follow_steps and isinstance(self.learner, CompiledLearner)

    def record_learn(self, update: Update, has_diverged: np.ndarray) -> list[Call]:
        """Record `learn` on the update's own batch, for as long as the units stay as they are."""
        scale, tau = self.normalization.units.scale_variable, self._config.target.tau
        assert isinstance(self.learner, CompiledLearner)
        batch, guard = update.batch, self.normalization.guard

        def with_own_randomness() -> None:
            with self._parts.randomness:
                update.run()

        run = Python(with_own_randomness) if update.run.runs_python else update.run
        return [
            Call(_divide, batch.rewards, scale),
            *(guard.record_note(batch.rewards, batch.discounts, run, update.statistics) if guard else [run]),
            Call(_tally, update.statistics, scale, self._sums, into=has_diverged),
            *([self.learner.record_sync(tau)] if tau else []),
        ]

    def advance(self, before: int, step: int) -> None:
        self._parts.set_step(step)
        self.normalization.fit_support()
        if (every := self._config.target.every) and periods_crossed(every, before, step):
            self.learner.sync_target(1.0)
        if self._resets:
            self._resets.advance(self.learner, before, step)

    def steps_since_reset(self, step: int) -> int:
        return step - (self._resets.latest if self._resets else 0)

    def check_returns(self, low: float, high: float) -> None:
        if guard := self.normalization.guard:
            guard.check_returns(low, high)

    def metrics(self, step: int) -> Metrics:
        metrics = {"train/lr": value_at(self._config.lr, step)}
        if isinstance(self._explore, EpsilonGreedy):
            metrics = {"train/epsilon": value_at(self._explore.epsilon, step)} | metrics
        if (scale := self.normalization.units.value_scale) != 1:
            metrics["train/reward_scale"] = scale
        *sums, updates = self._sums.tolist()
        if updates:
            named = zip(self.learner.statistic_names, sums, strict=True)
            metrics |= {f"train/{name}": total / updates for name, total in named}
        self._sums[:] = 0
        return self._parts.metrics() | metrics

    def state(self) -> State:
        return {
            "learner": self.learner.state(),
            "parts": self._parts.state(),
            "normalization": self.normalization.state(),
            "rng": self._rng.bit_generator.state,
            "sums": self._sums[:-1].copy(),
            "updates": int(self._sums[-1]),
        }

    def load_state(self, state: State) -> None:
        self.learner.load_state(state["learner"])
        self._parts.load_state(state["parts"], self._device)
        self.normalization.load_state(state["normalization"])
        self._rng.bit_generator.state = state["rng"]
        sums = state["sums"][: len(self._sums) - 1]  # An edited head may have other statistics than it had.
        self._sums[: len(sums)], self._sums[-1] = sums, state["updates"]


@lean_kernel
def _divide(rewards: np.ndarray, scale: float) -> None:
    for b in range(len(rewards)):
        rewards[b] /= np.float32(scale)


@lean_kernel
def _tally(statistics: np.ndarray, scale: float, sums: np.ndarray) -> bool:
    """Add an update's statistics to their sums, and return whether any is non-finite."""
    total = 0.0
    for i in range(min(len(statistics), len(sums) - 1)):
        # Q and its error are logged in the task's units.
        sums[i] += statistics[i] * (scale if i in (Q_MEAN, TD_ERROR) else 1.0)
        total += statistics[i]
    sums[-1] += 1
    return not math.isfinite(total)


def diverged(statistics: np.ndarray) -> RunError:
    culprit = "loss" if not math.isfinite(statistics[LOSS]) else "gradient"
    return RunError(
        f"the {culprit} is non-finite (NaN or infinity), so training has diverged. "
        "Lower agent.lr, or scale the observations and rewards down."
    )
