"""Finding a Gymnasium task's interface, by taking one step in a copy that is then thrown away."""

import logging
from contextlib import closing
from dataclasses import replace
from typing import Any

import gymnasium as gym

from ...core import global_random
from ...core.config.kinds.gym import GymEnv
from ...core.errors import ConfigError, RunError
from ...core.types import Spaces, State
from ...core.user_code import UserCode
from ..actions import JointActions
from ..interface import Interface
from ..observations import Encoder
from ..workers.worker import call_where_task_runs
from .envs import encoded
from .make import TRAIN_ONLY_RULE, blaming, make_base, with_wrappers, wrappers_of
from .masks import fits, legal_actions, mask_entry, mask_finder
from .seeding import named_generators

log = logging.getLogger(__name__)

PROBE_SEED = 1
"""The global generators' seed in a probe. It is not `reset`'s, so a task that reseeds one is noticed."""


def probe(config: GymEnv, code: UserCode) -> Interface:
    return Interface.from_description(call_where_task_runs(describe_interface, config, code))


def describe_interface(config: GymEnv, code: UserCode) -> State:
    global_random.seed_all(PROBE_SEED)
    base = make_base(config, code)
    with closing(env := with_wrappers(base, config, code, training=True)):
        if any(wrapper.train_only for wrapper in config.wrappers):
            bare = with_wrappers(base, config, code, training=False)
            if (bare.observation_space, bare.action_space) != (env.observation_space, env.action_space):
                raise ConfigError("env.wrappers", TRAIN_ONLY_RULE)
        _warn_of_running_statistics(env)
        interface = interface_of(env, config.rescale, config.history)
        return after_a_step(env, config.id, interface, code, config.masks).describe()


def after_a_step(env: gym.Env, name: str, interface: Interface, code: UserCode, use_masks: bool) -> Interface:
    """Take one step, and return the interface with what that shows of masks and of global generators."""
    before = global_random.fingerprints()
    remedy = (
        "It needs env.kwargs that it accepts, reset(seed=None, options=None) to return (observation, info), "
        "and step(action) to return (observation, reward, terminated, truncated, info)."
    )
    with blaming("env.id", f"{name} fails on its first step", remedy):
        interface = _with_masks(env, interface, use_masks)
    drawn = {name for name, now in global_random.fingerprints().items() if now != before.get(name, now)}
    return replace(interface, global_generators=tuple(sorted(drawn | named_generators(code))))


def interface_of(env: gym.Env, rescale: bool = False, history: int = 1) -> Interface:
    """Return what the task's spaces alone say of its interface."""
    encoder, actions = Encoder.for_space(env.observation_space, rescale, keep_types=True), env.action_space
    if isinstance(actions, gym.spaces.Discrete):
        joint, count, first_action = None, int(actions.n), int(actions.start)
    else:
        joint = JointActions.for_space(actions)
        count, first_action = joint.count, 0
    spaces = Spaces(encoder.shape, encoder.dtype, count, False, history, encoder.scale, encoder.segments)
    return Interface(spaces, encoder, first_action, joint)


def _with_masks(env: gym.Env, interface: Interface, use_masks: bool) -> Interface:
    """Check a reset and a step, and return the interface with what they show of masks."""

    def checked_mask(observation: Any, info: dict[str, Any]) -> Any:
        try:
            encoded(interface.encoder.encode, observation)
            mask = mask_finder(env, interface)(observation, info)
            if mask is None or not (use_masks or fits(mask, interface)):
                return None
            return legal_actions(mask, interface)
        except RunError as error:
            raise ConfigError("env.id", str(error)) from error

    observation, info = _returned("reset", env.reset(seed=0), "observation", "info")
    if (mask := checked_mask(observation, info)) is None and use_masks:
        interface = replace(interface, mask_entry=mask_entry(observation, interface))
        mask = checked_mask(observation, info)
    result = env.step(interface.action(0 if mask is None else int(mask.argmax())))
    observation, *_, info = _returned(
        "step", result, "observation", "reward", "terminated", "truncated", "info"
    )
    masked = use_masks and (checked_mask(observation, info) is not None or mask is not None)
    return replace(interface, spaces=replace(interface.spaces, masked=masked))


def _returned(method: str, result: Any, *names: str) -> Any:
    if not isinstance(result, tuple) or len(result) != len(names) or not isinstance(result[-1], dict):
        raise ConfigError("env.id", f"its {method}() must return ({', '.join(names)}), as in Gymnasium.")
    return result


def _warn_of_running_statistics(env: gym.Env) -> None:
    if any(isinstance(wrapper, gym.wrappers.NormalizeObservation) for wrapper in wrappers_of(env)):
        log.warning(
            "NormalizeObservation keeps running statistics that no checkpoint holds, so evaluation sees "
            "other values than training. Remove it: agent.normalize_observations does that job."
        )
