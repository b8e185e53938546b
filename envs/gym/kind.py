"""A run on a Gymnasium task."""

import dataclasses
import logging
from collections.abc import Generator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import gymnasium as gym

from ...core.config.fields import Tree, with_value
from ...core.config.schema import Config
from ...core.config.workers import MAX_WORKERS
from ...core.errors import ConfigError
from ...core.measures import describe_measures
from ...core.protocols import Envs, Goals
from ...core.spaces.interface import Interface
from ...core.types import Metrics
from ...core.usercode.code import UserCode
from ...core.usercode.given import is_given_id
from ...engine.control import ControlKind
from ...engine.factory.cost import Footprint, copy_counts
from ...engine.kind import Planner
from ...engine.shown import ShownEnvs
from ...engine.storage.spec import RunSpec
from ...engine.survey import Survey
from ...engine.workers.envs import WorkerEnvs
from ...engine.workers.worker import call_where_task_runs
from .actions import with_settled_actions
from .defaults import defaults_for
from .envs import GymEnvs, make_copies
from .footprint import measure_task
from .given import given_checksums
from .goals import GoalRules, check_goals
from .habits import check_habits, check_reward_wrappers
from .layers import is_known_to_repeat
from .masks import mask_finder, refuse_guessed_mask
from .probe import probe
from .rendering import LiveTask
from .rewards import without_normalizers
from .section import GymEnv
from .seeding import make_seeded
from .survey import copies_share_state, survey_task
from .vector.make import make_vector_envs, no_vector
from .vector.resets import check_resets

if TYPE_CHECKING:
    from ...engine.datasets.recorder import EpisodeWriter

log = logging.getLogger(__name__)

_SHARING = "Copies of the task in one process share state, which corrupts training and evaluation."


class Gym(ControlKind):
    env: GymEnv
    compares_with_random_play = True

    @classmethod
    def probe(cls, env: GymEnv, code: UserCode) -> Interface:
        return probe(env, code)

    def make_envs(self, run: Path, count: int, training: bool, rendered: bool = False) -> Envs:
        env, interface, seeds = self.env, self.spec.interface, self.constructor_seeds(count, training)
        if not rendered:
            self._check_workers()
        if env.vector and not rendered:
            return make_vector_envs(env, self.code, interface, count, seeds[0], training)
        if env.workers and not rendered:
            return WorkerEnvs(make_copies, env, self.code, interface, seeds, training)
        env = with_value(env, "kwargs", env.kwargs | {"render_mode": "rgb_array"}) if rendered else env
        return make_copies(env, self.code, interface, seeds, training)

    def shown_envs(self, run: Path) -> Envs:
        task = LiveTask(self.env, lambda env: self._make_task(env, training=False))
        return ShownEnvs(GymEnvs([task], self.spec.interface, self.env.info), task.draw)

    @contextmanager
    def goals(self) -> Generator[Goals]:
        with closing(self._make_task(self.env, training=True)) as task:
            yield GoalRules(task, self.spec.interface)

    def recording_envs(self, count: int, record: "EpisodeWriter") -> Envs:
        interface = self.spec.interface
        tasks = (without_normalizers(self._make_task(self.env, training=False)) for _ in range(count))
        copies = [record(task, mask_finder(task, interface)) for task in tasks]
        return GymEnvs(copies, interface, self.env.info)

    def _make_task(self, env: GymEnv, training: bool) -> gym.Env:
        """Make a single copy, seeded as evaluation's first. `training` adds the train_only wrappers."""
        (seed,) = self.constructor_seeds(1, training=False)
        return make_seeded(env, self.code, training, seed, self.spec.interface.global_generators)

    def describe(self, summary: Metrics) -> list[str]:
        return describe_measures(summary)

    def given_checksums(self) -> dict[str, str]:
        return given_checksums(self.env, self.code, self.spec.interface)

    def survey(self) -> Survey:
        found = Survey(**call_where_task_runs(survey_task, self.env, self.code, self.spec.interface))
        return dataclasses.replace(found, shares_state=None) if self.has_one_copy else found

    def task_defaults(self, given: Config) -> Tree:
        return defaults_for(given, with_settled_actions(self.spec).interface)

    def fit_to_task(self, given: Config, planner: Planner) -> RunSpec:
        refuse_guessed_mask(self.env.masks, self.spec.interface)
        kind, checks = Gym(with_settled_actions(self._with_vector(given).spec)), [check_habits]
        if kind.env.vector:
            check_resets(kind.env, self.code, kind.spec.interface)
        kind = kind._with_workers(given)
        if self.config.buffer.dataset and not self.config.train.offline:
            checks.append(check_reward_wrappers)
        if self.config.buffer.hindsight:
            checks.append(check_goals)
        for check in checks:
            call_where_task_runs(check, kind.env, self.code, kind.spec.interface)
        return ControlKind.fit_to_task(kind, given, planner)

    def footprint(self, measured: bool) -> Footprint:
        processes = WorkerEnvs.processes(self.env, *copy_counts(self.config))
        if not measured or self.env.vector:  # One copy of that would hold what all of them share.
            return Footprint(processes=processes)
        copy, process = call_where_task_runs(measure_task, self.env, self.code, self.spec.interface)
        return Footprint(copy, processes, process)

    def episodes_follow_seeds(self) -> bool:
        return is_known_to_repeat(self.env)

    def check_inputs(self) -> None:
        super().check_inputs()
        self._check_workers()

    def _with_vector(self, given: Config) -> "Gym":
        """Note in the config whether the task has turned out to be a vector environment."""
        is_vector = self.spec.interface.is_vector
        if is_vector == self.env.vector:
            return self
        if isinstance(given.env, GymEnv) and given.env.vector:
            raise no_vector(self.env)
        config = with_value(self.config, "env.vector", is_vector)
        config.env.check(config)
        if is_vector and self.env.count == 1 and not given.eval.env:
            log.info("The vector environment has one copy. env.count sets how many.")
        return Gym(dataclasses.replace(self.spec, config=config))

    def _with_workers(self, given: Config) -> "Gym":
        """Give each copy a process of its own, if copies in one process disturb each other."""
        env, interface = self.env, self.spec.interface
        if env.workers == env.count or self.has_one_copy:
            return self
        if not call_where_task_runs(copies_share_state, env, self.code, interface):
            return self
        if env.vector:
            raise ConfigError(
                "env.id", f"{_SHARING} Keep a vector environment's state in its own attributes."
            )
        if is_given_id(env.id):
            remedy = "Keep its state in the object. Or name it as file.py:Name, so that each gets a process."
            raise ConfigError("env.id", f"{_SHARING} {remedy}")
        is_free = "workers" not in given.env.model_fields_set and env.count <= MAX_WORKERS
        config = with_value(self.config, "env.workers", env.count) if is_free else self.config
        interface = dataclasses.replace(interface, shares_state=True)
        kind = Gym(dataclasses.replace(self.spec, config=config, interface=interface))
        kind._check_workers()
        log.warning("%s So each gets a process of its own, as with env.workers=%s.", _SHARING, env.count)
        return kind

    def _check_workers(self) -> None:
        if self.spec.interface.shares_state and self.env.workers != self.env.count:
            remedy = f"Give each its own process: make env.workers and env.count equal, up to {MAX_WORKERS}."
            raise ConfigError("env.workers", f"{_SHARING} {remedy}")
