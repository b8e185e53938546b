"""From an `env` section to a task with PettingZoo's parallel interface, with errors that name the key."""

import importlib
import warnings
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

import gymnasium as gym

from ...core.config.fields import is_user_code
from ...core.errors import ConfigError, needs_extra
from ...core.usercode.code import UserCode
from ...core.usercode.errors import call_with_kwargs
from ...core.usercode.given import is_given_id
from ...core.wording import clipped
from ..gym.make import blaming, make_base, takes_keyword
from ..gym.section import GymEnv
from .section import TeamEnv
from .tuples import TupleTask

_FORMS = "Give an id such as mpe/simple_spread_v4, a module, module:Name or file.py:Name."
_REGISTRARS = {"mpe/": "mpe2", "Foraging-": "lbforaging", "rware-": "rware"}
"""The packages that register the ids with these beginnings when they are imported."""


def make_task(config: TeamEnv, code: UserCode) -> Any:
    """Return a `ParallelEnv`, or a `TupleTask`, which has the same methods."""
    name = clipped(config.id)
    if (make := _maker(config.id, code)) is None:
        return TupleTask(make_base(GymEnv(id=config.id, kwargs=config.kwargs), code), name)
    kwargs = dict(config.kwargs)
    mode = None if takes_keyword(make, "render_mode") else kwargs.pop("render_mode", None)
    remedy = "Check env.id and env.kwargs against its documentation."
    with blaming("env.kwargs" if kwargs else "env.id", f"{name} cannot be created", remedy):
        made = call_with_kwargs("env.kwargs", make, kwargs)
    task = TupleTask(made, name) if isinstance(made, gym.Env) else _parallel(made, name)
    if mode:
        made.unwrapped.render_mode = mode
    return task


def _maker(reference: str, code: UserCode) -> Callable[..., Any] | None:
    """Return the class or function that makes the task, or None for an id of Gymnasium's registry."""
    if is_given_id(reference):
        if code.given and code.given.is_object:
            raise ConfigError("env.id", "a team needs several copies. Give env= its class, or a function.")
        return code.given.source if code.given else None
    if is_user_code(reference):
        module, name = code.module("env.id", reference)
        return None if name in gym.registry and not hasattr(module, name) else code.load("env.id", reference)
    for start, package in _REGISTRARS.items():
        if reference.startswith(start):
            _imported(package)
    module_name, colon, name = reference.partition(":")
    if colon:
        return _class_in(module_name, name) if name.isidentifier() else None
    if all(part.isidentifier() for part in reference.split(".")) and find_spec(reference.split(".")[0]):
        return _class_in(reference, "parallel_env")
    return _registered(reference) if "/" in reference and reference not in gym.registry else None


def _imported(module_name: str) -> Any:
    with (
        blaming("env.id", f"{clipped(module_name)} cannot be imported", "Install it, and what it needs."),
        warnings.catch_warnings(action="ignore", category=DeprecationWarning),
    ):
        return importlib.import_module(module_name)


def _class_in(module_name: str, name: str) -> Callable[..., Any]:
    if not callable(make := getattr(_imported(module_name), name, None)):
        problem = f"{clipped(module_name)} defines no class or function {clipped(name)}."
        raise ConfigError("env.id", f"{problem} {_FORMS}")
    return make


def _registered(reference: str) -> Callable[..., Any]:
    with needs_extra("games", "env.id", clipped(reference)):
        import pettingzoo
    with blaming("env.id", f"PettingZoo has no parallel task {clipped(reference)}", _FORMS):
        spec = pettingzoo.spec("parallel", reference)
    return lambda **kwargs: pettingzoo.make("parallel", spec, **kwargs)


def _parallel(made: Any, name: str) -> Any:
    with needs_extra("games", "env.id", "a team that is no Gymnasium task"):
        from pettingzoo import AECEnv, ParallelEnv
        from pettingzoo.utils.conversions import aec_to_parallel

    if isinstance(made, AECEnv):
        if not getattr(made, "metadata", {}).get("is_parallelizable"):
            problem = f"{name} has players who move in turn, and a team's agents move at once."
            raise ConfigError("env.id", f"{problem} For a game of two, use env.kind: game.")
        made = aec_to_parallel(made)
    if not isinstance(made, ParallelEnv):
        wanted = "a pettingzoo.ParallelEnv, or a gymnasium.Env with a Tuple of agents"
        raise ConfigError("env.id", f"{name} must give {wanted}, not a {type(made).__name__}.")
    if not len(getattr(made, "possible_agents", ())):
        raise ConfigError("env.id", f"{name} has no possible_agents. In __init__, list every agent's name.")
    if not hasattr(made.unwrapped, "metadata"):  # PettingZoo needs it to say that there is no state().
        made.unwrapped.metadata = {}
    return made
