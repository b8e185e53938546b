"""Refuses, before a run starts, a vector environment that does not reset as it says."""

from collections.abc import Callable
from contextlib import closing
from copy import deepcopy
from functools import partial
from time import monotonic
from typing import Any

import numpy as np
from gymnasium.vector import AsyncVectorEnv, AutoresetMode

from ....agents.exploration.base import greedy
from ....core.errors import ConfigError, RunError
from ....core.spaces.interface import Interface
from ....core.usercode.code import UserCode
from ..layers import layers_of
from ..section import GymEnv
from ..taps import Results, same, tapped
from .envs import VectorEnvs
from .make import make_task
from .one_copy import refuse_normalizers
from .task import DECLARE_MODE, VectorTask

_COPIES, _ENDS, _STEPS, _SECONDS = 4, 40, 1_200, 0.5
"""Random play ends at whichever of the last three comes first."""


def check_resets(config: GymEnv, code: UserCode, interface: Interface) -> None:
    """Play a few copies to the ends of some episodes, so that what training would find shows now."""
    with closing(made := make_task(config, code, _COPIES, 0, training=True)):
        task, envs = made.task, VectorEnvs(made, config, interface)
        if isinstance(base := task.env.unwrapped, AsyncVectorEnv):  # Its copies lie in other processes.
            with closing(base.env_fns[0]()) as copy:
                refuse_normalizers(layers_of(copy))
        if task.mode is AutoresetMode.SAME_STEP and interface.spaces.masked and task.mask_method:
            raise ConfigError(
                "env.id",
                "the task resets within the step, so action_masks() cannot give the mask of an episode's "
                "last state. Give the masks in info and its final_info, or reset on the next step.",
            )
        try:
            steps = _play(envs)
            if task.mode is AutoresetMode.NEXT_STEP:
                _require_ignored_actions(envs, steps)
            elif task.mode is AutoresetMode.DISABLED:
                _require_partial_resets(envs, task, interface)
            elif task.env is not base:
                _require_wrapped_finals(envs, task)
        except RunError as error:
            raise ConfigError("env.id", str(error)) from error


def _random_actions(envs: VectorEnvs, rng: np.random.Generator) -> np.ndarray:
    return greedy(rng.random((_COPIES, envs.spaces.actions)), envs.masks, envs.spaces.choices)


def _play(envs: VectorEnvs) -> int:
    """Play at random for a moment, and return the number of steps."""
    rng, deadline, ends, steps = np.random.default_rng(0), monotonic() + _SECONDS, 0, 0
    envs.start_all(0)
    while ends < _ENDS and steps < _STEPS and monotonic() < deadline:
        steps += 1
        ends += len(envs.step(_random_actions(envs, rng))[1])
        envs.go_on()
    return steps


def _require_ignored_actions(envs: VectorEnvs, steps: int) -> None:
    """Refuse a task in which the action after an episode's end matters, since it has already reset then."""

    def shown(idle_seed: int) -> list[bytes]:
        rng, other, seen = np.random.default_rng(0), np.random.default_rng(idle_seed), []
        envs.start_all(0)
        for _ in range(steps):
            actions, idle = _random_actions(envs, rng), list(envs.idle)
            actions[idle] = _random_actions(envs, other)[idle]
            envs.step(actions)
            envs.go_on()
            seen.append(envs.observations.tobytes())
        return seen

    if _always_differ(shown):
        raise RunError(
            "the action after an episode's end changes the next episode. Under NEXT_STEP, Gymnasium's "
            f"default, that step only resets the copy. {DECLARE_MODE}"
        )


def _always_differ(shown: Callable[[int], list[bytes]]) -> bool:
    """Whether two plays differ, in a task that repeats each of them."""
    # Taken in alternation, the plays of a task that cycles through its data could seem to repeat.
    first, again, second = shown(1), shown(1), shown(2)
    return first == again != second and (shown(2), shown(1)) == (second, first)


def _require_wrapped_finals(envs: VectorEnvs, task: VectorTask) -> None:
    """Refuse wrappers that transform the observations, and pass the final ones on as they came."""
    inner, outer = [], []

    def note(seen: list[Results], results: Results) -> None:
        if (finals := results[-1].get("final_obs")) is not None:
            seen.append(deepcopy([results[0], [task.row(finals, env) for env in range(_COPIES)]]))

    base: Any = task.env.unwrapped
    wrapped: Any = task.env
    with tapped(base, partial(note, inner)), tapped(wrapped, partial(note, outer)):
        _play(envs)
    pairs = list(zip(inner, outer, strict=True)) if len(inner) == len(outer) else []
    if pairs and all(same(given[1], shown[1]) and not same(given[0], shown[0]) for given, shown in pairs):
        raise RunError(
            'a wrapper changes the observations and not info["final_obs"], so a time limit would be valued '
            "by an observation of another form. Have it change both."
        )


def _require_partial_resets(envs: VectorEnvs, task: VectorTask, interface: Interface) -> None:
    """Refuse a task that resets all copies when it is asked for one. The others then forget their actions."""
    before, after = set(), set()
    for seed in range(_COPIES):
        envs.start_all(0)
        envs.step(_random_actions(envs, np.random.default_rng(seed)))
        if envs.latest_step.ends.any():
            continue
        before.add(envs.observations[1:].tobytes())
        observations, _ = task.reset_some(np.arange(_COPIES) == 0)
        after.add(interface.encoder.encode_batch(observations, _COPIES)[1:].tobytes())
    if len(before) > 1 and len(after) == 1:
        raise RunError(
            'the task resets all copies, or shows none of the others, when options["reset_mask"] names one. '
            "Under DISABLED, reset only those whose flag is true, and return the observations of all."
        )
