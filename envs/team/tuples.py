"""A Gymnasium task with a `Tuple` of agents, seen through PettingZoo's parallel interface."""

from collections.abc import Mapping
from typing import Any

import gymnasium as gym
from gymnasium.spaces import Tuple

from ...core.errors import ConfigError, RunError
from ...core.spaces.observations import MASK_KEY
from ...core.wording import clipped
from ..gym.layers import package_of
from ..gym.masks import mask_in_info, mask_method
from ..gym.results import reset_result, result_parts

_STEP = ("observations", "rewards", "terminated", "truncated", "info")
_SEQUENCES = (list, tuple)


class TupleTask:
    """A task whose agents are named by their places. A reward or a flag is one for all, or one for each."""

    def __init__(self, env: gym.Env, name: str) -> None:
        seen, taken = getattr(env, "observation_space", None), getattr(env, "action_space", None)
        if not (isinstance(seen, Tuple) and isinstance(taken, Tuple) and len(seen) == len(taken) > 0):
            raise ConfigError(
                "env.id",
                f"{name} is no team: its observation_space and its action_space must be Tuples with one "
                "entry for each agent. For a single agent, use env.kind: gym.",
            )
        self.env = _Foraging(env) if package_of(type(env.unwrapped).__module__) == "lbforaging" else env
        self.observation_space, self.action_space = seen.__getitem__, taken.__getitem__
        self.possible_agents = list(range(len(seen)))
        self.agents: list[int] = []
        self.metadata, self.render, self.close = env.metadata, env.render, env.close
        self._masks = mask_method(env)

    @property
    def unwrapped(self) -> gym.Env:
        return self.env.unwrapped

    def state(self) -> Any:
        return self.env.get_wrapper_attr("state")()

    def reset(self, seed: int | None = None) -> tuple[dict[int, Any], dict[int, Any]]:
        observations, info = reset_result(self.env.reset(seed=seed))
        self.agents = self.possible_agents
        return self._by_agent("observations", observations), self._infos(info)

    def step(self, actions: dict[int, Any]) -> tuple[dict[int, Any], ...]:
        """`actions` has one for every agent, even for one who has left."""
        in_order = tuple(actions[agent] for agent in self.possible_agents)
        observations, *outcome, info = result_parts("step", self.env.step(in_order), *_STEP)
        rewards, terminated, truncated = map(self._for_each, _STEP[1:4], outcome)
        self.agents = [agent for agent in self.agents if not (terminated[agent] or truncated[agent])]
        return self._by_agent("observations", observations), rewards, terminated, truncated, self._infos(info)

    def _infos(self, info: Mapping[str, Any]) -> dict[int, Any]:
        masks = self._masks() if self._masks else mask_in_info(info)
        if masks is None:
            return dict.fromkeys(self.possible_agents, info)
        return {agent: {**info, MASK_KEY: mask} for agent, mask in self._by_agent("masks", masks).items()}

    def _for_each(self, name: str, values: Any) -> dict[int, Any]:
        if has_entries(values):
            return self._by_agent(name, values)
        return dict.fromkeys(self.possible_agents, values)

    def _by_agent(self, name: str, values: Any) -> dict[int, Any]:
        if not has_entries(values) or len(values) != len(self.possible_agents):
            raise RunError(
                f"the environment gave {clipped(repr(values), 80)} as its {name}. Give a list with one entry "
                f"for each of its {len(self.possible_agents)} agents."
            )
        return dict(enumerate(values))


def has_entries(values: Any) -> bool:
    return isinstance(values, _SEQUENCES) or getattr(values, "ndim", 0) > 0


class _Foraging(gym.Wrapper):
    """Level-based foraging, with its time limit as a truncation and episodes that follow from their seeds."""

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        task: Any = self.unwrapped
        for player in task.players:  # No player would be placed where one stood when the last episode ended.
            player.position = None
        return self.env.reset(seed=seed, options=options)

    def step(self, action: Any) -> Any:
        task: Any = self.unwrapped
        observations, rewards, terminated, truncated, info = self.env.step(action)
        if terminated and task.field.any():
            terminated, truncated = False, True
        return observations, rewards, terminated, truncated, info
