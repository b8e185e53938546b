"""From an `env` section to a PettingZoo game, with errors that name the key."""

import importlib
import inspect
import warnings
from collections.abc import Callable
from typing import Any

from ...core.config.fields import is_user_code
from ...core.errors import ConfigError, needs_extra
from ...core.spaces.actions import is_countable
from ...core.usercode.code import UserCode
from ...core.usercode.errors import call_with_kwargs
from ...core.wording import clipped, counted
from ..gym.make import blaming, takes_keyword
from .section import GameEnv

with needs_extra("games", "env.kind", "a game"):
    import pettingzoo
    from pettingzoo import AECEnv, ParallelEnv
    from pettingzoo.utils import wrappers

_CHECKS = (
    wrappers.OrderEnforcingWrapper,
    wrappers.AssertOutOfBoundsWrapper,
    wrappers.TerminateIllegalWrapper,
)
"""The wrappers that catch mistakes which masks rule out. They cost more time than most games do."""
_FORMS = "Give an id such as classic/tictactoe-v3, a module, or file.py:Name."
_IN_TURN = (
    "and self-play needs players who move in turn and see each other's moves. For agents who move at once, "
    "set env.kind: team."
)


def make_game(config: GameEnv, code: UserCode, render_mode: str | None = None) -> AECEnv:
    name, remedy = clipped(config.id), "Check env.id and env.kwargs against its documentation."
    make = code.load("env.id", config.id) if is_user_code(config.id) else _installed(config.id)
    mode = {"render_mode": render_mode} if render_mode and takes_keyword(make, "render_mode") else {}
    with blaming("env.kwargs" if config.kwargs else "env.id", f"{name} cannot be created", remedy):
        game = call_with_kwargs("env.kwargs", make, config.kwargs | mode)
    while config.masks is not False and type(game) in _CHECKS:
        game = game.env
    _check(game, name)
    if render_mode and not mode:
        game.unwrapped.render_mode = render_mode
    return game


def _installed(reference: str) -> Callable[..., Any]:
    if "/" in reference or reference in pettingzoo.aec_registry:
        with blaming("env.id", f"PettingZoo has no turn-based game {clipped(reference)}", _FORMS):
            spec = pettingzoo.spec("aec", reference)
        return lambda **kwargs: pettingzoo.make("aec", spec, **kwargs)
    module_name, _, name = reference.partition(":")
    with (
        blaming("env.id", f"{clipped(module_name)} cannot be imported", f"{_FORMS} Install what it needs."),
        warnings.catch_warnings(action="ignore", category=DeprecationWarning),
    ):
        make = getattr(importlib.import_module(module_name), name or "env", None)
    is_game = inspect.isclass(make) and issubclass(make, AECEnv | ParallelEnv)
    if not (is_game or (callable(make) and name in ("", "env", "raw_env", "parallel_env"))):
        wanted = f"subclass of pettingzoo.AECEnv named {clipped(name)}" if name else "function env()"
        raise ConfigError("env.id", f"{clipped(module_name)} has no {wanted}. {_FORMS}")
    return make  # pyright: ignore[reportReturnType]


def _check(game: Any, name: str) -> None:
    def refusal(problem: str) -> ConfigError:
        return ConfigError("env.id", f"{name} {problem}")

    if isinstance(game, ParallelEnv):
        raise refusal(f"has simultaneous moves, {_IN_TURN}")
    if not isinstance(game, AECEnv):
        hint = "Subclass that. For a task with one player, use env.kind: gym."
        raise refusal(f"must give a pettingzoo.AECEnv, not a {type(game).__name__}. {hint}")
    if not hasattr(game, "possible_agents"):
        raise refusal("has no possible_agents. In __init__, set it to the two players' names.")
    if getattr(game, "metadata", {}).get("is_parallelizable"):
        hint = "If they do move in turn, remove is_parallelizable from its metadata."
        raise refusal(f"has simultaneous moves, {_IN_TURN} {hint}")
    if (players := len(game.possible_agents)) != 2:
        raise refusal(f"is for {counted(players, 'player')}, and env.kind: game needs exactly two.")
    for method in ("observation_space", "action_space"):
        with blaming("env.id", f"{name} has no {method}", f"Define {method}(self, agent)."):
            first, second = map(getattr(game, method), game.possible_agents)
        if first != second:
            raise refusal(
                f"has another {method} for each player, but one network plays both. Make them equal."
            )
    if not is_countable(actions := game.action_space(game.possible_agents[0])):
        raise refusal(f"has the action space {actions}, and DQN needs a discrete one.")
