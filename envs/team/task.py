"""A team's task as a Gymnasium task, with a choice for each agent in its action, and the team's reward."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from ...core.errors import RunError
from ...core.spaces.observations import MASK_KEY
from ...core.wording import clipped
from ..gym.layers import Adapter, layers_of
from ..gym.results import NON_FINITE_OBSERVATION, finite_reward, fits_float32, result_parts
from .opponents import ZeroSumWatch
from .roster import stored_name
from .rows import Rows
from .section import TeamEnv
from .tuples import TupleTask

RETURNS = "returns"
"""The entry of an `info` that holds each agent's own return so far."""
_STEP = ("observations", "rewards", "terminations", "truncations", "infos")


class Needs(NamedTuple):
    """What a run's agent asks of its task."""

    state: bool = False
    """The task's `state()` in each row that has room for it."""
    cooperation: bool = False
    """Rewards that do not cancel out."""
    whole_episodes: bool = False
    """That no agent joins late, since its history and memory start with the episode."""


def layers_within(task: Any) -> list[Any]:
    """Return the objects that a task is made of, innermost first."""
    if isinstance(task, TupleTask):
        return layers_of(task.env)
    return [task] if task.unwrapped is task else [task.unwrapped, task]


def arrays_in(state: Any) -> list[np.ndarray]:
    """Return the arrays of a global state, which may lie in dicts, tuples and lists."""
    if isinstance(state, np.ndarray) or not isinstance(state, Mapping | tuple | list):
        return [np.asarray(state)]
    items = state.values() if isinstance(state, Mapping) else state
    return [array for item in items for array in arrays_in(item)]


def checked(method: str, result: Any, *names: str) -> Any:
    """Return what a `ParallelEnv`'s method gave, if it is a mapping for each name."""
    if type(result) is tuple and len(result) == len(names) and {*map(type, result)} == {dict}:
        return result
    for name, part in zip(names, result_parts(method, result, *names), strict=True):
        if not isinstance(part, Mapping):
            raise RunError(
                f"the environment gave {clipped(repr(part), 80)} as its {name}. Give a dict by agent."
            )
    return result


class TeamTask(Adapter):
    """A step is one move of all agents who are present, and pays the mean of their rewards.

    An episode ends when no agent is left. It is truncated if one of the last was, and otherwise terminated.
    """

    def __init__(self, task: Any, config: TeamEnv, rows: Rows, needs: Needs) -> None:
        self._task, self._config, self._needs, roster = task, config, needs, rows.roster
        self.adapted, self.metadata = layers_within(task), getattr(task, "metadata", {})
        self.render_mode = getattr(task.unwrapped, "render_mode", None)
        self._names = list(task.possible_agents)
        if list(map(stored_name, self._names)) != roster.names:
            raise RunError(f"the task's agents are {self._names}, and those of the run are {roster.names}.")
        self._numbers = {name: agent for agent, name in enumerate(self._names)}
        self._roles = [roster.role(agent) for agent in range(len(roster))]
        self._to_task = [role.interface.action for role in self._roles]
        self.observation_space = gym.spaces.Box(0, 255, rows.spaces.shape, np.uint8)
        self.action_space = gym.spaces.MultiDiscrete(list(rows.spaces.choices))
        self._row = np.zeros(rows.spaces.shape, np.uint8)
        self._fields = {name: self._row.view(rows.dtype)[name][0] for name in rows.dtype.names or ()}
        self._blank = np.stack([roster.encoder.encode(roster.view(agent)) for agent in range(len(roster))])
        self._places, self._is_packed = roster.places(), bool(rows.agent_spaces.segments)
        self._options, self._is_masked = roster.options, rows.agent_spaces.masked
        self._masks = np.zeros_like(self._options)
        self._watch = ZeroSumWatch() if needs.cooperation and not config.shared_reward else None
        self._movers: list[int] = []
        self._marked: dict[str, list[int]] = {}
        self._labels = list(map(str, self._names))
        self._steps, self._returns = 0, dict.fromkeys(self._labels, 0.0)
        self._last_infos: dict[str, Any] = {}
        self._stand_ins: dict[Any, Any] = {}
        """The actions of those who have left a task that takes one for every agent."""

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        observations, infos = checked("reset", self._task.reset(seed=seed), "observations", "infos")
        if len(self._task.possible_agents) < len(self._names):
            raise RunError(
                "the environment's possible_agents has lost an agent. In reset(), give agents a list of its "
                "own: self.agents = list(self.possible_agents)."
            )
        self._row[:], self._fields["inputs"][...], self._marked = 0, self._blank, {}
        self._last_infos, self._stand_ins = {}, {}
        self._steps, self._returns = 0, dict.fromkeys(self._returns, 0.0)
        self._movers = self._listed()
        if not self._movers:
            raise RunError("the environment has no agents after reset(). Set self.agents there.")
        self._mark(present=self._movers, acted=[], ended=[], terminated=[])
        self._show(self._movers, observations, infos)
        return self._row, self._info(self._movers, infos)

    def step(self, action: Any) -> Any:
        names, movers = self._names, self._movers
        actions = {names[agent]: self._to_task[agent](int(action[agent])) for agent in movers}
        result = checked("step", self._task.step(actions | self._stand_ins), *_STEP)
        observations, rewards, terminations, truncations, infos = result
        self._steps += 1
        reward, going_on, terminated, truncated = self._pay(rewards), self._listed(), [], []
        if any(terminations.values()) or any(truncations.values()) or going_on != movers:
            going_on, terminated, truncated = self._changes(going_on, terminations, truncations)
        if self._steps == self._config.max_steps:
            truncated, going_on = [agent for agent in movers if agent not in terminated], []
        self._movers = going_on
        self._mark(
            present=going_on or truncated, acted=movers, ended=terminated + truncated, terminated=terminated
        )
        self._show(going_on + truncated, observations, infos)
        if 0 < len(going_on) < len(names) and isinstance(self._task, TupleTask):
            self._choose_stand_ins(observations, infos)
        ends = (False, False) if going_on else (not truncated, bool(truncated))
        return self._row, reward, *ends, self._info(movers, infos)

    def _changes(self, listed: list[int], terminations: Any, truncations: Any) -> tuple[list[int], ...]:
        """Return the agents who go on, those who have terminated, and those who are truncated."""
        names, movers = self._names, self._movers
        terminated = [agent for agent in movers if terminations.get(names[agent])]
        truncated = [agent for agent in movers if truncations.get(names[agent]) and agent not in terminated]
        going_on = [
            agent for agent in listed if not (terminations.get(names[agent]) or truncations.get(names[agent]))
        ]
        if gone := {*movers}.difference(terminated, truncated, going_on):
            raise RunError(
                f"{names[min(gone)]!r} has left the environment's agents, and is neither terminated nor "
                "truncated. Return one of the two for it in its last step."
            )
        if self._needs.whole_episodes and (late := {*going_on}.difference(movers)):
            raise RunError(
                f"{names[min(late)]!r} joins in the middle of an episode, where its memory or history cannot "
                "start. Leave out agent.memory and env.history, or have it there from the reset."
            )
        return going_on, terminated, truncated

    def _choose_stand_ins(self, observations: Any, infos: Any) -> None:
        """Give each agent who has left its first legal action, or its first if none is legal."""
        for agent in {*self._names}.difference(self._movers):
            role, seen = self._roles[agent], observations[agent]
            mask = None if seen is None else role.mask_in(seen, infos[agent])
            first = 0 if mask is None else int(role.interface.legal(mask).argmax())
            self._stand_ins[agent] = role.interface.action(first)

    def _listed(self) -> list[int]:
        try:
            return [self._numbers[name] for name in self._task.agents]
        except KeyError as error:
            raise RunError(
                f"the environment has the agent {error}, which possible_agents must list."
            ) from None

    def _pay(self, rewards: Mapping[Any, Any]) -> float:
        """Note each agent's reward, and return the team's."""
        if rewards and self._numbers.keys().isdisjoint(rewards):
            raise RunError(
                f"the environment's rewards have the keys {clipped(str(list(rewards)), 80)}. Use the agents' "
                f"names, such as {self._names[0]!r}."
            )
        own = [0.0] * len(self._names)
        for agent in self._movers:
            own[agent] = reward = finite_reward(rewards.get(self._names[agent], 0.0))
            self._returns[self._labels[agent]] += reward
        mean = sum(own) / len(self._movers)
        if self._watch:
            self._watch.note(own, mean)
        self._fields["rewards"][:] = mean if self._config.shared_reward else own
        return mean

    def _mark(self, **agents: list[int]) -> None:
        """Set each flag of the row for its agents. On most steps they stay as they are."""
        if agents != self._marked:
            self._marked = agents
            for field, own in agents.items():
                self._fields[field][:] = False
                self._fields[field][own] = True

    def _show(self, seeing: list[int], observations: Any, infos: Any) -> None:
        """Write the observations and masks of some agents. Each other one gets only its first action."""
        self._masks[...] = self._options
        if len(seeing) < len(self._names):
            self._masks[[agent not in seeing for agent in range(len(self._names))], 1:] = False
        for agent in seeing:
            if (name := self._names[agent]) not in observations:
                raise RunError(f"the environment gave no observation for {name!r}, who is not terminated.")
            try:
                self._encode(agent, seen := observations[name])
                if (mask := self._roles[agent].mask_in(seen, infos.get(name) or {})) is not None:
                    self._mask(agent, mask)
            except ValueError as error:
                raise RunError(f"for {name!r}, {error}. Make the environment match its spaces.") from error
        if seeing and self._needs.state and self._fields["state"].size:
            self._read_state()

    def _encode(self, agent: int, observation: Any) -> None:
        """Write what `Roster.encoder` gives for the agent's view, of which only its own slot changes."""
        inputs = self._fields["inputs"]
        for part, place in self._places[agent]:
            values = part.encode(observation).ravel()
            if self._is_packed and not fits_float32(values):
                raise RunError(NON_FINITE_OBSERVATION)
            if self._is_packed:
                inputs[agent, place] = values.view(np.uint8)
            else:
                inputs[agent, place] = values if part.scale == 1 else values * part.scale

    def _mask(self, agent: int, mask: Any) -> None:
        if not self._is_masked:
            raise RunError(
                "the environment gave an action mask, and had none at its first reset. Give one from "
                "reset() on, all true where every action is legal."
            )
        if (legal := self._roles[agent].interface.legal(mask)).any():
            self._masks[agent, : len(legal)] = legal
        elif agent in self._movers:
            raise RunError(
                f"the action mask of {self._names[agent]!r} leaves no legal action. Allow one that does "
                "nothing, or terminate that agent."
            )

    def _read_state(self) -> None:
        state, room = np.concatenate(arrays_in(self._task.state()), None), self._fields["state"]
        if state.size != room.size or not fits_float32(state):
            raise RunError(f"the environment's state() must always give {room.size} finite numbers.")
        room[:] = state

    def _info(self, movers: list[int], infos: Mapping[Any, Any]) -> dict[str, Any]:
        """Return the first mover's info, with each agent's last under its name."""
        own = {self._labels[agent]: infos.get(self._names[agent]) or {} for agent in movers}
        self._last_infos |= own
        info = {**own[self._labels[movers[0]]], **infos, **self._last_infos}
        if flags := [flag for each in own.values() if (flag := each.get("is_success")) is not None]:
            info["is_success"] = min(flags)
        return info | {RETURNS: self._returns, MASK_KEY: self._masks.ravel()}

    def render(self) -> Any:
        return self._task.render()

    def close(self) -> None:
        self._task.close()
