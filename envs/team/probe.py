"""Finding who is in a team, by taking one step in a copy that is then thrown away."""

from contextlib import closing
from dataclasses import replace
from typing import Any

import gymnasium as gym

from ...core.errors import ConfigError, RunError
from ...core.spaces.actions import MAX_Q_VALUES, FactoredActions, JointActions
from ...core.spaces.images import is_picture
from ...core.spaces.interface import Interface
from ...core.spaces.observations import ObservationCodec
from ...core.types import Spaces, State
from ...core.usercode import global_random
from ...core.usercode.code import UserCode
from ...core.wording import clipped
from ...engine.workers.worker import call_where_task_runs
from ..gym.make import blaming
from ..gym.probe import PROBE_SEED
from ..gym.seeding import likely_generators, named_generators
from .make import make_task
from .roster import Role, Roster, stored_name
from .rows import Rows
from .section import TeamEnv
from .task import Needs, TeamTask, arrays_in, checked

_LARGEST_BLANK = 1_024
"""A larger array, such as a picture, has one number for its blank."""
_REMEDY = "It needs the methods of PettingZoo's parallel interface, or those of a Gymnasium task."


def probe(config: TeamEnv, code: UserCode) -> Interface:
    return Interface.from_description(call_where_task_runs(describe_team, config, code))


def describe_team(config: TeamEnv, code: UserCode) -> State:
    with global_random.seeded(PROBE_SEED, with_torch=True), closing(task := make_task(config, code)):
        before = global_random.fingerprints()
        with blaming("env.id", f"{clipped(config.id)} fails on its first step", _REMEDY):
            try:
                interface, env = _after_a_step(task, config)
            except RunError as error:
                raise ConfigError("env.id", str(error)) from error
        generators = global_random.drawn_since(before) | named_generators(code) | likely_generators(env)
        return replace(interface, global_generators=tuple(sorted(generators))).describe()


def _after_a_step(task: Any, config: TeamEnv) -> tuple[Interface, TeamTask]:
    observations, infos = checked("reset", task.reset(seed=0), "observations", "infos")
    roster = _roster(task, observations, config.bins)
    masks = [
        roster.role(agent).mask_in(observations[name], infos.get(name) or {})
        for agent, name in enumerate(task.possible_agents)
        if name in observations
    ]
    masked = any(mask is not None for mask in masks)
    masked |= any(role.interface.encoder.holds_mask for role in roster.roles)
    interface = roster.interface(config.history, masked)
    env = TeamTask(task, config, Rows(interface, with_state=False), Needs())
    _, info = env.reset(seed=0)
    env.step(info["action_mask"].reshape(len(roster), -1).argmax(1))
    return interface, env


def _roster(task: Any, observations: Any, bins: int) -> Roster:
    names = list(task.possible_agents)
    if len(set(map(str, names))) < len(names):
        raise ConfigError("env.id", f"its possible_agents are {clipped(str(names))}. Give each its own name.")
    alone = [_interface(name, task.observation_space(name), task.action_space(name), bins) for name in names]
    described = [each.describe() for each in alone]
    firsts = sorted({described.index(each) for each in described})
    role_of = [firsts.index(described.index(each)) for each in described]
    roles = []
    for role, first in enumerate(firsts):
        seen = [
            observations[name]
            for name, own in zip(names, role_of, strict=True)
            if own == role and name in observations
        ]
        roles.append(
            Role(alone[first], _blank(alone[first].encoder, seen, task.observation_space(names[first])))
        )
    return Roster(list(map(stored_name, names)), role_of, roles, _state_size(task))


def _interface(name: Any, seen: gym.Space, taken: gym.Space, bins: int) -> Interface:
    """Return the interface of one agent alone, which has a Q value for each of its joint actions."""
    encoder = ObservationCodec.for_space(seen, keep_types=True)
    if encoder.left_out:
        raise ConfigError(
            "env.id", f"{name!r} observes text, and the network reads none. Give it as numbers."
        )
    spaces = Spaces(encoder.shape, encoder.dtype, 0)
    if isinstance(taken, gym.spaces.Discrete):
        return Interface(replace(spaces, actions=int(taken.n)), encoder, int(taken.start))
    codec = JointActions(FactoredActions.for_space(taken, bins).layout)
    if codec.count > MAX_Q_VALUES:
        key, remedy = ("env.bins", "Use fewer.") if codec.bins else ("env.id", "Make each choice an agent.")
        problem = (
            f"the choices of {name!r} have more than {MAX_Q_VALUES:,} combinations, each with a Q value."
        )
        raise ConfigError(key, f"{problem} {remedy}")
    return Interface(spaces, encoder, 0).with_codec(codec)


def _blank(encoder: ObservationCodec, seen: list[Any], space: gym.Space) -> list[Any]:
    if not seen:  # Its agents all join later.
        space.seed(0)
    try:
        encoded = encoder.encode(seen[0] if seen else space.sample())
    except ValueError as error:
        raise RunError(f"{error}. Make the environment match its spaces.") from error
    arrays = [values[0] for _, values in encoder.decode_parts(encoded[None])]
    return [(each if each.size <= _LARGEST_BLANK else each.flat[0]).tolist() for each in arrays]


def _state_size(task: Any) -> int:
    """Return the size of the task's global state, or 0 if it has none, or only a picture."""
    inner = task.unwrapped  # Beside `load_state`, the method is for checkpoints. An attribute may hide it.
    if hasattr(inner, "load_state") or not callable(getattr(inner, "state", None)):
        return 0
    try:
        arrays = arrays_in(task.state())
    except NotImplementedError:
        return 0
    is_usable = all(
        each.dtype.kind in "biuf" and not is_picture(each.shape, each.dtype.name) for each in arrays
    )
    return sum(each.size for each in arrays) * is_usable
