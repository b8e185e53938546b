"""Finding a Gymnasium task's interface, by taking one step in a copy that is then thrown away."""

from contextlib import closing
from dataclasses import replace
from typing import Any

import gymnasium as gym

from ...agents.exploration.base import first_legal
from ...core.config.fields import with_value
from ...core.errors import ConfigError, RunError
from ...core.spaces.actions import codec_for
from ...core.spaces.interface import Interface
from ...core.spaces.observations import ObservationCodec
from ...core.types import Spaces, State
from ...core.usercode import global_random
from ...core.usercode.code import UserCode
from ...engine.workers.worker import call_where_task_runs
from .make import TRAIN_ONLY_RULE, blaming, make_base, time_limit_of, with_wrappers
from .masks import fits, legal_actions, mask_entry, mask_finder
from .results import encoded, reset_result, step_result
from .rewards import has_normalizer
from .section import GymEnv
from .seeding import likely_generators, make_seeded, named_generators
from .vector.one_copy import OneCopy

PROBE_SEED = 1
"""The global generators' seed in a probe. It is not `reset`'s, so a task that reseeds one is noticed."""


def probe(config: GymEnv, code: UserCode) -> Interface:
    found = call_where_task_runs(describe_interface, config, code)
    return replace(Interface.from_description(found), is_vector=found["is_vector"])


def describe_interface(config: GymEnv, code: UserCode) -> State:
    with global_random.seeded(PROBE_SEED, with_torch=True):
        base = make_base(config, code)
        if isinstance(base, OneCopy) and not config.vector:  # Only now is it known to take `num_envs`.
            base.close()
            base = make_base(with_value(config, "vector", True), code)
        return _describe(base, config, code) | {"is_vector": isinstance(base, OneCopy)}


def _describe(base: gym.Env, config: GymEnv, code: UserCode) -> State:
    with closing(env := with_wrappers(base, config, code, training=True)):
        is_shaped = any(wrapper.train_only for wrapper in config.wrappers)
        bare = with_wrappers(base, config, code, training=False) if is_shaped else env
        if (bare.observation_space, bare.action_space) != (env.observation_space, env.action_space):
            raise ConfigError("env.wrappers", TRAIN_ONLY_RULE)
        interface = interface_of(env, config.rescale, config.history, config.bins)
        interface = after_a_step(env, config.id, interface, code, config.masks is not False)
        return replace(
            interface,
            global_generators=tuple(sorted({*interface.global_generators, *likely_generators(env)})),
            time_limit=time_limit_of(bare),
            learns_other_rewards=is_shaped or has_normalizer(env),
        ).describe()


def after_a_step(env: gym.Env, name: str, interface: Interface, code: UserCode, use_masks: bool) -> Interface:
    """Take one step, and return the interface with what that shows of masks and of global generators."""
    before = global_random.fingerprints()
    remedy = (
        "It needs env.kwargs that it accepts, reset(seed=None, options=None) to return (observation, info), "
        "and step(action) to return (observation, reward, terminated, truncated, info)."
    )
    with blaming("env.id", f"{name} fails on its first step", remedy):
        try:
            interface = _with_masks(env, interface, use_masks)
        except RunError as error:
            raise ConfigError("env.id", str(error)) from error
    drawn = global_random.drawn_since(before)
    return replace(interface, global_generators=tuple(sorted(drawn | named_generators(code))))


def interface_of(env: gym.Env, rescale: bool = False, history: int = 1, bins: int = 2) -> Interface:
    """Return what the task's spaces alone say of its interface. Its actions are joint, if they can be."""
    encoder = ObservationCodec.for_space(env.observation_space, rescale, keep_types=True)
    actions = env.action_space
    spaces = Spaces(encoder.shape, encoder.dtype, 0, False, history, encoder.scale, encoder.segments)
    if isinstance(actions, gym.spaces.Discrete):
        return Interface(replace(spaces, actions=int(actions.n)), encoder, int(actions.start))
    return Interface(spaces, encoder, 0).with_codec(codec_for(actions, bins))


def masks_fit(config: GymEnv, code: UserCode, interface: Interface) -> bool:
    """Whether the masks of the task's first step have a form that suits this interface's actions."""
    with closing(make_seeded(config, code, False, PROBE_SEED, interface.global_generators)) as env:
        try:
            return _with_masks(env, interface, use_masks=True).spaces.masked
        except RunError:
            return False


def _with_masks(env: gym.Env, interface: Interface, use_masks: bool) -> Interface:
    """Check a reset and a step, and return the interface with what they show of masks."""

    def checked_mask(observation: Any, info: dict[str, Any]) -> Any:
        encoded(interface.encoder.encode, observation)
        mask = mask_finder(env, interface)(observation, info)
        if mask is None or not (use_masks or fits(mask, interface)):
            return None
        return legal_actions(mask, interface)

    observation, info = reset_result(env.reset(seed=0))
    if (mask := checked_mask(observation, info)) is None and use_masks:
        interface = replace(interface, mask_entry=mask_entry(observation, interface))
        mask = checked_mask(observation, info)
    first = first_legal(interface.spaces, None if mask is None else mask[None], 1)
    result = env.step(interface.action(first[0].tolist()))
    observation, *_, info = step_result(result)
    masked = use_masks and (checked_mask(observation, info) is not None or mask is not None)
    return replace(interface, spaces=replace(interface.spaces, masked=masked))
