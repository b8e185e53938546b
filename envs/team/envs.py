"""Copies of a team's task as `Envs`."""

from collections.abc import Sequence
from contextlib import ExitStack
from operator import sub
from typing import Any

import gymnasium as gym
import numpy as np

from ...core.errors import RunError
from ...core.spaces.interface import Interface
from ...core.spaces.observations import MASK_KEY
from ...core.types import Episode, Step
from ...core.usercode import global_random
from ...core.usercode.code import UserCode
from ..gym.envs import GymEnvs
from ..gym.results import NON_FINITE_OBSERVATION, fits_float32
from ..gym.seeding import with_seeds
from .make import make_task
from .rows import Rows
from .section import TeamEnv
from .task import Needs, TeamTask


class TeamEnvs(GymEnvs):
    """Copies of a `TeamTask` in this process. Its rows and masks need no conversion."""

    def __init__(self, tasks: list[gym.Env], config: TeamEnv, rows: Rows, resumable: bool) -> None:
        super().__init__(tasks, rows.interface(), config.info, resumable)
        firsts, self._inputs = rows.firsts.tolist(), rows.fields(self.observations)["inputs"]
        self._task_action = lambda options: list(map(sub, options, firsts))

    def reset(self, env: int, seed: int, number: int = 0) -> None:
        super().reset(env, seed, number)
        self._require_finite()

    def step(self, actions: np.ndarray) -> tuple[Step, list[Episode]]:
        result = super().step(actions)
        self._require_finite()
        return result

    def _require_finite(self) -> None:
        if not fits_float32(self._inputs):
            raise RunError(NON_FINITE_OBSERVATION)

    def _observe(self, env: int, observation: Any, info: dict[str, Any], ended: bool) -> None:
        assert self.masks is not None
        self.observations[env], self.masks[env], self._infos[env] = observation, info[MASK_KEY], info


def make_seeded(config: TeamEnv, code: UserCode, rows: Rows, needs: Needs, seed: int) -> gym.Env:
    """Make a copy whose constructor draws by `seed`, and whose episodes draw by theirs."""
    with global_random.constructing(seed):
        task = make_task(config, code)
    if isinstance(task.unwrapped, gym.Env):
        with_seeds(task.unwrapped, seed, ())
    return with_seeds(TeamTask(task, config, rows, needs), seed, rows.agent_interface.global_generators)


def for_workers(rows: Rows, needs: Needs) -> Interface:
    """Return the interface of the rows, with all that `make_copies` must know of the run."""
    run = {"agent": rows.agent_interface.describe(), "with_state": rows.with_state, "needs": list(needs)}
    return rows.interface(team=run)


def make_copies(
    config: TeamEnv, code: UserCode, interface: Interface, seeds: Sequence[int], training: bool
) -> TeamEnvs:
    """Make a copy in this process for each of `seeds`. `interface` is from `for_workers`."""
    run: Any = interface.team
    needs = Needs(*run["needs"])
    rows = Rows(Interface.from_description(run["agent"]), run["with_state"])
    with ExitStack() as on_failure:
        tasks = [on_failure.enter_context(make_seeded(config, code, rows, needs, seed)) for seed in seeds]
        envs = TeamEnvs(tasks, config, rows, resumable=training)
        on_failure.pop_all()
    return envs
