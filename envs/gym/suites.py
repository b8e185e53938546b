"""Well-known packages of tasks, whose ids work as soon as the package is installed."""

import importlib
import re
from typing import Any, NamedTuple

import gymnasium as gym

from ...core.errors import needs_extra
from ...core.wording import clipped


class Suite(NamedTuple):
    prefixes: tuple[str, ...]
    """How the suite's ids begin."""
    extra: str
    module: str
    register: str | None = None
    """The module's function that registers the ids, if importing it is not enough."""


SUITES = (
    Suite(("MinAtar/",), "minatar", "minatar.gym", "register_envs"),
    Suite(("MiniGrid-", "BabyAI-"), "minigrid", "minigrid"),
    Suite(("popgym-",), "popgym", "popgym"),
    Suite(("ALE/",), "atari", "ale_py"),
)


def current_id(env_id: str) -> tuple[str, dict[str, Any]]:
    """Return the id and the kwargs that make a task. ale-py has dropped its `-ram` ids for `obs_type`."""
    old = re.fullmatch(r"(?:ale_py:)?(ALE/)?(\w+)-ram(NoFrameskip)?(-v[045])", env_id)
    if not old or env_id in gym.registry:
        return env_id, {}
    register_suite(f"ALE/{old[2]}")
    return "".join(part for part in old.groups() if part), {"obs_type": "ram"}


def register_suite(env_id: str) -> None:
    """Register the ids of the suite that `env_id` belongs to, if it belongs to one."""
    for suite in SUITES:
        if env_id.lower().startswith(tuple(prefix.lower() for prefix in suite.prefixes)):
            with needs_extra(suite.extra, "env.id", clipped(env_id)):
                module = importlib.import_module(suite.module)
            if suite.register and not any(known.startswith(suite.prefixes) for known in gym.registry):
                getattr(module, suite.register)()


def has_idle_mission(env_id: str) -> bool:
    """Whether a MiniGrid task's mission only describes the one object that can be meant."""
    tasks = r"KeyCorridor|(Blocked)?UnlockPickup|GoToObj(S\d)?-|GoToRedBall|GoToRedBlueBall|FindObj"
    return bool(re.match(f"(minigrid:)?(MiniGrid|BabyAI)-({tasks})", env_id))


def with_independent_episodes(env_id: str, env: gym.Env) -> gym.Env:
    """Return a suite's task in a form whose episodes depend on their seed alone, as exact resuming needs."""
    return _ForgetLastAction(env) if env_id.startswith("MinAtar/") else env


class _ForgetLastAction(gym.Wrapper):
    """Clears MinAtar's last action at a reset, since sticky actions would repeat it in the next episode."""

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        self.get_wrapper_attr("game").last_action = 0
        return super().reset(seed=seed, options=options)
