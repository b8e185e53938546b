"""A team's stored policy, which acts for each agent from that agent's own observation."""

from collections.abc import Mapping
from copy import copy
from pathlib import Path
from typing import Any

import numpy as np

from ...core.errors import InputError
from ...core.protocols import Envs
from ...core.seeds import Purpose
from ...core.spaces.batches import split_batch
from ...core.wording import size_text
from ...engine.evaluation.episodes import Evaluation, Evaluator
from ...engine.policy import Policy
from ...engine.storage.policy_file import StoredPolicy
from .acting import TeamValues
from .kind import Team
from .step_table import write_team_steps
from .tuples import has_entries

_LARGEST_TRACED_ROW = 100_000


class TeamPolicy(Policy):
    """The policy of all a team's `agents`, each of which is a name of the task's or a place in its Tuple."""

    _kind: Team

    def __init__(self, stored: StoredPolicy) -> None:
        super().__init__(stored)
        self._roster, shared = self._kind.rows.roster, Policy(stored)
        self.agents = list(self._roster.names)
        self._members = [copy(shared) for _ in self.agents]
        """A policy for each agent, with the same network and a history and memory of its own."""

    def reset(self) -> None:
        """Forget every agent's history and memory. Call it at each episode's start."""
        for member in self._members:
            member.reset()

    def q_values(self, observation: Any, *, agent: Any = None) -> np.ndarray:
        """Return one value for each of an agent's actions, or for a batch [batch, actions]."""
        number = self._number(agent)
        own, view = self._roster.role(number).interface, self._roster.view
        batch = split_batch(observation, own.encoder)
        seen = view(number, observation) if batch is None else [view(number, each) for each in batch]
        return self._members[number].q_values(seen)[..., : own.spaces.actions]

    def act(self, observation: Any, mask: Any = None, *, agent: Any = None) -> Any:
        """Return an agent's best legal action. The mask may be the observation's.

        Without `agent`, take the observations and any masks of several agents, in a dict or a sequence as the
        task gives them, and return a dict or a tuple of actions. An agent with no legal action has left, so
        it is not in the dict, and has its first action in the tuple.
        """
        if agent is None:
            return self._act_for_all(observation, mask)
        if (action := self._act(self._number(agent), observation, mask)) is None:
            raise ValueError(f"the mask leaves {agent!r} no legal action.")
        return action

    def _act(self, number: int, observation: Any, mask: Any) -> Any:
        """Return an agent's best legal action, or None if it has none."""
        role, legal = self._roster.role(number), self._roster.options[number].copy()
        if (mask := role.mask_in(observation, {}) if mask is None else mask) is not None:
            legal[: role.interface.spaces.actions] = role.interface.legal(mask)
            if not legal.any():
                return None
        return role.interface.action(self._members[number].act(self._roster.view(number, observation), legal))

    def _act_for_all(self, observations: Any, masks: Any) -> Any:
        if isinstance(observations, Mapping) and any(map(self._roster.has, observations)):
            actions = {
                name: self._act(self._number(name), seen, (masks or {}).get(name))
                for name, seen in observations.items()
                if self._roster.has(name)  # PettingZoo allows a further entry, `common`.
            }
            return {name: action for name, action in actions.items() if action is not None}
        if not has_entries(observations) or len(observations) != len(self.agents):
            self._number(None)
        rows = zip(observations, [None] * len(self.agents) if masks is None else masks, strict=True)
        chosen = (self._act(number, seen, mask) for number, (seen, mask) in enumerate(rows))
        return tuple(
            self._roster.role(number).interface.action(0) if action is None else action
            for number, action in enumerate(chosen)
        )

    def _number(self, agent: Any) -> int:
        if agent is None:
            raise ValueError(
                f"a team's policy needs to know whose observation it is, as agent={self.agents[0]!r}."
            )
        return self._roster.number(agent)

    def _evaluate(self, episodes: int, seed: int, keeps_steps: bool) -> Evaluation:
        if keeps_steps and (size := self._kind.rows.dtype.itemsize) > _LARGEST_TRACED_ROW:
            raise InputError(
                f"--trace keeps all that the agents see, which is {size_text(size)} a step. Use --video."
            )
        return super()._evaluate(episodes, seed, keeps_steps)

    def _write_steps(self, path: Path, evaluation: Evaluation) -> None:
        write_team_steps(path, evaluation.steps, self._kind.rows)

    def _evaluator(self, envs: Envs, episodes: int, seed: int) -> Evaluator:
        kind = self._kind.evaluated
        return Evaluator(envs, kind.team_config, episodes, int(seed), Purpose.TEST, kind.spec.interface)

    def _values(self, stacks: np.ndarray, **recurrent: np.ndarray) -> np.ndarray:
        return TeamValues(self._network, self._kind.rows).q_values(stacks, **recurrent)
