"""A run on a Gymnasium task."""

import logging
from collections.abc import Generator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, cast

import gymnasium as gym

from ...core import global_random
from ...core.config.fields import replace
from ...core.config.kinds.gym import GymEnv
from ...core.config.kinds.workers import MAX_WORKERS
from ...core.config.schema import Config
from ...core.errors import ConfigError
from ...core.measures import describe_measures
from ...core.protocols import Envs, Goals
from ...core.types import Metrics
from ...envs.gym.envs import GymEnvs, make_copies
from ...envs.gym.goals import GoalRules, check_goals
from ...envs.gym.live import LiveTask
from ...envs.gym.rewards import without_normalizers
from ...envs.gym.seeding import make_seeded
from ...envs.gym.survey import copies_share_state, survey_task
from ...envs.live import ShownEnvs
from ...envs.workers.envs import WorkerEnvs
from ...envs.workers.worker import call_where_task_runs
from ..survey import Survey
from .base import Plan, Planner
from .control import ControlKind

if TYPE_CHECKING:
    from ...envs.recorded.recorder import Recorder

log = logging.getLogger(__name__)


class Gym(ControlKind):
    compares_with_random_play = True

    @property
    def env(self) -> GymEnv:
        assert isinstance(self.config.env, GymEnv)
        return self.config.env

    def make_envs(self, run: Path, count: int, training: bool, rendered: bool = False) -> Envs:
        env, interface, seeds = self.env, self.setup.interface, self.constructor_seeds(count, training)
        if env.workers and not rendered:
            return WorkerEnvs(make_copies, env, self.code, interface, seeds, training)
        if training and self._draws_unseeded():
            log.warning(
                "Your code uses the global generator of %s, which train() leaves alone, so this run may not "
                "repeat. Draw from self.np_random, set env.workers, or train with `rl`, which seeds it.",
                " and ".join(interface.global_generators),
            )
        env = replace(env, "kwargs", env.kwargs | {"render_mode": "rgb_array"}) if rendered else env
        return make_copies(env, self.code, interface, seeds, training)

    def shown_envs(self, run: Path) -> Envs:
        task = LiveTask(self.env, lambda env: self._make_task(env, training=False))
        return cast(Envs, ShownEnvs(GymEnvs([task], self.setup.interface, self.env.info), task.draw))

    @contextmanager
    def goals(self) -> Generator[Goals]:
        with closing(self._make_task(self.env, training=True)) as task:
            yield GoalRules(task, self.setup.interface)

    def recording_envs(self, count: int, record: "Recorder") -> Envs:
        copies = [
            record(without_normalizers(self._make_task(self.env, training=False))) for _ in range(count)
        ]
        return GymEnvs(copies, self.setup.interface, self.env.info)

    def _make_task(self, env: GymEnv, training: bool) -> gym.Env:
        """Make a single copy, seeded as evaluation's first. `training` adds the train_only wrappers."""
        (seed,) = self.constructor_seeds(1, training=False)
        return make_seeded(env, self.code, training, seed, self.setup.interface.global_generators)

    def describe(self, summary: Metrics) -> list[str]:
        return describe_measures(summary)

    def survey(self) -> Survey:
        return Survey(**call_where_task_runs(survey_task, self.env, self.code, self.setup.interface))

    def plan(self, given: Config, planner: Planner) -> Plan:
        if self.config.buffer.dataset:
            self._warn_of_wrappers()
        if self.config.buffer.hindsight:
            call_where_task_runs(check_goals, self.env, self.code, self.setup.interface)
        config = replace(self.config, "env.workers", self._workers_needed(given))
        return ControlKind.plan(self._with(config), given, planner)

    def _warn_of_wrappers(self) -> None:
        names = [
            each.name
            for each in self.env.wrappers
            if each.train_only or each.name.endswith("NormalizeReward")
        ]
        if names:
            log.warning(
                "The data set's rewards are learned as recorded, and `rl collect` records them without %s.",
                " and ".join(names),
            )

    def _draws_unseeded(self) -> bool:
        is_seeded = global_random.is_claimed() or self.env.workers
        return bool(self.setup.interface.global_generators) and not is_seeded

    def _workers_needed(self, given: Config) -> int:
        """Return `env.workers`, raised to one for each copy if copies in one process disturb each other."""
        env = self.env
        if env.workers == env.count or self._draws_unseeded():  # Unseeded draws would look like sharing.
            return env.workers
        if not call_where_task_runs(copies_share_state, env, self.code, self.setup.interface):
            return env.workers
        problem = "Copies of the task in one process share state, which corrupts training and evaluation."
        if env.workers or env.count > MAX_WORKERS:
            remedy = f"Give each its own process: make env.workers and env.count equal, up to {MAX_WORKERS}."
            raise ConfigError("env.workers", f"{problem} {remedy}")
        if "workers" in given.env.model_fields_set:
            log.warning("%s To give each its own process, set env.workers=%s.", problem, env.count)
            return 0
        log.warning("%s So each gets a process of its own, as with env.workers=%s.", problem, env.count)
        return env.count
